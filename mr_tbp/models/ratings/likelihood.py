"""How a worker turns a task's quality θ into a grade, and what a block's grades say of both.

θ is measured in grades from the middle of the scale, and is integrated over a grid. A worker perceives

    spread·θ + bias + logistic noise

and gives the nearest grade, or with chance `guessing` draws one from the crowd's habits. This is a
graded response model (an ordered logit). A worker's four `traits` are the bias, the logs of the spread
and of the noise's scale, and the log odds of guessing.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters
from mr_tbp.core.logits import sigmoid
from mr_tbp.native import inline, kernel, lanes
from mr_tbp.native.lanes import Lanes

BIAS, SPREAD, NOISE, GUESSING = range(4)
_CHUNK_PAIRS = 2**14  # At a time, as each needs a row as long as the grid.
_FAR = 1e4  # The end grades reach this far.
_NEGLIGIBLE = 80.0  # Chances stop at e to the minus this, as subnormal numbers are slow.
_NO_CLAIMS = 1e-8  # Values of θ with fewer expected claims are skipped. That helps in a long tail.
_LANES = 8  # Values of θ at a time.
_WIDTH = lanes.width_for(_LANES)


class Chunk(NamedTuple):
    """Some tasks. Their claims are counted by pair of worker and grade, as those share a likelihood."""

    tasks: slice
    counts: csr_array  # Tasks by pairs.
    worker: np.ndarray  # Per pair, rising.
    grade: np.ndarray


def chunks(block: Block, grade: np.ndarray, grades: int) -> list[Chunk]:
    possible = len(block.workers) * grades
    size = block.claims if possible <= _CHUNK_PAIRS else _CHUNK_PAIRS
    cuts = np.unique(np.searchsorted(block.starts, [*range(0, block.claims, size), block.claims]))
    found = []
    for start, stop in pairwise(cuts.tolist()):
        starts = block.starts[start : stop + 1]
        claims = slice(starts[0], starts[-1])
        keys = block.worker[claims].astype(np.int64) * grades + grade[claims]
        pairs, pair = np.unique(keys, return_inverse=True)
        rows = pair.astype(np.int32), (starts - starts[0]).astype(np.int32)
        counts = csr_array((block.weight[claims], *rows), (stop - start, len(pairs)))
        found.append(Chunk(slice(start, stop), counts, *np.divmod(pairs, grades)))
    return found


def grid(grades: int) -> np.ndarray:
    """The values of θ. They go past the end grades, for the tasks to which everyone gives an end grade."""
    end = (grades - 1) / 2 + max(1, (grades - 1) / 4)
    return np.linspace(-end, end, int(np.clip(8 * grades + 1, 41, 129)))


class _Raters(NamedTuple):
    """The parameters as the kernels take them. The first four are per worker."""

    bias: np.ndarray
    spread: np.ndarray
    sharpness: np.ndarray  # 1 over the noise's scale.
    guessing: np.ndarray
    habits: np.ndarray
    edges: np.ndarray  # Grade g lies between edges g and g + 1.
    thetas: np.ndarray  # The grid, padded to whole vectors.


class Sums(NamedTuple):
    """Per worker, by the traits: the gradient of the expected log likelihood, and its curvature."""

    gradient: np.ndarray
    information: np.ndarray  # The upper triangle for bias, spread and noise, and then guessing's own.

    @staticmethod
    def zeros(workers: int) -> "Sums":
        return Sums(np.zeros((workers, 4)), np.zeros((workers, 7)))


class Likelihood:
    """The likelihood of a block's grades. Tables by pair and θ are padded to whole vectors."""

    def __init__(self, parameters: Parameters) -> None:
        habits = parameters.shared["habits"].copy()
        bias, spread, noise, guessing = parameters.workers["traits"].T.copy()
        edges = np.concatenate([[-_FAR], np.arange(1, len(habits)) - len(habits) / 2, [_FAR]])
        self._points = len(thetas := grid(len(habits)))
        self._raters = _Raters(
            bias, np.exp(spread), np.exp(-noise), sigmoid(guessing), habits, edges, _padded(thetas, 0)
        )

    def log_chances(self, chunk: Chunk) -> np.ndarray:
        table = np.empty((len(chunk.worker), len(self._raters.thetas)))
        _log_chances(self._raters, chunk.worker, chunk.grade, table)
        return table

    def evidence(self, chunk: Chunk) -> np.ndarray:
        """The log likelihood by task and θ."""
        return (chunk.counts @ self.log_chances(chunk))[:, : self._points]

    def expected(self, chunk: Chunk, prior: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the tasks in the mask `counted`: the expected claims by pair and θ, and tasks by θ."""
        table, log_prior = self.log_chances(chunk), _padded(np.log(prior), -np.inf)
        claims, tasks, rows = np.zeros_like(table), np.zeros_like(log_prior), chunk.counts
        _expected(rows.indptr, rows.indices, rows.data, counted, table, log_prior, claims, tasks)
        return claims, tasks[: self._points]

    def add_derivatives(self, chunk: Chunk, claims: np.ndarray, sums: Sums) -> None:
        """`claims` are the expected ones."""
        _add_derivatives(self._raters, chunk.worker, chunk.grade, claims, sums)


def _padded(row: np.ndarray, filler: float) -> np.ndarray:
    return np.append(row, np.full(-len(row) % _LANES, filler))


@inline
def _sigmoid(log_odds: Lanes) -> Lanes:
    return 1 / (1 + lanes.exp(lanes.minimum(0 - log_odds, _NEGLIGIBLE)))


@inline
def _chances(raters: _Raters, worker: int, grade: int, point: int) -> tuple[Lanes, ...]:
    """At the values of θ from `point` on. The first three are in units of the worker's noise.

    `lower` and `upper` are the grade's edges, from what the worker perceives on average.
    """
    sharpness, guessing = raters.sharpness[worker], raters.guessing[worker]
    scaled = lanes.load(raters.thetas, point, _WIDTH) * (raters.spread[worker] * sharpness)
    lower = (raters.edges[grade] - raters.bias[worker]) * sharpness - scaled
    upper = (raters.edges[grade + 1] - raters.bias[worker]) * sharpness - scaled
    under, over = _sigmoid(lower), 1 - _sigmoid(upper)  # The chances of perceiving another grade.
    careful = (1 - guessing) * lanes.maximum(1 - over - under, 0.0)
    return scaled, lower, upper, under, over, careful, careful + guessing * raters.habits[grade]


@kernel
def _log_chances(raters: _Raters, worker: np.ndarray, grade: np.ndarray, table: np.ndarray) -> None:
    points = table.shape[1]
    for pair in range(len(worker)):
        for point in range(0, points, _LANES):
            chance = _chances(raters, worker[pair], grade[pair], point)[-1]
            lanes.store(table, pair * points + point, lanes.log(chance))


@kernel
def _expected(
    starts: np.ndarray,
    pair: np.ndarray,
    weight: np.ndarray,
    counted: np.ndarray,
    log_chances: np.ndarray,
    log_prior: np.ndarray,
    claims: np.ndarray,
    tasks: np.ndarray,
) -> None:
    points, posterior = len(log_prior), np.empty_like(log_prior)
    for j in range(len(starts) - 1):
        if not counted[j]:
            continue
        own = range(np.uint64(starts[j]), np.uint64(starts[j + 1]))
        highest, total = lanes.splat(-np.inf, _WIDTH), lanes.splat(0.0, _WIDTH)
        for point in range(0, points, _LANES):
            score = lanes.load(log_prior, point, _WIDTH)
            for i in own:
                score += weight[i] * lanes.load(log_chances, pair[i] * points + point, _WIDTH)
            lanes.store(posterior, point, score)
            highest = lanes.maximum(highest, score)
        peak = lanes.highest(highest)
        for point in range(0, points, _LANES):
            odds = lanes.exp(lanes.maximum(lanes.load(posterior, point, _WIDTH) - peak, -_NEGLIGIBLE))
            lanes.store(posterior, point, odds)
            total += odds
        scale = 1 / lanes.total(total)
        for point in range(0, points, _LANES):
            share = lanes.load(posterior, point, _WIDTH) * scale
            lanes.add_to(tasks, point, share)
            for i in own:
                lanes.add_to(claims, pair[i] * points + point, weight[i] * share)


@inline
def _bend(past: Lanes, chance: Lanes) -> Lanes:
    """The curvature of ln σ(-past), where `chance` is σ(past).

    Beyond the edge it fades while the slope stays, so a bound takes its place.
    """
    beyond = lanes.below(0.01, past)
    return beyond * (chance - 0.5) / lanes.maximum(past, 0.01) + (1 - beyond) * chance * (1 - chance)


@kernel
def _add_derivatives(
    raters: _Raters, worker: np.ndarray, grade: np.ndarray, claims: np.ndarray, sums: Sums
) -> None:
    """A careful grade has the log chance ln σ(upper) + ln σ(-lower) + ln(1 - exp(lower - upper)).

    Bias, spread and noise lower an edge at the rates `sharpness`, `scaled` and the edge itself.
    The curvature is Gauss-Newton's, which is never negative.
    """
    points = claims.shape[1]
    for pair in range(len(worker)):
        who, given = worker[pair], grade[pair]
        all_claims = careful_claims = by_bias = by_spread = by_noise = lanes.splat(0.0, _WIDTH)
        bias_bias = bias_spread = bias_noise = spread_spread = spread_noise = noise_noise = by_bias
        for point in range(0, points, _LANES):
            count = lanes.load(claims, pair * points + point, _WIDTH)
            if lanes.highest(count) < _NO_CLAIMS:
                continue
            scaled, lower, upper, under, over, careful, chance = _chances(raters, who, given, point)
            all_claims += count
            count *= careful / chance
            careful_claims += count
            by_bias += count * (under - over)
            by_spread += count * (under - over) * scaled
            by_noise += count * (under * lower - over * upper)
            at_lower, at_upper = count * _bend(lower, under), count * _bend(0 - upper, over)
            bend, moment = at_lower + at_upper, at_lower * lower + at_upper * upper
            bias_bias += bend
            bias_spread += bend * scaled
            bias_noise += moment
            spread_spread += bend * scaled * scaled
            spread_noise += moment * scaled
            noise_noise += at_lower * lower * lower + at_upper * upper * upper

        sharpness, guessing = raters.sharpness[who], raters.guessing[who]
        total, total_careful = lanes.total(all_claims), lanes.total(careful_claims)
        width = min((raters.edges[given + 1] - raters.edges[given]) * sharpness, _NEGLIGIBLE)
        narrowing = width / np.expm1(width)  # The slope of the log chance's last term.
        sums.gradient[who, BIAS] += lanes.total(by_bias) * sharpness
        sums.gradient[who, SPREAD] += lanes.total(by_spread)
        sums.gradient[who, NOISE] += lanes.total(by_noise) - total_careful * narrowing
        sums.gradient[who, GUESSING] += total * (1 - guessing) - total_careful
        sums.information[who, 0] += lanes.total(bias_bias) * sharpness**2
        sums.information[who, 1] += lanes.total(bias_spread) * sharpness
        sums.information[who, 2] += lanes.total(bias_noise) * sharpness
        sums.information[who, 3] += lanes.total(spread_spread)
        sums.information[who, 4] += lanes.total(spread_noise)
        sums.information[who, 5] += lanes.total(noise_noise) + total_careful * narrowing * (narrowing + width)
        sums.information[who, 6] += total * guessing * (1 - guessing)


def moments(log_posterior: np.ndarray, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of θ. A peak that is too narrow for the grid is found by a parabola."""
    posterior, step = softmax(log_posterior, axis=1), thetas[1] - thetas[0]
    mean = posterior @ thetas
    variance = np.maximum(posterior @ thetas**2 - mean**2, 0)
    top = log_posterior.argmax(axis=1)
    rows = np.flatnonzero((variance < step**2 / 2) & (top > 0) & (top < len(thetas) - 1))
    left, peak, right = (log_posterior[rows, top[rows] + side] for side in (-1, 0, 1))
    bend = 2 * peak - left - right
    mean[rows], variance[rows] = thetas[top[rows]] + step * (right - left) / (2 * bend), step**2 / bend
    return mean, variance
