"""Whether a value that workers agree on is the very truth: (12) and (13) of docs/tbp-equations.md.

A task's pattern counts its claims by their distance from the commonest one, in steps of the scale.
A mixture explains the patterns, and each of its components is of one of three kinds:

    rounded   noise about a truth that lies anywhere between two steps
    copied    a few claims are alike, and the rest are anywhere
    exact     most claims are the truth, and the rest are slips

The components' shares and the sizes of slips are learned from the sample. So the clear tasks of a file
decide its doubtful ones: 3, 3, 4 is a 3 among counts that are mostly right, and 3.3 among coarse ratings.
Tasks whose commonest claim is 0 have a mixture of their own, as empty photos are easy when counts are not.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Tables
from mr_tbp.core.logits import sigmoid
from mr_tbp.core.numbering import sorted_middles
from mr_tbp.models.tbp.constants import Constants
from mr_tbp.models.tbp.posterior import keep_trusted
from mr_tbp.native import inline, kernel

EDGES = np.array([0.5, 1.5, 2.5, 4.5, 10.5])  # Between the bins of distance, on either side.
ON = len(EDGES)  # The bin of the commonest value itself.
NOISES = np.array([0.4, 0.6, 1.0, 1.6, 3.2, 6.4, 20.0, 400.0])  # Of the rounded components, in steps.
CHANCES = np.array([0.1, 0.3, 0.6, 0.8, 0.95])  # Of giving the value: two copied components, three exact.
# By mixture and component. Noise that is clipped at 0 ties there, so a 0 needs more agreement.
IS_EXACT = np.concatenate([np.zeros_like(NOISES), CHANCES]) > np.array([[0.5], [0.7]])
_FINE = np.concatenate([NOISES < 1, np.zeros(len(CHANCES), bool)])  # The components with noise under a step.
_SOME = 0.2  # A share of the tasks.
_MARGIN, _MARGIN_PER_TASK = 5.0, 0.25  # Of log evidence.
_PRIOR_SLIPS = np.array([2.0, 0.5, 0.5, 0.5, 1.5, 0, 1.5, 0.5, 0.5, 0.5, 2.0])  # In claims, by bin.
_PRIOR_SHARES = np.where(IS_EXACT, 1 / IS_EXACT.sum(1, keepdims=True), 1 / (~IS_EXACT).sum(1, keepdims=True))
_ROUNDS = 40
_BEYOND_DOUBT = 0.95  # A value without a majority stands only on a task that is this surely exact.
UNLEARNED = {"components": _PRIOR_SHARES / 2, "slips": np.tile(_PRIOR_SLIPS / _PRIOR_SLIPS.sum(), (2, 1))}


class Patterns(NamedTuple):
    value: np.ndarray  # Per task, the commonest claim,
    rivals: np.ndarray  # and how many claims are as common.
    counts: np.ndarray  # By task and bin.
    low: np.ndarray  # The two middle claims, which are one if there is an odd number.
    high: np.ndarray


class Agreed(NamedTuple):
    value: np.ndarray  # Per task: the truth if the task is exact, or NaN if no value stands out.
    probability: np.ndarray  # That the task is exact.


def patterns(block: Block, trust: np.ndarray, step: float) -> Patterns:
    """Of the claims of trusted workers."""
    value, rivals, low, high = np.ones((4, len(block)))
    found = Patterns(value, rivals, np.zeros((len(block), 2 * ON + 1)), low, high)
    _count(block.starts, block.worker, block.value, trust, step or 1.0, found)
    return found


class Mixture(NamedTuple):
    shares: np.ndarray
    slips: np.ndarray
    evidence: float


def learn(found: Patterns, of_counts: bool, constants: Constants) -> Tables:
    """The shares of the components, and of the slips' bins: a row for each mixture."""
    compared, fits = found.counts.sum(1) > 1, []
    for k, (prior, is_exact) in enumerate(zip(_PRIOR_SHARES, IS_EXACT, strict=True)):
        rows = compared & ((found.value == 0) == k)
        counts, rivals, tasks, _ = _distinct(found.counts[rows], found.rivals[rows])
        fit = _fit(counts, rivals, tasks, prior, is_exact, constants)
        if fit.shares[_FINE].sum() > _SOME:
            # Slips of one step look much like fine noise about a truth between two steps. Counts have no
            # such truths and ratings do, so it takes clear evidence to read either the other way.
            slipping = _fit(counts, rivals, tasks, np.where(_FINE, 0, prior), is_exact, constants)
            margin = (_MARGIN + _MARGIN_PER_TASK * rows.sum()) * (1 if of_counts else -1)
            fit = fit if fit.evidence > slipping.evidence + margin else slipping
        fits.append(fit)
    return {"components": np.array([f.shares for f in fits]), "slips": np.array([f.slips for f in fits])}


def _fit(
    counts: np.ndarray,
    rivals: np.ndarray,
    tasks: np.ndarray,
    prior: np.ndarray,
    is_exact: np.ndarray,
    constants: Constants,
) -> Mixture:
    """By EM, on the distinct patterns."""
    rounded, shares, slips = _rounded(counts), prior, _PRIOR_SLIPS / _PRIOR_SLIPS.sum()
    for done in range(2 * _ROUNDS):
        posterior, evidence = _posterior(counts, rivals, rounded, shares, slips)
        posterior *= tasks[:, None]
        shares = (posterior.sum(0) + prior) / (tasks.sum() + 2)
        if done >= _ROUNDS:
            # Few claims a task leave the mixture in doubt. Then a file is more likely of one kind than both.
            exact = shares[is_exact].sum()
            shares = shares * np.where(is_exact, exact, 1 - exact) ** constants.one_kind
            shares = (shares / shares.sum() * tasks.sum() + prior) / (tasks.sum() + 2)
        slips = np.einsum("jp,jb->b", posterior[:, len(NOISES) :], counts) * (_PRIOR_SLIPS > 0) + _PRIOR_SLIPS
        slips /= slips.sum()
    return Mixture(shares, slips, float(tasks @ evidence))


