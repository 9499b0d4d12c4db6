"""The M-step: each worker's bias and noise, and the priors that the crowd as a whole teaches.

In units of its level's typical noise, a bias is the sum of the worker's own, common to all levels,
and one for the level. A noise variance is likewise the level's, times the worker's, times one for
the pair. The spread of each part is learned, so a worker with three claims stays nearly average.
Arrays here have levels first, as NumPy sums slowly over a short last axis.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mr_tbp.core.contract import Tables
from mr_tbp.models.tbp.task import COUNT, ERROR, SQUARE, WEIGHT

START_BIAS_SPREAD = np.array([0.1, 0.05])  # The variances of the two parts.
START_NOISE_SPREAD = np.array([0.3, 0.1])  # Of their logs.
LEAST_PRIOR_CLAIMS = 4.0  # The prior on a noise counts for at least this many claims.
START_JUNK, LEAST_JUNK, MOST_JUNK = 0.05, 0.02, 0.25
TINY = 1e-12
_PRIOR_WORKERS = 20_000  # Enough to learn the priors from.
_UNUSUAL = 3.0  # Standard deviations outside the prior, beyond which a bias gets a wider prior of its own,
_REPEATED = 5.0  # from this many claims on. Fewer could be slips.
_WIDEST_BIASES = 100.0  # In variance, so that two workers far apart still share one truth.
_JUNK_CLAIMS, _NOISE_WORKERS = 20.0, 0.1  # What the start weighs in the junk, and in a level's noise.
_CENTRE_COST = 1.3  # The variance of the robust centre over that of a mean; a median's is 1.57.
_MEDIAN_STEPS, _CAUCHY_STEPS = 6, 2


class Shrunk(NamedTuple):
    bias: np.ndarray
    bias_variance: np.ndarray
    variance: np.ndarray
    squares: np.ndarray
    # Gives each part's estimate, and how much of it the claims decide (0 to 1): bias, then log noise.
    parts: Callable[[], list[tuple[np.ndarray, np.ndarray]]]


def shrink(sums: np.ndarray, precision: np.ndarray, shared: Tables) -> Shrunk:
    """Equations (9) and (10). `sums` is (4, levels, workers), and `precision` is from the round before."""
    count, weight, error, square = (sums[row] for row in (COUNT, WEIGHT, ERROR, SQUARE))
    typical = shared["variance"][:, None]
    (own_spread, pair_spread), unit = shared["bias_spread"], np.sqrt(typical)
    information, pull = weight * precision * typical, error * precision * unit
    left = 1 / (1 + information * pair_spread)  # What the claims leave to the prior.
    known, own_pull = (information * left).sum(0) + TINY, (pull * left).sum(0)
    # A bias that repeated claims put far outside the prior is believed, not explained away as noise.
    excess = (own_pull / known) ** 2 - _UNUSUAL**2 * (1 / known + own_spread)
    own_spread = np.maximum(own_spread, excess * np.clip(count.sum(0) / _REPEATED - 1, 0, 1))
    own_variance = 1 / (1 / own_spread + known)
    own = own_variance * own_pull
    pair = pair_spread * left * (pull - information * own)
    bias, bias_variance = (own + pair) * unit, (pair_spread * left + left**2 * own_variance) * typical

    squares = np.maximum(square - bias * (2 * error - weight * bias), 0) + weight * bias_variance
    own_claims, pair_claims = prior_claims(shared)
    counted = pair_claims / (pair_claims + count)
    evidence = (count * counted).sum(0)
    own_ratio = (own_claims + (squares * counted / typical).sum(0)) / (own_claims + evidence)
    variance = np.maximum((pair_claims * own_ratio * typical + squares) / (pair_claims + count), TINY)

    def parts() -> list[tuple[np.ndarray, np.ndarray]]:
        own_share = 1 / (own_claims + evidence)
        return [
            (own, 1 - own_variance / own_spread),
            (pair, (1 - left) * (1 - information * left * own_variance)),
            (np.log(own_ratio), evidence * own_share),
            (np.log(variance / (own_ratio * typical)), (1 - counted) * (1 - count * counted * own_share)),
        ]

    return Shrunk(bias, bias_variance, variance, squares, parts)


def prior_claims(shared: Tables) -> np.ndarray:
    """How many claims the priors on a worker's noise and on a pair's are worth."""
    return np.maximum(2 / shared["noise_spread"], LEAST_PRIOR_CLAIMS)


def sampled(claims: np.ndarray) -> np.ndarray | slice:
    """The workers to learn the priors from.

    A large crowd is sampled by its claims. Most of its workers have a claim or two, which cannot tell
    bias from noise, and a sample by workers would miss the few who can.
    """
    if len(claims) <= _PRIOR_WORKERS:
        return slice(None)
    ends = claims.cumsum()
    return np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], _PRIOR_WORKERS)))


def learn_priors(
    sums: np.ndarray, precision: np.ndarray, trust: np.ndarray, shared: Tables, freedom: float
) -> tuple[Tables, np.ndarray]:
    """The new shared tables, and the shift that centres each level's biases."""
    shift, anchors = _centre(sums, precision, trust, shared, freedom)
    shrunk = shrink(shifted(sums, shift), precision, shared)
    # MacKay's update, far quicker than EM's. The start counts as one more worker.
    parts, starts = shrunk.parts(), np.concatenate([START_BIAS_SPREAD, START_NOISE_SPREAD])
    decided = np.array([(trust * share).sum() for _, share in parts])
    spreads = (np.array([(trust * part**2).sum() for part, _ in parts]) + starts) / (decided + 1)
    weights = trust * sums[COUNT] / (prior_claims(shared)[1] + sums[COUNT]) / shrunk.variance
    squares = (weights * shrunk.squares / (sums[COUNT] + TINY)).sum(1) + _NOISE_WORKERS
    variance = np.maximum(squares / (weights.sum(1) + _NOISE_WORKERS / shared["variance"]), TINY)
    learned = {
        "variance": variance,
        "bias_spread": np.minimum(spreads[:2], _WIDEST_BIASES),
        "noise_spread": spreads[2:],
        # The centre of a few workers' biases is not quite zero, and every truth shares that error.
        "centre_variance": _CENTRE_COST * variance * spreads[:2].sum() / anchors,
        "freedom": np.array(decided.sum()),
    }
    return learned, shift


