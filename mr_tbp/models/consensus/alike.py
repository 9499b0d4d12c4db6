"""Workers who err together, (1) and (2): copiers, a league, or several prompts of one model.

    slot[worker]            0 for an independent worker. The members of a sparse league share one.
    likeness[slot, slot]    from 0 for independent mistakes to 1 for the same ones

The search needs no estimate of the truths, which a league could have captured.
"""

from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import NORMAL_975, Parameters
from mr_tbp.models.consensus import constants
from mr_tbp.models.parts.candidates import Candidates
from mr_tbp.native import kernel

_WATCHED = 256  # Pairs are compared among this many of the busiest workers.
_LEAST_CLAIMS = 10  # Of each worker of a pair.
_LEAST_SHARED = 5  # Tasks that the two have in common.
_LABELS = 16  # Chance agreement is counted on this many of the commonest labels.
_ROUNDS = 30
_MOST_RELIABLE = 0.995


class Groups(NamedTuple):
    slot: np.ndarray
    likeness: np.ndarray
    misfit: float = 0.0  # How far the other pairs are from independence, beyond chance.


def find_pairs(sample: Block) -> Groups:
    claims = sample.sum_by_worker()
    watched = np.argsort(-claims, kind="stable")[:_WATCHED]
    watched = watched[claims[watched] >= _LEAST_CLAIMS]
    correlation, tasks = agreement(sample, watched)
    found, misfit = likeness(correlation, tasks)
    if _rest_guess(correlation, tasks, found.sum(axis=0) == 0):
        found = np.zeros_like(found)
    linked = np.flatnonzero(found.any(axis=0))
    slot = np.zeros(len(claims), np.int32)
    slot[watched[linked]] = 1 + np.arange(len(linked))
    if np.average(slot == 0, weights=claims) < constants.LEAST_UNGROUPED:
        misfit = max(misfit, constants.USUAL_MISFIT)
    return Groups(slot, np.pad(found[np.ix_(linked, linked)] + np.eye(len(linked)), (1, 0)), misfit)


