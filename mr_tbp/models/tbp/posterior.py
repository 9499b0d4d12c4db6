"""The pass over a block's tasks: the E-step, and the estimates that the truths are made from."""

import math
from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters
from mr_tbp.core.numbering import sorted_median
from mr_tbp.models.parts.padding import aligned, fetch_workers, in_lanes
from mr_tbp.models.tbp.constants import Constants
from mr_tbp.models.tbp.scale import Scale
from mr_tbp.models.tbp.task import (
    BIAS,
    BIAS_VARIANCE,
    COUNT,
    FARTHEST,
    NOISE,
    ROOT_PRECISION,
    Solution,
    Task,
    evidence,
    odd_evidence,
    solve,
    step_to_mean,
    widened,
)
from mr_tbp.native import inline, kernel, lanes
from mr_tbp.native.lanes import Lanes

LOG_SHARE, TYPICAL_PRECISION, RANK, CENTRE_VARIANCE = range(4)  # The rows of the levels' table.
_LEAST_NOISE = 0.02  # In units. Without it, copied claims would drive a level's noise to zero.
_WILD = 2.0  # The most that one task adds to the sums of log noise, so that a slip is no change of scale.


def degrees_of_freedom(robust: bool) -> float:
    """Of the errors. A billion are as good as normal."""
    return 5.0 if robust else 1e9


class Claims(NamedTuple):
    starts: np.ndarray
    worker: np.ndarray
    y: np.ndarray


class Anchors(NamedTuple):
    """Where gold puts each task's z, or NaN. Without gold the precision is 0."""

    z: np.ndarray
    precision: float


class Crowd(NamedTuple):
    """The parameters, as the kernels read them."""

    workers: np.ndarray  # By worker, row and level.
    trust: np.ndarray
    levels: np.ndarray  # By row and level.
    freedom: float
    junk_odds: float
    lower: float  # The bounds that cut the noise off.
    upper: float
    step: float  # In units; on the log scale, at the origin.
    log_unit: float  # A unit in natural logs, or 0 off the log scale.
    zero: float
    constants: Constants
    width: lanes.Width


class Sums(NamedTuple):
    workers: np.ndarray  # By worker, row and level.
    levels: np.ndarray  # Each level's tasks, and their t².
    junk: np.ndarray  # The claims taken for junk, and all claims, by their trust.
    # These two are over the tasks without a majority for one value.
    fit: np.ndarray  # The log density of the claims, and how many claims it is of.
    noise: np.ndarray  # Sums of 1, u and u², where u is the log of a task's spread over its level's noise.


class Estimates(NamedTuple):
    """Per task, on the model's scale."""

    truth: np.ndarray
    variance: np.ndarray
    mode: np.ndarray  # z itself, before retransformation.
    noise: np.ndarray  # Of a typical claim on the task.
    difficulty: np.ndarray
    odd: np.ndarray  # The probability that the task is at no level.


NO_ANCHORS = Anchors(np.empty(0), 0.0)


class Posterior:
    def __init__(
        self, parameters: Parameters, block: Block, trust: np.ndarray, robust: bool, constants: Constants
    ) -> None:
        shared, workers, scale = parameters.shared, parameters.workers, Scale.of(parameters.shared)
        self.claims = Claims(block.starts, block.worker, scale.forward(block.value))
        self.trust = trust
        self._count = len(shared["share"])
        levels = in_lanes(
            np.log(shared["share"]),
            1 / (shared["variance"] * (1 + shared["bias_spread"].sum())),
            np.argsort(np.argsort(shared["variance"])) + 1.0,
            shared["centre_variance"],
            padding=(-1e300, 1, 0, 0),
        )
        bounds = scale.forward(np.array([scale.lower, scale.upper]))
        lower, upper = bounds.tolist() if scale.name == "bounded" else (-np.inf, np.inf)
        junk = float(shared["junk"]) * robust
        learned = {name: float(shared[name]) for name in ("evenness", "retransformation")}
        table = aligned((len(trust), 4, levels.shape[1]))
        _lay_out(
            *(np.ascontiguousarray(workers[name]) for name in ("bias", "precision", "bias_variance")), table
        )
        self._crowd = Crowd(
            table,
            trust,
            levels,
            degrees_of_freedom(robust),
            junk / (1 - junk),
            lower,
            upper,
            scale.step * float(scale.slope(scale.zero)),
            scale.unit if scale.name == "log" else 0.0,
            scale.zero,
            constants._replace(odd_odds=constants.odd_odds * robust, **learned),
            lanes.width_for(self._count),
        )
        self._most = int(block.sizes.max(initial=0))

    def sums(self, anchors: Anchors = NO_ANCHORS) -> Sums:
        width = len(self._crowd.width)
        sums = Sums(aligned(self._crowd.workers.shape, 0), np.zeros((2, width)), *map(np.zeros, (2, 2, 3)))
        _add_sums(self.claims, anchors, self._crowd, *self._scratch(), sums)
        return Sums(sums.workers[..., : self._count], sums.levels[:, : self._count], *sums[2:])

    def estimates(self) -> Estimates:
        """From the claims alone."""
        results = Estimates(*np.empty((len(Estimates._fields), len(self.claims.starts) - 1)))
        _estimate(self.claims, NO_ANCHORS, self._crowd, *self._scratch(), results)
        return results

    def _scratch(self) -> tuple[np.ndarray, np.ndarray]:
        return np.empty((2, self._most)), aligned((self._most, 4, len(self._crowd.width)))


