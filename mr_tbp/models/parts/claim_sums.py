"""Sums from workers to the answers that they gave, and back. Each claim counts by its weight."""

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.models.parts.candidates import TIE, Candidates
from mr_tbp.native import kernel

WHOLE = np.empty(0)  # As `weight`: every claim counts in full.


def to_candidates(block: Block, per_worker: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    candidates = Candidates.of(block)
    return _sums(block, per_worker, block.worker, candidates.by_claim, len(candidates), weight)


def to_tasks(block: Block, per_worker: np.ndarray) -> np.ndarray:
    return _sums(block, per_worker, block.worker, block.task, len(block))


def from_candidates(block: Block, per_candidate: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    return _sums(
        block, per_candidate, Candidates.of(block).by_claim, block.worker, len(block.workers), weight
    )


def from_tasks(block: Block, per_task: np.ndarray) -> np.ndarray:
    return _sums(block, per_task, block.task, block.worker, len(block.workers))


def winners(block: Block, votes: np.ndarray) -> np.ndarray:
    """Per candidate, 1 if it wins its task. Tied ones share the win, so that spelling favours no worker."""
    candidates = Candidates.of(block)
    top = candidates.from_tasks(np.maximum.reduceat(votes, candidates.starts[:-1]))
    return candidates.shares(1.0 * (votes >= top * (1 - TIE)))


def _sums(
    block: Block,
    values: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    count: int,
    weight: np.ndarray | None = None,
) -> np.ndarray:
    """Each claim carries the value at its `source` to the sum at its `target`."""
    sums = np.zeros(count)
    _carry(values, source, target, block.weight if weight is None else weight, sums)
    return sums


@kernel
def _carry(
    values: np.ndarray, source: np.ndarray, target: np.ndarray, weight: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(source)):
        sums[np.uint32(target[i])] += values[np.uint32(source[i])] * (weight[i] if len(weight) else 1.0)
