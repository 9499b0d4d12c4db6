"""Each task's claims are sorted by value, then worker, and a worker's repeats are merged."""

import numpy as np

from mr_tbp.native import inline, kernel, lanes

_RANKED = 256  # Up to this many claims, comparing all pairs beats branches that cannot be foreseen.
_TILE = 1024  # Claims that are ranked together, in the nearest cache.
_WIDTH = 8


def sort_and_merge(
    starts: np.ndarray, worker: np.ndarray, value: np.ndarray, workers: int, numeric: bool, merge: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A block's worker, value and weight. It works in place, on `starts` too. Labels come as float64."""
    value += 0.0  # No negative zero.
    _sort(starts, worker, value, *np.empty((3, _TILE + _WIDTH)), lanes.width_for(_WIDTH))
    weight = np.empty(0) if numeric else np.ones(len(value))
    if not merge:
        return worker, value, weight
    kept = int(_merge_all(starts, worker, value, weight, np.zeros(workers, np.int32), np.empty((workers, 3))))
    return worker[:kept], value[:kept] if numeric else value[:kept].astype(np.int32), weight[:kept]


@kernel
def _sort(
    starts: np.ndarray,
    worker: np.ndarray,
    value: np.ndarray,
    values: np.ndarray,
    ties: np.ndarray,
    places: np.ndarray,
    width: lanes.Width,
) -> None:
    task = 0
    while task < len(starts) - 1:
        start, end = starts[task], task
        while end < len(starts) - 1 and starts[end + 1] <= min(starts[end] + _RANKED, start + _TILE):
            end += 1
        if end == task:
            end += 1
            _shell_sort(worker, value, start, starts[end])
        else:
            stop = starts[end]
            _rank_sort(
                starts[task : end + 1], worker[start:stop], value[start:stop], values, ties, places, width
            )
        task = end


@inline
def _rank_sort(
    starts: np.ndarray,
    worker: np.ndarray,
    value: np.ndarray,
    values: np.ndarray,
    ties: np.ndarray,
    places: np.ndarray,
    width: lanes.Width,
) -> None:
    """A claim's place is the number of its task's claims that go before it."""
    for i in range(len(value)):
        values[i], ties[i] = value[i], worker[i] * _TILE + i
    for task in range(len(starts) - 1):
        start, stop = starts[task] - starts[0], starts[task + 1] - starts[0]
        for first in range(start, stop, len(width)):
            x, tie = lanes.load(values, first, width), lanes.load(ties, first, width)
            place = lanes.splat(start, width)
            for i in range(np.uint64(start), np.uint64(stop)):
                after = lanes.below(values[i], x) + lanes.below(ties[i], tie)
                place += lanes.below(lanes.below(x, values[i]), after)
            lanes.store(places, first, place)
    for i in range(len(value)):
        to = np.uint64(np.int64(places[i]))
        value[to], worker[to] = values[i], np.int64(ties[i]) // _TILE


@inline
def _shell_sort(worker: np.ndarray, value: np.ndarray, start: int, stop: int) -> None:
    """For tasks with too many claims to rank."""
    gap = 1
    while gap * 12 < stop - start:
        gap = gap * 9 // 4 + 2
    while gap:
        for i in range(start + gap, stop):
            x, who, place = value[i], worker[i], i
            while place - gap >= start:
                before = np.uint64(place - gap)
                if value[before] < x or (value[before] == x and worker[before] <= who):
                    break
                value[np.uint64(place)], worker[np.uint64(place)] = value[before], worker[before]
                place -= gap
            value[np.uint64(place)], worker[np.uint64(place)] = x, who
        gap = (gap - 1) * 4 // 9


@inline
def _merge(
    worker: np.ndarray,
    value: np.ndarray,
    weight: np.ndarray,
    start: int,
    stop: int,
    kept: int,
    tally: np.ndarray,
) -> int:
    """Move a task's claims to `kept`, with each worker's repeats merged. Gives where they end."""
    first = kept
    # Per worker: claims on this task, how many of them are passed, and the lower middle one.
    for i in range(start, stop):
        tally[worker[i], 0] = tally[worker[i], 1] = 0
    for i in range(start, stop):
        tally[worker[i], 0] += 1
    for i in range(start, stop):
        who, x = worker[i], value[i]
        count = tally[who, 0]
        if len(weight):
            if kept > first and worker[kept - 1] == who and value[kept - 1] == x:
                weight[kept - 1] += 1 / count
                continue
            weight[kept] = 1 / count
        elif count > 1:
            tally[who, 1] += 1
            if tally[who, 1] == (count + 1) // 2:
                tally[who, 2] = x
            if tally[who, 1] != count // 2 + 1:
                continue
            x = x / 2 + tally[who, 2] / 2
        worker[kept], value[kept] = who, x
        kept += 1
    if not len(weight) and kept - first < stop - start:
        _shell_sort(worker, value, first, kept)
    return kept


@kernel
def _merge_all(
    starts: np.ndarray,
    worker: np.ndarray,
    value: np.ndarray,
    weight: np.ndarray,
    last_task: np.ndarray,
    tally: np.ndarray,
) -> int:
    kept = 0
    for task in range(len(starts) - 1):
        start, stop, repeats = starts[task], starts[task + 1], False
        starts[task] = kept
        for i in range(np.uint64(start), np.uint64(stop)):
            repeats |= last_task[np.uint32(worker[i])] == task + 1
            last_task[np.uint32(worker[i])] = task + 1
        kept = _merge(worker, value, weight, start, stop, kept, tally) if repeats or kept < start else stop
    starts[-1] = kept
    return kept
