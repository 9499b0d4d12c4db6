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

BIAS, SPREAD, NOISE, GUESSING = range(4)
_CHUNK_CLAIMS = 2**15  # At a time, as each may need a row as long as the grid.
_FAR = 1e4  # The end grades reach this far.


class Chunk(NamedTuple):
    """Some tasks. Their claims are counted by pair of worker and grade, as those share a likelihood."""

    tasks: slice
    counts: csr_array  # Tasks by pairs.
    worker: np.ndarray  # Per pair, rising.
    grade: np.ndarray


def chunks(block: Block, grade: np.ndarray, grades: int) -> list[Chunk]:
    cuts = np.unique(np.searchsorted(block.starts, [*range(0, block.claims, _CHUNK_CLAIMS), block.claims]))
    found = []
    for start, stop in pairwise(cuts.tolist()):
        starts = block.starts[start : stop + 1]
        claims = slice(starts[0], starts[-1])
        keys = block.worker[claims].astype(np.int64) * grades + grade[claims]
        pairs, pair = np.unique(keys, return_inverse=True)
        counts = csr_array((block.weight[claims], pair, starts - starts[0]), (stop - start, len(pairs)))
        found.append(Chunk(slice(start, stop), counts, *np.divmod(pairs, grades)))
    return found


def grid(grades: int) -> np.ndarray:
    """The values of θ. They go past the end grades, for the tasks to which everyone gives an end grade."""
    end = (grades - 1) / 2 + max(1, (grades - 1) / 4)
    return np.linspace(-end, end, int(np.clip(8 * grades + 1, 41, 129)))


class Likelihood:
    """The likelihood of a chunk's pairs of worker and grade. The tables are by pair and θ."""

    def __init__(self, parameters: Parameters, chunk: Chunk) -> None:
        habits = parameters.shared["habits"]
        bias, spread, noise, guessing = parameters.workers["traits"][chunk.worker].T[:, :, None]
        self.scaled, self.noise = np.exp(spread) * grid(len(habits)), np.exp(noise)
        self.guessing = sigmoid(guessing)
        edges = np.concatenate([[-_FAR], np.arange(1, len(habits)) - len(habits) / 2, [_FAR]])
        # The grade's two edges, in units of the noise from what the worker perceives on average.
        self.edges = [(edges[chunk.grade + side, None] - bias - self.scaled) / self.noise for side in (0, 1)]
        self.below = [sigmoid(edge) for edge in self.edges]
        self.careful = (1 - self.guessing) * (self.below[1] - self.below[0])
        self.chance = self.careful + self.guessing * habits[chunk.grade, None]

    def derivatives(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per pair, by the traits: the gradient of the expected log likelihood, and its curvature.

        A careful grade has the log chance ln σ(upper) + ln σ(-lower) + ln(1 - exp(lower - upper)).
        The curvature is Gauss-Newton's, which is never negative.
        """
        careful, total = counts * self.careful / self.chance, counts.sum(axis=1)
        gradient, curvature = np.zeros((len(counts), 4)), np.zeros((len(counts), 4, 4))
        for side, (edge, below) in enumerate(zip(self.edges, self.below, strict=True)):
            moves = np.stack(np.broadcast_arrays(1 / self.noise, self.scaled / self.noise, edge), axis=1)
            gradient[:, :3] += np.einsum("pig,pg->pi", moves, careful * (below - side))
            # Beyond the edge the curvature fades while the slope stays, so a bound takes its place.
            beyond = edge < -0.01 if side else edge > 0.01
            bend = np.divide(below - 0.5, edge, out=below * (1 - below), where=beyond)
            curvature[:, :3, :3] += moves * (careful * bend)[:, None] @ moves.mT
        width, careful = np.minimum(self.edges[1][:, 0] - self.edges[0][:, 0], 100), careful.sum(axis=1)
        gradient[:, NOISE] -= careful * width / np.expm1(width)
        curvature[:, NOISE, NOISE] += careful * (width / 2 / np.sinh(width / 2)) ** 2
        guessing = self.guessing[:, 0]
        gradient[:, GUESSING] = total - careful - total * guessing
        curvature[:, GUESSING, GUESSING] = total * guessing * (1 - guessing)
        return gradient, curvature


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