def junk_share(junk: float, claims: float) -> np.ndarray:
    """The share of the trusted claims that were not believed. Never nil: the next typo may be the first."""
    return np.clip((junk + _JUNK_CLAIMS * START_JUNK) / (claims + _JUNK_CLAIMS), LEAST_JUNK, MOST_JUNK)


def shifted(sums: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The sums as if every truth of level k were `shift[k]` higher."""
    shift, moved = shift[:, None], sums.copy()
    moved[ERROR] -= shift * sums[WEIGHT]
    moved[SQUARE] -= shift * (sums[ERROR] + moved[ERROR])
    return moved


def _centre(
    sums: np.ndarray, precision: np.ndarray, trust: np.ndarray, shared: Tables, freedom: float
) -> tuple[np.ndarray, np.ndarray]:
    """The middle worker's bias per level, and how many workers in effect decide it.

    Claims cannot tell a shift of all biases from a shift of the truths, so the middle worker is
    taken to be unbiased. Noisy workers count less, but precise ones no more than the
    average, or one sharp and biased worker would set the zero for all.
    """
    typical, weight = shared["variance"][:, None], sums[WEIGHT] + TINY
    raw, spread = sums[ERROR] / weight, shared["bias_spread"].sum() * typical
    error = 1 / (weight * precision)
    weights = trust * spread / (spread + error) + TINY

    def average(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.einsum("ki,ki->k", weights, values)[:, None] / weights.sum(1, keepdims=True)

    weights *= np.minimum(precision / np.exp(average(np.log(precision), weights)), 1)
    # First a median, by Weiszfeld's steps. Then Cauchy's weights, on a geometric mean that unusual
    # biases hardly raise: that leaves a median where most agree, and nears a mean where all differ.
    shift = np.zeros((len(raw), 1))
    for _ in range(_MEDIAN_STEPS):
        shift = average(raw, weights / np.sqrt((raw - shift) ** 2 + error))
    for _ in range(_CAUCHY_STEPS):
        square = (raw - shift) ** 2 + error
        shift = average(raw, weights / (square + freedom * np.exp(average(np.log(square), weights))))
    # With no claims to go by, nothing moves.
    return shift[:, 0] * weights.sum(1) / (weights.sum(1) + 1e-3), weights.sum(1) ** 2 / (weights**2).sum(1)