def agreement(sample: Block, watched: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per pair, the correlation of their labels on their shared tasks, and how many tasks that is worth."""
    place = np.full(len(sample.workers), -1)
    place[watched] = np.arange(len(watched))
    rank = np.argsort(np.argsort(-np.bincount(sample.value), kind="stable")).clip(max=_LABELS)
    claims = np.flatnonzero((sample.weight == 1) & (place[sample.worker] >= 0))
    starts, who, label = (
        np.searchsorted(claims, sample.starts),
        place[sample.worker[claims]],
        sample.value[claims],
    )
    agreed = np.zeros((len(watched), len(watched)))
    given = np.zeros((*agreed.shape, rank.max() + 1))
    _count_pairs(starts, who, label, rank, agreed, given)
    tasks = given.sum(axis=2)
    shares = given[..., :_LABELS] / np.maximum(tasks, 1)[..., None]
    covariance = agreed / np.maximum(tasks, 1) - np.einsum("abl,bal->ab", shares, shares)
    variance = np.maximum(1 - (shares**2).sum(axis=2), 0)
    spread = np.sqrt(variance * variance.T)
    usable = (tasks >= _LEAST_SHARED) & (spread > 1e-6)
    # Where nearly every label is the same, only the few other tasks tell anything.
    return usable * covariance / np.maximum(spread, 1e-6), usable * tasks * np.minimum(2 * spread, 1)


def likeness(correlation: np.ndarray, tasks: np.ndarray) -> tuple[np.ndarray, float]:
    """(1): independent workers correlate by the product of their reliabilities. More is shared error."""
    if not tasks.any():
        return np.zeros_like(tasks), 0.0

    def excess(reliability: np.ndarray) -> np.ndarray:
        noise = np.sqrt(1 - reliability**2)
        return (correlation - np.outer(reliability, reliability)) / np.outer(noise, noise)

    typical = np.sqrt(np.clip(np.average(correlation, weights=tasks), 0.01, _MOST_RELIABLE**2))
    reliability = np.full(len(tasks), typical)
    # A pair that always agrees may be copies, so it is no evidence that either worker is reliable.
    distance = np.maximum(1 - correlation, 0)
    informative = (
        tasks
        * np.minimum(distance / max(constants.TWINS * np.average(distance, weights=tasks), 1e-9), 1) ** 2
    )
    for _ in range(_ROUNDS):
        # Robust least squares, with half steps. Shared error only ever adds agreement, so outliers lie above.
        ordinary = constants.ORDINARY_LIKENESS**2 + 2 / np.maximum(tasks, 1e-9)
        weight = informative / (1 + np.maximum(excess(reliability), 0) ** 2 / ordinary)
        fitted = ((weight * correlation) @ reliability + typical) / (weight @ reliability**2 + 1)
        reliability = np.clip((reliability + fitted) / 2, -_MOST_RELIABLE, _MOST_RELIABLE)
    # Fisher's z. Perfect agreement counts as if the next task were to break it.
    seen = np.arctanh(np.clip(correlation, -_MOST_RELIABLE, 1 - 1 / (tasks + 2)))
    sigmas = (seen - np.arctanh(np.outer(reliability, reliability))) * np.sqrt(np.maximum(tasks - 3, 0))
    # The reliabilities are uncertain too. Without this test, two flawless workers would pass for copiers.
    variance = np.outer(reliability**2, 1 / (weight @ reliability**2 + 1))
    beyond = correlation - np.outer(reliability, reliability) > NORMAL_975 * np.sqrt(variance + variance.T)
    found = beyond * np.minimum(excess(reliability), 1)
    found = np.where((sigmas > constants.LIKENESS_SIGMAS) & (found > constants.LEAST_LIKENESS), found, 0)
    others = np.triu((tasks > 3) & (found == 0))
    return found, _misfit(sigmas[others], tasks[others])


def _misfit(sigmas: np.ndarray, tasks: np.ndarray) -> float:
    """The spread of correlations beyond chance, under which a squared sigma has mean 1 and variance 2."""
    surplus = (sigmas**2 - 1).sum() - NORMAL_975 * np.sqrt(2 * len(sigmas))
    return float(np.sqrt(max(surplus, 0) / max(tasks.sum(), 1)))


def _rest_guess(correlation: np.ndarray, tasks: np.ndarray, rest: np.ndarray) -> bool:
    """Whether the workers outside all groups surely agree no more than by chance."""
    pairs = np.triu(np.outer(rest, rest)) * tasks
    total = pairs.sum()
    return total > 0 and (pairs * correlation).sum() / total + total**-0.5 < constants.LEAST_SIGNAL


def find_league(parameters: Parameters, sample: Block) -> np.ndarray:
    """Per worker, whether they are in a league whose pairs share too few tasks for `find_pairs`.

    Such a league captures the truths of a trial fit, and so looks skilled. (1) is therefore tested once more,
    with all who look skilled pooled as one worker and the rest as another.
    """
    workers, shared = parameters.workers, parameters.shared
    labels = len(shared["classes"]) + shared["rare"]
    # Each class counts equally, or always giving the commonest label would look like skill.
    accuracy = workers["accuracy"] if shared["rare"] else np.einsum("wcc->w", workers["confusion"]) / labels
    league = (1 - workers["lure"]) * (accuracy * labels - 1) > (labels - 1) / 2
    # A group that is already known must not pass for the honest majority.
    others = ~league & (workers["slot"] == 0)
    theirs, rest_claims = (np.average(side, weights=workers["claims"]) for side in (league, others))
    if not constants.LEAGUE_CLAIMS < theirs < rest_claims:
        return np.zeros_like(league)
    inside, outside = league[sample.worker] * 1.0, others[sample.worker] * 1.0
    (within, _), (rest, pairs) = _pooled(sample, inside, inside), _pooled(sample, outside, outside)
    across, _ = _pooled(sample, inside, outside)
    return league & bool(
        within > max(constants.LEAGUE_AGREEMENT, rest)
        and rest > constants.LEAST_SIGNAL + constants.LEAGUE_SIGMAS / np.sqrt(pairs + 1)
        and across < constants.LEAGUE_LINK * np.sqrt(within * rest)
    )


def _pooled(sample: Block, one: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """Cohen's kappa over all pairs of a claim of `one` side and one of the `other`, and their number."""
    candidates, own = Candidates.of(sample), (one * other).sum()
    pairs = (sample.sum_by_task(one) * sample.sum_by_task(other)).sum() - own
    agreeing = (candidates.sum_claims(one) * candidates.sum_claims(other)).sum() - own
    chance = (
        (np.bincount(sample.value, one) * np.bincount(sample.value, other)).sum() / one.sum() / other.sum()
    )
    return (agreeing / pairs - chance) / max(1 - chance, 1e-9) if pairs else 0.0, pairs


def with_league(groups: Groups, league: np.ndarray) -> Groups:
    size = len(groups.likeness)
    wider = np.pad(groups.likeness, (0, 1))
    wider[size, size] = 1
    return Groups(np.where(league, size, groups.slot).astype(np.int32), wider, groups.misfit)


def weights(parameters: Parameters, block: Block, least: float = 0.0) -> np.ndarray:
    """(2): per claim, allowing for the pairs that are at least this alike."""
    slot, likeness = parameters.workers["slot"], parameters.shared["likeness"]
    if not slot.any():
        return block.weight
    weight, scratch = block.weight.copy(), (np.zeros(len(likeness)), np.empty(len(likeness), np.int64))
    _discount(block.starts, slot.take(block.worker), likeness * (likeness >= least), weight, *scratch)
    return weight


def group_numbers(groups: Groups) -> np.ndarray:
    """Per worker, from 1 for the largest group, or 0. A chain of alike pairs makes one group."""
    if not groups.slot.any():
        return groups.slot
    linked, first = groups.likeness > 0, np.arange(len(groups.likeness))
    while ((reached := np.minimum(first, np.where(linked, first, len(first)).min(axis=1))) != first).any():
        first = reached
    sizes = np.bincount(first[groups.slot], minlength=len(first)).astype(float)
    sizes[0] = np.inf
    number = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.where(sizes > 1, number, 0)[first[groups.slot]]


@kernel
def _count_pairs(
    starts: np.ndarray,
    who: np.ndarray,
    label: np.ndarray,
    rank: np.ndarray,
    agreed: np.ndarray,
    given: np.ndarray,
) -> None:
    for j in range(len(starts) - 1):
        for i in range(starts[j], starts[j + 1]):
            for other in range(starts[j], starts[j + 1]):
                if other != i:
                    agreed[who[i], who[other]] += label[i] == label[other]
                    given[who[i], who[other], rank[label[i]]] += 1


@kernel
def _discount(
    starts: np.ndarray,
    slot: np.ndarray,
    likeness: np.ndarray,
    weight: np.ndarray,
    slot_weight: np.ndarray,
    present: np.ndarray,
) -> None:
    """Divides `weight` in place. The last two are scratch space: a task's weight by slot, and its slots."""
    for j in range(len(starts) - 1):
        count = 0
        for i in range(starts[j], starts[j + 1]):
            if slot[i] and not slot_weight[slot[i]]:
                present[count], count = slot[i], count + 1
            slot_weight[slot[i]] += weight[i]
        for i in range(starts[j], starts[j + 1]):
            alike = 0.0
            for other in range(count if slot[i] else 0):
                alike += likeness[slot[i], present[other]] * slot_weight[present[other]]
            weight[i] /= max(alike, 1.0)
        for other in range(count):
            slot_weight[present[other]] = 0.0
