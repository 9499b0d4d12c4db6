"""How a worker turns a task's quality θ into a grade, and what a block's grades say of both.

θ is measured in grades from the middle of the scale, and is integrated over a grid. A worker perceives

    spread·θ + bias + logistic noise

and gives the nearest grade, or with chance `guessing` draws one from the crowd's habits. This is a
graded response model (an ordered logit). A worker's four `traits` are the bias, the logs of the spread
and of the noise's scale, and the log odds of guessing.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters
from mr_tbp.core.logits import sigmoid

BIAS, SPREAD, NOISE, GUESSING = range(4)
_PART_CLAIMS = 2**15  # At a time, as each may need a row as long as the grid.
_FAR = 1e4  # The end grades reach this far.


class Part(NamedTuple):
    """Some tasks. Their claims are counted by pair of worker and grade, as those share a likelihood."""

    tasks: slice
    counts: Any  # Sparse: tasks by pairs.
    worker: np.ndarray  # Per pair, rising.
    grade: np.ndarray


def parts(block: Block, grade: np.ndarray, grades: int) -> list[Part]:
    from scipy.sparse import csr_array

    cuts = np.unique(np.searchsorted(block.starts, [*range(0, block.claims, _PART_CLAIMS), block.claims]))
    found = []
    for start, stop in pairwise(cuts.tolist()):
        starts = block.starts[start : stop + 1]
        claims = slice(starts[0], starts[-1])
        keys = block.worker[claims].astype(np.int64) * grades + grade[claims]
        pairs, pair = np.unique(keys, return_inverse=True)
        counts = csr_array((block.weight[claims], pair, starts - starts[0]), (stop - start, len(pairs)))
        found.append(Part(slice(start, stop), counts, *np.divmod(pairs, grades)))
    return found


def grid(grades: int) -> np.ndarray:
    """It reaches past the end grades, where tasks lie that everyone gives those."""
    reach = (grades - 1) / 2 + max(1, (grades - 1) / 4)
    return np.linspace(-reach, reach, int(np.clip(8 * grades + 1, 41, 129)))


def likelihood(parameters: Parameters, part: Part) -> tuple[np.ndarray, np.ndarray]:
    """By pair and θ: the grade's chance, and the gradient of its log by the worker's traits."""
    habits = parameters.shared["habits"]
    bias, spread, noise, guessing = parameters.workers["traits"][part.worker].T[:, :, None]
    scaled, noise, guessing = np.exp(spread) * grid(len(habits)), np.exp(noise), sigmoid(guessing)
    edges = np.concatenate([[-_FAR], np.arange(1, len(habits)) - len(habits) / 2, [_FAR]])
    lower, upper = ((edges[part.grade + side, None] - bias - scaled) / noise for side in (0, 1))
    below, up_to = sigmoid(lower), sigmoid(upper)
    careful = (1 - guessing) * (up_to - below)
    chance = careful + guessing * habits[part.grade, None]

    at_lower, at_upper = ((1 - guessing) * x * (1 - x) / chance for x in (below, up_to))
    by_bias = (at_lower - at_upper) / noise
    by_noise = at_lower * lower - at_upper * upper
    return chance, np.stack([by_bias, by_bias * scaled, by_noise, 1 - careful / chance - guessing], axis=1)


def normalised(log_posterior: np.ndarray) -> np.ndarray:
    posterior = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))
    return posterior / posterior.sum(axis=1, keepdims=True)


def moments(log_posterior: np.ndarray, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of θ. A peak that is too narrow for the grid is found by a parabola."""
    posterior, step = normalised(log_posterior), thetas[1] - thetas[0]
    mean = posterior @ thetas
    variance = np.maximum(posterior @ thetas**2 - mean**2, 0)
    top = log_posterior.argmax(axis=1)
    rows = np.flatnonzero((variance < step**2 / 2) & (top > 0) & (top < len(thetas) - 1))
    left, peak, right = (log_posterior[rows, top[rows] + side] for side in (-1, 0, 1))
    bend = 2 * peak - left - right
    mean[rows], variance[rows] = thetas[top[rows]] + step * (right - left) / (2 * bend), step**2 / bend
    return mean, variance
