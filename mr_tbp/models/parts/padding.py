"""Tables laid out for kernels, which read their last axis as one whole vector."""

import math

import numpy as np

from mr_tbp.native import inline, lanes, machine


def aligned(shape: tuple[int, ...], fill: float | None = None) -> np.ndarray:
    """A table that starts on a cache line, so that no vector lies across two."""
    room = np.empty(math.prod(shape) + 7) if fill != 0 else np.zeros(math.prod(shape) + 7)
    start = -room.ctypes.data % 64 // 8
    table = room[start : start + len(room) - 7].reshape(shape)
    if fill:
        table[...] = fill
    return table


def padded(table: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """With its last axis filled up to a whole vector."""
    *rows, count = table.shape
    wide = aligned((*rows, len(lanes.width_for(count))), fill)
    wide[..., :count] = table
    return wide


def in_lanes(*tables: np.ndarray, padding: tuple[float, ...]) -> np.ndarray:
    """Tables with a last axis of levels, stacked before that axis and padded to whole vectors."""
    *rows, levels = tables[0].shape
    stacked = aligned((*rows, len(tables), len(lanes.width_for(levels))))
    for place, table in enumerate(tables):
        stacked[..., place, :levels] = table
        stacked[..., place, levels:] = padding[place]
    return stacked


@inline
def fetch_workers(
    starts: np.ndarray, j: int, worker: np.ndarray, state: np.ndarray, sums: np.ndarray
) -> None:
    """In a large crowd most workers' rows are not in the cache, so ask early for those of task j, if any."""
    for i in range(starts[j], starts[min(j + 1, len(starts) - 1)] if len(state) > 4096 else 0):
        for table in state, sums:
            size = table.shape[1] * table.shape[2]
            for offset in range(0, size, 8):
                machine.prefetch(table, size * worker[i] + offset)