@kernel
def _lay_out(bias: np.ndarray, precision: np.ndarray, bias_variance: np.ndarray, table: np.ndarray) -> None:
    """Lanes beyond the levels get a harmless worker."""
    for i in range(len(table)):
        for k in range(table.shape[2]):
            real = k < bias.shape[1]
            root = math.sqrt(precision[i, k]) if real else 1.0
            table[i, ROOT_PRECISION, k], table[i, NOISE, k] = root, 1 / root
            table[i, BIAS, k] = bias[i, k] if real else 0.0
            table[i, BIAS_VARIANCE, k] = bias_variance[i, k] if real else 0.0


@inline
def middle_and_spread(y: np.ndarray) -> tuple[float, float]:
    """Of sorted claims: the median, and a standard deviation from the median distance to it."""
    count, half = len(y), len(y) // 2
    median, distance = sorted_median(y, 0, count), np.inf
    for i in range(count - half):
        distance = min(distance, max(median - y[i], y[i + half] - median))
    return median, 1.48 * distance


@inline
def keep_trusted(worker: np.ndarray, values: np.ndarray, trust: np.ndarray, kept: np.ndarray) -> int:
    """Copy the claims of trusted workers, or all if there are none. Gives their number."""
    count = 0
    for i in range(len(values)):
        kept[count] = values[i]
        count += int(trust[worker[i]] > 0.5)
    if count:
        return count
    for i in range(len(values)):
        kept[i] = values[i]
    return len(values)


@inline
def _task(j: int, claims: Claims, anchors: Anchors, crowd: Crowd, scratch: np.ndarray) -> tuple[Task, float]:
    """The task, and its median."""
    first, constants = claims.starts[j], crowd.constants
    worker, y = claims.worker[first : claims.starts[j + 1]], claims.y[first : claims.starts[j + 1]]
    offset, weight, total = scratch[0, : len(y)], scratch[1, : len(y)], 0.0
    median, spread = middle_and_spread(offset[: keep_trusted(worker, y, crowd.trust, offset)])
    for i in range(len(y)):
        offset[i], weight[i] = min(max(y[i] - median, -FARTHEST), FARTHEST), crowd.trust[worker[i]]
        total += weight[i]
    step = crowd.step * math.exp(-abs(median - crowd.zero) * crowd.log_unit) if crowd.log_unit else crowd.step
    # A bound that most of a task's claims break does not hold for it.
    inside = crowd.lower <= median <= crowd.upper
    anchored = anchors.precision > 0 and not np.isnan(anchors.z[j])
    spread = min(spread, FARTHEST)
    task = Task(
        worker,
        offset,
        weight,
        total,
        spread,
        step * step / 12 + _LEAST_NOISE**2,
        median - crowd.lower if inside else np.inf,
        crowd.upper - median if inside else np.inf,
        min(max(anchors.z[j] - median, -FARTHEST), FARTHEST) if anchored else 0.0,
        anchors.precision if anchored else 0.0,
        crowd.freedom,
        crowd.junk_odds,
        constants.junk_width + spread,
        crowd.workers,
        constants,
        crowd.width,
    )
    return task, median


class Judged(NamedTuple):
    at: Solution
    level: Lanes  # The posterior, if the task is at one of the levels.
    odd: float  # The probability that it is at none.
    odd_scale: float
    evidence: float


@inline
def _of_levels(crowd: Crowd, row: int) -> Lanes:
    return lanes.load(crowd.levels, row * len(crowd.width), crowd.width)


@inline
def _judge(task: Task, crowd: Crowd, terms: np.ndarray) -> Judged:
    at = solve(task, _of_levels(crowd, TYPICAL_PRECISION))
    score = evidence(task, at, terms) + _of_levels(crowd, LOG_SHARE)
    best = lanes.highest(score)
    level = lanes.exp(lanes.maximum(score - best, -60.0)) * lanes.minimum(_of_levels(crowd, RANK), 1.0)
    total = lanes.total(level)
    usual, (unusual, odd_scale) = best + math.log(total), odd_evidence(task)
    odd = 0.0
    if task.constants.odd_odds and len(task.offset) > 1 and not task.anchor_precision:
        log_odds = unusual + math.log(task.constants.odd_odds) - usual
        odds = math.exp(min(log_odds, 30.0))
        odd, usual = odds / (1 + odds), usual + max(math.log(1 + odds), log_odds)
    return Judged(at, level * (1 / total), odd, odd_scale, usual)


