"""One pass over the comparisons: the gradient and information of the scores, and of each judge's traits.

With lead = reliability × (left score − right score) + side bias, the chances that a judge picks the left,
picks the right, or calls a tie are in proportion to exp(lead / 2), exp(−lead / 2) and exp(tie).
"""

from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.comparisons import SWAPPED, TIED, items_of
from mr_tbp.core.contract import Keyed, Parameters, Statistics
from mr_tbp.core.memo import per_block
from mr_tbp.core.names import NameIndex
from mr_tbp.native import kernel

RELIABILITY, SIDE, TIE = range(3)  # The columns of a judge's traits.
CLAIMS, DECIDED, LEFT, AGREED = range(4)  # And of a judge's record, which holds counts.
_LONGEST_LEAD = 60.0
_WIDEST_SPREAD = 2.0  # Past this variance of a lead, damping would feed on itself from round to round.


class _Judges(NamedTuple):
    traits: np.ndarray  # With exp(tie) in the place of tie.
    variance: np.ndarray
    gradient: np.ndarray
    information: np.ndarray  # The upper triangle.
    record: np.ndarray


class _Tasks(NamedTuple):
    """Sums over each task's claims, as seen from its first item."""

    gradient: np.ndarray
    information: np.ndarray
    with_side: np.ndarray  # The information that the gap shares with the side bias.
    wins: np.ndarray
    covariance: (
        np.ndarray
    )  # The products of different claims' residuals, which are 0 on average if independent.


def statistics(parameters: Parameters, block: Block) -> Statistics:
    shared, count = parameters.shared, len(block.workers)
    first, second, keys, pair = _pairs(block, block.known_labels)
    traits = parameters.workers["traits"].copy()
    traits[:, TIE] = np.exp(traits[:, TIE])
    sums = np.zeros((count, 3)), np.zeros((count, 3, 3)), np.zeros((count, 4))
    judges = _Judges(traits, parameters.workers["variance"], *sums)
    tasks = _Tasks(*np.empty((5, len(block))))
    gap, gap_variance = shared["score"][first] - shared["score"][second], shared["variance"]
    gap_variance = gap_variance[first] + gap_variance[second]
    _sum(block.starts, block.worker, block.value, gap, gap_variance, float(shared["sided"]), judges, tasks)

    items = len(shared["score"])

    def by_item(of_first: np.ndarray, of_second: np.ndarray) -> np.ndarray:
        return np.bincount(first, of_first, items) + np.bincount(second, of_second, items)

    totals = {
        "gradient": by_item(tasks.gradient, -tasks.gradient),
        "with_side": by_item(tasks.with_side, -tasks.with_side),
        "pairs": Keyed(keys, np.bincount(pair, tasks.information)),
        "side": np.array([judges.gradient[:, SIDE].sum(), judges.information[:, SIDE, SIDE].sum()]),
        "covariance": float(tasks.covariance.sum()),
        "wins": by_item(tasks.wins, block.sizes - tasks.wins),
        "claims": by_item(block.sizes, block.sizes),
    }
    return Statistics(dict(zip(("gradient", "information", "record"), sums, strict=True)), totals)


@per_block
def _pairs(block: Block, known: NameIndex) -> tuple[np.ndarray, ...]:
    """Each task's first and second item among `known`, the distinct pairs' keys, and each task's pair."""
    items, places = items_of(block.tasks["task"])
    first, second = known.find(items)[places]
    return first, second, *np.unique(first * len(known) + second, return_inverse=True)


@kernel
def _sum(
    starts: np.ndarray,
    worker: np.ndarray,
    value: np.ndarray,
    gaps: np.ndarray,
    gap_variances: np.ndarray,
    sided: float,
    judges: _Judges,
    tasks: _Tasks,
) -> None:
    """Gradients are averaged over what is not known of the gap or the reliability."""
    for j in range(len(starts) - 1):
        gap, gap_variance = gaps[j], gap_variances[j]
        gradient = information = with_side = wins = residuals = squares = 0.0
        for i in range(starts[j], starts[j + 1]):
            who, swapped = np.uint32(worker[i]), value[i] >= SWAPPED
            outcome = (value[i] - SWAPPED * swapped - TIED) / 2  # ½, 0 or −½.
            side = 1.0 - 2.0 * swapped
            reliability, own_variance = judges.traits[who, RELIABILITY], judges.variance[who, RELIABILITY]

            # An uncertain lead predicts as a shorter one would: the probit approximation.
            spread = reliability**2 * gap_variance + own_variance * gap**2
            damping = 1 / np.sqrt(1 + np.pi / 8 * spread / (1 + spread / _WIDEST_SPREAD))
            lead = damping * (reliability * gap + side * judges.traits[who, SIDE])
            odds = np.exp(min(max(lead, -_LONGEST_LEAD), _LONGEST_LEAD) / 2)
            share = 1 / (odds * (odds + judges.traits[who, TIE]) + 1)
            win, tie, loss = odds * odds * share, odds * judges.traits[who, TIE] * share, share
            expected, variance = (win - loss) / 2, damping * (win * loss + tie * (win + loss) / 4)
            residual = outcome - expected

            gradient += reliability * residual - own_variance * variance * gap
            information += (reliability**2 + own_variance) * variance
            with_side += reliability * variance * side * sided
            wins += outcome + 0.5
            residuals += reliability * residual
            squares += (reliability * residual) ** 2

            judges.record[who, CLAIMS] += 1
            judges.record[who, DECIDED] += outcome != 0
            judges.record[who, LEFT] += outcome * side > 0
            judges.record[who, AGREED] += (outcome * gap > 1e-9) + abs(outcome) * (abs(gap) <= 2e-9)
            side *= sided
            judges.gradient[who, RELIABILITY] += residual * gap - reliability * variance * gap_variance
            judges.gradient[who, SIDE] += residual * side
            judges.gradient[who, TIE] += (outcome == 0) - tie
            judges.information[who, RELIABILITY, RELIABILITY] += variance * (gap**2 + gap_variance)
            judges.information[who, RELIABILITY, SIDE] += variance * gap * side
            judges.information[who, RELIABILITY, TIE] -= expected * tie * gap
            judges.information[who, SIDE, SIDE] += variance * side**2
            judges.information[who, SIDE, TIE] -= expected * tie * side
            judges.information[who, TIE, TIE] += tie * (1 - tie)
        tasks.gradient[j], tasks.information[j], tasks.with_side[j] = gradient, information, with_side
        tasks.wins[j], tasks.covariance[j] = wins, residuals**2 - squares
