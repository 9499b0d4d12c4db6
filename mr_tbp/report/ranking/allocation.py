"""Which pairs to ask next: those that join groups, then those that do most to settle the order."""

from collections import Counter

import numpy as np
import polars as pl

from mr_tbp.core.logits import sigmoid
from mr_tbp.errors import InputError
from mr_tbp.report.words import count

_PROBIT = 1.7  # A sigmoid this steep is close to the normal distribution function.
_MOST_WAVES = 32
_ITEMS_PER_PAIR = 8  # So a wave reaches the most doubtful quarter of the items.
_MOST_NEIGHBOURS = 50  # On either side, with which an item is taken to be able to change places.


def next_pairs(items: pl.DataFrame, budget: int, prior_sd: float) -> tuple[pl.DataFrame, list[str]]:
    """Rows of left, right and extra_claims, the most urgent first, and what they are for."""
    if len(items) < 2:
        raise InputError("there are no two items to compare")
    # A score is relative to its group's mean, and nothing but the prior tells that mean.
    level = (items["group"].n_unique() > 1) * prior_sd**2 / pl.len().over("group")
    unknown = (pl.col("sd") ** 2 + level).fill_null(prior_sd**2)
    items = items.with_columns(pl.col("truth").fill_null(0.0), variance=unknown).sort("truth", "item")
    score, variance = items["truth"].to_numpy(), items["variance"].to_numpy(writable=True)

    links = _links(items)[:budget]
    asked, left = Counter(links), budget - len(links)
    for wave in range(_MOST_WAVES):
        if left:
            claims = min(left, max(-(-left // (_MOST_WAVES - wave)), len(score) // _ITEMS_PER_PAIR))
            _ask(score, variance, asked, claims)
            left -= claims
    rows, names = [], items["item"].to_list()
    for place, ((one, other), claims) in enumerate(asked.items()):
        # Each side gets half of the claims, so that a bias for a side cancels.
        one, other = (one, other) if place % 2 else (other, one)
        rows += [(names[one], names[other], claims - claims // 2), (names[other], names[one], claims // 2)]
    pairs = pl.DataFrame(rows, ["left", "right", "extra_claims"], orient="row").filter(
        pl.col("extra_claims") > 0
    )
    joining = [f"The first {count(len(links), 'pair')} join groups that were never compared."] * bool(links)
    return pairs, [*joining, f"{count(budget, 'claim')} on {count(len(asked), 'pair')} of items in doubt."]


def _links(items: pl.DataFrame) -> list[tuple[int, int]]:
    """The best known item of each smaller group, against the nearest of the largest group."""
    items = items.with_row_index().sort("group", "variance", "item", nulls_last=True)
    main = np.sort(items.filter(group=1)["index"].to_numpy())
    others = items.filter(
        pl.col("group").is_null() | (pl.col("group").is_first_distinct() & (pl.col("group") > 1))
    )
    places = others["index"].to_numpy()
    nearest = main[np.searchsorted(main, places).clip(max=len(main) - 1)]
    return [(min(pair), max(pair)) for pair in zip(places.tolist(), nearest.tolist(), strict=True)]


def _ask(score: np.ndarray, variance: np.ndarray, asked: Counter[tuple[int, int]], claims: int) -> None:
    """Share out some claims among pairs with no item in common, and lower the variances. Scores rise."""
    items = len(score)
    # Opponents at all distances, as a chain of neighbours alone would let errors add up along it.
    steps = np.unique(np.geomspace(1, items - 1, 12).round().astype(int))
    one = np.concatenate([np.arange(items - step) for step in steps])
    other = np.concatenate([np.arange(step, items) for step in steps])
    information = sigmoid(score[one] - score[other]) * sigmoid(score[other] - score[one])
    worth = _swaps(score, variance) * variance
    gain = (worth[one] + worth[other]) / (1 / information + variance[one] + variance[other])

    busy, chosen = np.zeros(items, bool), list[int]()
    for pair in np.argsort(-gain, kind="stable").tolist():
        if len(chosen) >= min(claims, max(1, items // _ITEMS_PER_PAIR)):
            break
        if not (busy[one[pair]] or busy[other[pair]]):
            busy[one[pair]] = busy[other[pair]] = True
            chosen.append(pair)
    for place, pair in enumerate(chosen):
        ends, share = [one[pair], other[pair]], claims // len(chosen) + (place < claims % len(chosen))
        asked[int(ends[0]), int(ends[1])] += share
        variance[ends] = 1 / (1 / variance[ends] + share * information[pair])


def _swaps(score: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """With how many others each item is expected to be in the wrong order. `score` rises."""
    swaps = np.full(len(score), 1e-9)
    for step in range(1, min(len(score), _MOST_NEIGHBOURS + 1)):
        chance = sigmoid(
            _PROBIT * (score[:-step] - score[step:]) / np.sqrt(variance[:-step] + variance[step:])
        )
        swaps[:-step] += chance
        swaps[step:] += chance
    return swaps
