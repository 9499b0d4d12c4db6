"""Simulated comparisons, and a plain fit of them to test against."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import expit, log_expit


class Contest(NamedTuple):
    claims: pl.DataFrame
    scores: dict[str, float]  # With a mean of 0, for a judge of the mean reliability.
    reliability: dict[str, float]


def judged(random, scores, left, right, reliability=1.0, side=0.0, tie=0.0):
    """The labels of these pairs of items."""
    lead = reliability * (scores[left] - scores[right]) + side
    tied = random.random(len(lead)) < tie / (tie + 2 * np.cosh(lead / 2))
    winner = np.where(random.random(len(lead)) < expit(lead), left, right)
    return np.where(tied, "tie", np.char.add("i", winner.astype(str)))


def contest(seed=0, items=30, judges=20, claims=2000, spread=0.0, side=0.0, tie=0.0, odd=(), score_sd=1.0):
    """`spread` is the sd of the judges' log reliability, and `odd` gives that of the first few."""
    random = np.random.default_rng(seed)
    scores, reliability = random.normal(0, score_sd, items), np.exp(random.normal(0, spread, judges))
    reliability[: len(odd)] = odd
    unit = np.abs(reliability).mean()
    scores, reliability = (scores - scores.mean()) * unit, reliability / unit
    left, judge = random.integers(items, size=claims), random.integers(judges, size=claims)
    right = (left + random.integers(1, items, claims)) % items
    sides = np.broadcast_to(side, judges)[judge]
    label = judged(random, scores, left, right, reliability[judge], sides, tie)
    frame = pl.DataFrame({"worker": judge, "left": left, "right": right, "label": label})
    frame = frame.with_columns(
        pl.format(f"{letter}{{}}", name).alias(name)
        for name, letter in [("worker", "w"), ("left", "i"), ("right", "i")]
    )
    named = (
        {f"{letter}{n}": x for n, x in enumerate(xs)} for letter, xs in [("i", scores), ("w", reliability)]
    )
    return Contest(frame, *named)


def maximum_likelihood(claims):
    """Bradley-Terry by a general optimiser, with a tie as half a win: each item's score and its sd."""
    names = sorted({*claims["left"], *claims["right"]})
    design = np.array(
        [[(a == name) - (b == name) for name in names] for a, b in claims["left", "right"].rows()]
    )
    won = ((claims["label"] == claims["left"]) + (claims["label"] == "tie") / 2).to_numpy()

    def loss(scores):
        lead = design @ scores
        return -won @ log_expit(lead) - (1 - won) @ log_expit(-lead), design.T @ (expit(lead) - won)

    scores = minimize(loss, np.zeros(len(names)), jac=True).x
    chance = expit(design @ scores)
    sd = np.sqrt(np.linalg.pinv(design.T * (chance * (1 - chance)) @ design, rcond=1e-10).diagonal())
    return dict(zip(names, scores - scores.mean(), strict=True)), dict(zip(names, sd, strict=True))


def covered(truths, scores):
    """Whether each interval holds its item's score."""
    real = truths.index.map(scores)
    return ((truths["low"] <= real) & (real <= truths["high"])).to_numpy()
