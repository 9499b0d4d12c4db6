"""One task's truth at each level of difficulty, given the workers: (2) to (8) of docs/tbp-equations.md.

These functions run inside kernels. A `Lanes` value is a short vector with one number for each level.
Claims and truths are measured from the task's median, and so keep their digits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mr_tbp.models.tbp.constants import Constants
from mr_tbp.native import inline, lanes
from mr_tbp.native.lanes import Lanes

STEPS = 2  # Of reweighting. From the median, a third changes nothing that can be measured.
STUDENT_PEAK = 0.38  # The density of Student's t at 0, with 5 degrees of freedom.
_MEDIAN_CLAIMS = 0.001  # The median counts as this much of a claim, so that z has a place if all are junk.
_SURE = 2.0  # Standard deviations, beyond which a bias is not in doubt.
_FENCE = 20.0  # On the log scale, a claim this many times the noise above the truth is wild.
FARTHEST = 1e20  # Distances are capped, so that their eighth power is finite.

BIAS, ROOT_PRECISION, NOISE, BIAS_VARIANCE = range(4)  # The rows of a worker's table: h, √λ, 1 / √λ, var h.
COUNT, WEIGHT, ERROR, SQUARE = range(4)  # The rows of a worker's sums.


class Task(NamedTuple):
    worker: np.ndarray
    offset: np.ndarray  # Each claim less the median, sorted.
    weight: np.ndarray  # How much each claim counts.
    total_weight: float
    spread: float  # A standard deviation, from the nearer half of the claims.
    rounding: float  # The least variance of a claim.
    below: float  # The room between the median and each bound that cuts the noise off.
    above: float
    anchor: float  # Where gold puts z,
    anchor_precision: float  # and how surely. 0 without gold.
    freedom: float  # Of the errors.
    junk_odds: float
    junk_width: float
    workers: np.ndarray  # By worker, row and level.
    constants: Constants
    width: lanes.Width


class Solution(NamedTuple):
    z: Lanes
    variance: Lanes
    t: Lanes
    t_variance: Lanes


class Claim(NamedTuple):
    distance: Lanes  # From z.
    bias: Lanes
    root_precision: Lanes
    residual: Lanes  # 1 + E[e²] / ν
    genuine: Lanes  # The probability that it is not junk.
    weight: Lanes  # That, times Student's weight.


class CutOff(NamedTuple):
    """What the claims that a bound cut off would have added."""

    error: Lanes
    square: Lanes
    log_density: Lanes


@inline
def of_worker(task: Task, i: int, row: int) -> Lanes:
    return lanes.load(task.workers, (4 * task.worker[i] + row) * len(task.width), task.width)


@inline
def claim_at(task: Task, i: int, at: Solution, junk: bool = True) -> Claim:
    """Equation (3)."""
    distance, bias, root = task.offset[i] - at.z, of_worker(task, i, BIAS), of_worker(task, i, ROOT_PRECISION)
    error = at.t * distance - bias
    square = error * error + at.t * at.t * (at.variance + task.rounding)
    residual = lanes.minimum(1 + root * root * (1 / task.freedom) * square, 1e60)
    if not (junk and task.junk_odds):
        return Claim(distance, bias, root, residual, 0 * root + 1, (1 + 1 / task.freedom) / residual)
    # With 5 degrees of freedom, the density falls as the cube of the residual.
    odds = root * at.t * (_junk_rarity(task, task.offset[i]) * (STUDENT_PEAK / task.junk_odds))
    share = odds / (residual * (odds + residual * residual * residual))
    return Claim(distance, bias, root, residual, share * residual, share * (1 + 1 / task.freedom))


@inline
def _junk_rarity(task: Task, offset: Any) -> Any:
    """One over the density of junk. Far off, a slip is as likely to be of one order of size as another."""
    return 2 * task.constants.junk_span * (task.junk_width + abs(offset))


@inline
def _beyond(inside: Lanes) -> CutOff:
    """For a claim centred `inside` noise units within a bound: f/F, that times `inside`, and -ln F.

    f and F are Student's. A smooth step of height 1.27 from 2.2 to -1.7 stands for f/F, and its
    integral for -ln F. It fades far outside, as f/F does, or a worker who always claims the bound
    would get an endless bias.
    """
    far = (2.2 - inside) * (1 / 3.9)
    rising = lanes.minimum(lanes.maximum(far, 0.0), 1.0)
    fading = lanes.minimum(lanes.maximum(far - 1, 0.0), 2.0)
    hazard = 1.27 * (rising * rising * (3 - 2 * rising) - 0.5 * fading)
    area = rising * rising * rising * (1 - 0.5 * rising) + fading * (1 - 0.25 * fading)
    return CutOff(hazard, hazard * lanes.maximum(inside, -3.0), 1.27 * 3.9 * area)


@inline
def _cut_off(task: Task, at: Solution, claim: Claim) -> CutOff:
    error = square = log_density = lanes.splat(0.0, task.width)
    if task.below < np.inf:
        low = _beyond((at.t * (at.z + task.below) + claim.bias) * claim.root_precision)
        error, square, log_density = error - low.error, low.square, low.log_density
    if task.above < np.inf:
        high = _beyond((at.t * (task.above - at.z) - claim.bias) * claim.root_precision)
        error, square, log_density = error + high.error, square + high.square, log_density + high.log_density
    return CutOff(error, square, log_density)


@inline
def solve(task: Task, typical_precision: Lanes) -> Solution:
    """Equations (4) and (5): reweighted least squares from the median, so no state is kept between rounds."""
    count, zero, evenness = len(task.offset), lanes.splat(0.0, task.width), task.constants.evenness
    t = lanes.sqrt((evenness + count - 1) / (evenness + (count - 1) * task.spread**2 * typical_precision))
    at = Solution(zero, 1 / (typical_precision * t * t * count), t, zero)
    for step in range(STEPS):
        # Weighted sums of 1, r, r², h and h r, where r is a claim's distance from z.
        s_1 = s_r = s_rr = s_h = s_hr = pushed = counted = zero
        for i in range(count):
            # Large biases can put every claim far from the start, so none is junk at first.
            claim = claim_at(task, i, at, step > 0)
            weight = task.weight[i] * claim.weight * claim.root_precision * claim.root_precision
            s_1 += weight
            s_r += weight * claim.distance
            s_rr += weight * claim.distance * claim.distance
            s_h += weight * claim.bias
            s_hr += weight * claim.bias * claim.distance
            cut, genuine = _cut_off(task, at, claim), task.weight[i] * claim.genuine
            pushed += genuine * claim.root_precision * cut.error
            counted += genuine * (1 - cut.square)
        # Gold pulls as one more claim would, so a mistyped one hardly does.
        gap, pull = task.anchor - at.z, _MEDIAN_CLAIMS * typical_precision * at.t * at.t
        if task.anchor_precision:
            pull = (task.freedom + 1) / (task.freedom / task.anchor_precision + gap * gap)
        variance = 1 / (s_1 * at.t * at.t + pull)
        move = (at.t * (at.t * s_r - s_h + pushed) + pull * gap) * variance
        move = lanes.minimum(lanes.maximum(at.z + move, -task.below), task.above) - at.z
        square = lanes.maximum(s_rr - move * (2 * s_r - move * s_1), 0.0)
        square += s_1 * (variance + task.rounding) + evenness
        cross, freedom = s_hr - move * s_h, evenness + lanes.maximum(counted, 0.0)
        t = (cross + lanes.sqrt(cross * cross + 4 * square * freedom)) / (2 * square)
        at = Solution(at.z + move, variance, lanes.maximum(t, 1e-60), t * t / (square * t * t + freedom))
    return at


@inline
def evidence(task: Task, at: Solution, terms: np.ndarray) -> Lanes:
    """Equation (6): the log density of the claims at each level.

    `terms` takes what each claim would add to its worker's sums, by equation (8).
    """
    size, evenness, power = len(task.width), task.constants.evenness, (task.freedom + 1) / 2
    fit = lanes.splat(task.total_weight * math.log(STUDENT_PEAK / (1 + task.junk_odds)), task.width)
    for i in range(len(task.offset)):
        claim = claim_at(task, i, at)
        cut, residual = _cut_off(task, at, claim), claim.residual
        if task.junk_odds:
            density = lanes.log(claim.root_precision / (residual * residual * residual * claim.genuine))
        else:
            density = lanes.log(claim.root_precision) - power * lanes.log(residual)
        fit += task.weight[i] * (density + claim.genuine * cut.log_density)

        error, noise = at.t * claim.distance, of_worker(task, i, NOISE)
        count = task.constants.junk_weight + (1 - task.constants.junk_weight) * claim.genuine
        weight = count * (1 + 1 / task.freedom) / residual
        # Without its own variance, t would soak up the noise of a worker with a large bias.
        unsure = at.t * at.t * (at.variance + task.rounding) + at.t_variance * claim.distance * claim.distance
        unseen = count * noise * (noise * cut.square + 2 * claim.bias * cut.error)
        lanes.store(terms, (4 * i + COUNT) * size, count)
        lanes.store(terms, (4 * i + WEIGHT) * size, weight)
        lanes.store(terms, (4 * i + ERROR) * size, weight * error + count * noise * cut.error)
        lanes.store(terms, (4 * i + SQUARE) * size, weight * (error * error + unsure) + unseen)
    fit += (task.total_weight + evenness) * lanes.log(at.t) - evenness / 2 * (at.t * at.t - 1)
    if task.anchor_precision:
        gap = task.anchor - at.z
        fit -= power * lanes.log(1 + (gap * gap + at.variance) * (task.anchor_precision / task.freedom))
    # Integrating over z and t leaves the widths of their posteriors.
    return fit + 0.5 * lanes.log(at.variance * (2 * math.pi * evenness / (evenness + task.total_weight)))


@inline
def odd_evidence(task: Task) -> tuple[float, float]:
    """Equation (7): the log density and the scale, if the claims lie about their median in their own way."""
    freedom, distance = max(task.total_weight - 1, 0.0), 0.0
    for i in range(len(task.offset)):
        distance += task.weight[i] * abs(task.offset[i])
    scale = distance / max(freedom, 1.0) + math.sqrt(task.rounding)
    return -freedom * (math.log(2 * scale) + 1), scale


@inline
def widened(task: Task, at: Solution) -> tuple[Lanes, Lanes, Lanes]:
    """The variance of z with that of the biases in it, and the least and the most that z may be.

    A truth leaves the range of its claims only as far as biases that are beyond doubt carry it.
    """
    blur = lanes.splat(0.0, task.width)
    least, most = blur + task.offset[0], blur + task.offset[-1]
    for i in range(len(task.offset)):
        claim, bias_variance = claim_at(task, i, at), of_worker(task, i, BIAS_VARIANCE)
        share = (
            task.weight[i] * claim.weight * claim.root_precision * claim.root_precision * at.t * at.variance
        )
        blur += share * share * bias_variance
        margin = _SURE * lanes.sqrt(bias_variance)
        least = lanes.minimum(least, task.offset[i] - (claim.bias - margin) / at.t)
        most = lanes.maximum(most, task.offset[i] - (claim.bias + margin) / at.t)
    # The variational variance leaves out that of the claims' weights.
    return at.variance * ((task.freedom + 3) / (task.freedom + 1)) + blur, least, most


@inline
def step_to_mean(task: Task, at: Solution, log_unit: float, typical_precision: Lanes) -> Lanes:
    """On the log scale: the step from z to the mean of the corrected claims, wild ones aside.

    `log_unit` is a unit in natural logs, and negative for a negative truth.
    """
    noise = abs(log_unit) / (at.t * lanes.sqrt(typical_precision))
    fence = _FENCE * lanes.minimum(noise, 1.0)
    weights = ratios = lanes.splat(1e-100, task.width)
    for i in range(len(task.offset)):
        claim = claim_at(task, i, at)
        error = (claim.distance - claim.bias / at.t) * log_unit
        ratio = lanes.exp(lanes.minimum(lanes.maximum(error, -100.0), 100.0))
        wildness = lanes.maximum(ratio - 1, 0.0 - error) / fence
        wildness = lanes.minimum(wildness * wildness, 1e100)
        weight = task.weight[i] * claim.genuine * claim.root_precision * claim.root_precision
        weight /= 1 + wildness * wildness
        weights, ratios = weights + weight, ratios + weight * ratio
    return lanes.log(ratios / weights) * (1 / log_unit)