def _distinct(counts: np.ndarray, rivals: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct patterns, the tasks that have each, and each task's pattern."""
    keys = np.einsum("jb,b->j", counts, np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31])) + rivals
    _, first, pattern, tasks = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return counts[first], rivals[first], tasks, pattern


def exact_share(shared: Tables) -> float:
    """Of the tasks whose commonest claim is not 0."""
    return float(shared["components"][0, IS_EXACT[0]].sum())


def agreed(found: Patterns, shared: Tables) -> Agreed:
    on, claims, probability = found.counts[:, ON], found.counts.sum(1), np.zeros(len(found.value))
    for k, (shares, slips) in enumerate(zip(shared["components"], shared["slips"], strict=True)):
        # With under a quarter of the claims on one value, no exact component has a chance.
        rows = np.flatnonzero((claims > 1) & (4 * on >= claims) & ((found.value == 0) == k))
        counts, rivals, _, pattern = _distinct(found.counts[rows], found.rivals[rows])
        posterior, _ = _posterior(counts, rivals, _rounded(counts), shares, slips)
        probability[rows] = posterior[:, IS_EXACT[k]].sum(1)[pattern]
    probability[(on == claims) & (claims > 1)] = 1  # Where all agree, their usual biases were not at work.
    clear = (2 * on > claims) | ((found.rivals == 1) & (probability > _BEYOND_DOUBT))
    return Agreed(np.where(clear & (claims > 1), found.value, np.nan), probability)


def _posterior(
    counts: np.ndarray, rivals: np.ndarray, rounded: np.ndarray, shares: np.ndarray, slips: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By task and component, and each task's log evidence."""
    on = counts[:, ON, None]
    slipped = np.einsum("jb,b->j", counts, np.log(np.where(slips > 0, slips, 1))) + np.log(rivals)
    tied = on * np.log(CHANCES) + (counts.sum(1, keepdims=True) - on) * np.log(1 - CHANCES) + slipped[:, None]
    score = np.hstack([rounded, tied]) + np.log(shares + 1e-300)
    best = score.max(1)
    odds = np.exp(score - best[:, None])
    return odds / odds.sum(1, keepdims=True), best + np.log(odds.sum(1))


def _rounded(counts: np.ndarray) -> np.ndarray:
    """The log likelihood by task and rounded component, summed over where the truth may lie."""
    log_bins, log_spacing = _rounded_bins()
    score = np.tensordot(counts, log_bins, (1, 2))
    best = score.max(2)
    return best + np.log(np.exp(score - best[..., None]).sum(2)) + log_spacing


@cache
def _rounded_bins() -> tuple[np.ndarray, np.ndarray]:
    """The log chance of each bin, by noise and place of the truth; and the log distance between places."""
    places = np.linspace(-2, 2, 13)
    edges = np.concatenate([-EDGES[::-1], EDGES]) / NOISES[:, None, None] - places[:, None]
    below = sigmoid(1.7 * edges)  # The logistic curve: near normal, with people's longer tails.
    return np.log(np.diff(below, prepend=0, append=1) + 1e-12), np.log(NOISES * (places[1] - places[0]))


@inline
def _coarsest_step(one: float, other: float, step: float) -> float:
    """The largest of 1, 5, 10, 50 and so on that both are multiples of, since people round."""
    power = 10.0 ** math.floor(math.log10(step))
    while power < abs(one - other):
        for grid in 5 * power, 10 * power:
            if max(abs(one / grid - np.rint(one / grid)), abs(other / grid - np.rint(other / grid))) > 1e-6:
                return step
            step = max(step, grid)
        power *= 10
    return step


@inline
def _middle_dissent(x: np.ndarray, start: int, stop: int) -> float:
    """Of the sorted claims outside `start:stop`, the one at the median distance from those inside."""
    value, other, low, high = x[start], x[start], start - 1, stop
    for _ in range((len(x) - (stop - start) + 1) // 2):
        if high == len(x) or (low >= 0 and value - x[low] < x[high] - value):
            other, low = x[low], low - 1
        else:
            other, high = x[high], high + 1
    return other


@kernel
def _count(
    starts: np.ndarray,
    worker: np.ndarray,
    value: np.ndarray,
    trust: np.ndarray,
    finest: float,
    found: Patterns,
) -> None:
    kept = np.empty(len(value))
    for j in range(len(starts) - 1):
        task = slice(starts[j], starts[j + 1])
        count = keep_trusted(worker[task], value[task], trust, kept)
        found.low[j], found.high[j] = sorted_middles(kept, 0, count)
        x, start, stop, tie = kept[:count], 0, 0, 0
        for end in range(1, count + 1):
            if end < count and x[end] == x[tie]:
                continue
            if end - tie >= stop - start:
                found.rivals[j] = 1 if end - tie > stop - start else found.rivals[j] + 1
                # Of values that are equally common, the nearest to the middle.
                if end - tie > stop - start or abs(tie + end - count) < abs(start + stop - count):
                    start, stop = tie, end
            tie = end
        found.value[j] = x[start]
        step = _coarsest_step(x[start], _middle_dissent(x, start, stop), finest)
        for i in range(count):
            steps, away = abs(x[i] - x[start]) / step, int(x[i] != x[start])
            while 0 < away < ON and steps > EDGES[away]:
                away += 1
            found.counts[j, ON + (away if i > start else -away)] += 1