@inline
def _odd_noise(task: Task) -> float:
    return math.sqrt(task.spread**2 + task.rounding)


@inline
def _noise(task: Task, judged: Judged, crowd: Crowd) -> float:
    precision = _of_levels(crowd, TYPICAL_PRECISION) * judged.at.t * judged.at.t
    return _either(math.sqrt(lanes.total(judged.level / precision)), _odd_noise(task), judged.odd)


@inline
def _either(usual: float, unusual: float, odd: float) -> float:
    """A geometric blend, so that a small chance of a vast noise counts for little."""
    return usual * (unusual / usual) ** odd if odd > 1e-12 else usual


@kernel
def _add_sums(
    claims: Claims, anchors: Anchors, crowd: Crowd, scratch: np.ndarray, terms: np.ndarray, sums: Sums
) -> None:
    size = len(crowd.width)
    for j in range(len(claims.starts) - 1):
        fetch_workers(claims.starts, j + 1, claims.worker, crowd.workers, sums.workers)
        task, median = _task(j, claims, anchors, crowd, scratch)
        if len(task.offset) == 1 and not task.anchor_precision:
            continue  # A lone claim says nothing of its worker.
        if not task.spread and median == crowd.zero:
            continue  # Nor does an empty photo say how they count a full one.
        judged = _judge(task, crowd, terms)
        share, sharpness = judged.level * (1 - judged.odd), judged.at.t * judged.at.t
        lanes.add_to(sums.levels, 0, share)
        lanes.add_to(sums.levels, size, share * sharpness)
        junk = lanes.splat(0.0, crowd.width)
        for i in range(len(task.offset)):
            for row in range(4):
                term = lanes.load(terms, (4 * i + row) * size, crowd.width)
                lanes.add_to(sums.workers, (4 * task.worker[i] + row) * size, share * term)
            junk += task.weight[i] * (1 - lanes.load(terms, (4 * i + COUNT) * size, crowd.width))
        sums.junk[0] += lanes.total(share * junk) / (1 - crowd.constants.junk_weight)
        sums.junk[1] += (1 - judged.odd) * task.total_weight
        if task.spread:  # Where most claims agree, they show no scale.
            _add_scale_sums(task, median, judged, crowd, sums)


@inline
def _add_scale_sums(task: Task, median: float, judged: Judged, crowd: Crowd, sums: Sums) -> None:
    """So that scales can be compared, the density is in the unit that the scale has at its origin."""
    log_slopes = -abs(median - crowd.zero)
    for i in range(len(task.offset) if crowd.log_unit else 0):
        log_slopes += task.weight[i] * abs(median + task.offset[i] - crowd.zero)
    sums.fit[0] += judged.evidence - log_slopes * crowd.log_unit
    sums.fit[1] += task.total_weight - 1
    usual = math.sqrt(lanes.total(judged.level / _of_levels(crowd, TYPICAL_PRECISION)))
    u = min(max(math.log(judged.odd_scale / usual), -_WILD), _WILD)
    for power in range(3):
        sums.noise[power] += u**power


@kernel
def _estimate(
    claims: Claims,
    anchors: Anchors,
    crowd: Crowd,
    scratch: np.ndarray,
    terms: np.ndarray,
    results: Estimates,
) -> None:
    """Equation (11)."""
    typical = _of_levels(crowd, TYPICAL_PRECISION)
    for j in range(len(claims.starts) - 1):
        fetch_workers(claims.starts, j + 1, claims.worker, crowd.workers, crowd.workers)
        task, median = _task(j, claims, anchors, crowd, scratch)
        judged = _judge(task, crowd, terms)
        at, level, odd, _, _ = judged
        variance, least, most = widened(task, at)
        variance += _of_levels(crowd, CENTRE_VARIANCE) / (at.t * at.t)
        mode = lanes.minimum(lanes.maximum(at.z, least), most)
        z = mode
        if crowd.log_unit and task.constants.retransformation:
            log_unit = crowd.log_unit if median >= crowd.zero else -crowd.log_unit
            z += task.constants.retransformation * step_to_mean(task, at, log_unit, typical)
            # No single claim may carry the truth past all the others.
            inner = min(1, len(task.offset) - 1)
            z = lanes.minimum(z, lanes.maximum(mode, task.offset[-1 - inner]))
            z = lanes.maximum(z, lanes.minimum(mode, task.offset[inner]))
        truth = lanes.total(level * z)
        usual = lanes.total(level * (variance + (z - truth) * (z - truth)))
        results.truth[j] = median + truth
        results.mode[j] = median + lanes.total(level * mode)
        results.variance[j] = _either(usual, _odd_noise(task) ** 2 / len(task.offset), odd)
        results.noise[j] = _noise(task, judged, crowd)
        # Claims that agree more closely than any level allows show that no bias was at work.
        tight = len(task.offset) > 1 and task.offset[-1] - task.offset[0] < _LEAST_NOISE
        results.odd[j] = 1.0 if tight else odd
        results.difficulty[j] = lanes.total(level * _of_levels(crowd, RANK))
