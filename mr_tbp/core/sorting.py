"""Each task's claims are sorted by value, then worker, and a worker's repeats become one voice."""

import numpy as np

from mr_tbp.native import inline, kernel, lanes

_RANKED = 256  # Up to this many claims, comparing all pairs beats branches that cannot be foreseen.
_VALUES, _WORKERS, _RANKS = range(3)


def sort_and_merge(
    starts: np.ndarray, worker: np.ndarray, value: np.ndarray, workers: int, numeric: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A block's worker, value and weight. It works in place, on `starts` too. Labels come as float64."""
    weight = np.empty(0 if numeric else len(value))
    scratch = np.zeros((3, _RANKED)), np.zeros(workers, np.int32), np.empty((workers, 3))
    kept = int(_sort_and_merge(starts, worker, value, weight, *scratch, lanes.width_for(8)))
    return worker[:kept], value[:kept] if numeric else value[:kept].astype(np.int32), weight[:kept]


@inline
def _rank_sort(worker: np.ndarray, value: np.ndarray, table: np.ndarray, width: lanes.Width) -> None:
    """A claim's place is the number of claims before it."""
    for i in range(len(value)):
        table[_VALUES, i], table[_WORKERS, i] = value[i], worker[i] * _RANKED + i
    for first in range(0, len(value), len(width)):
        values = lanes.load(table, _VALUES * _RANKED + first, width)
        workers, ranks = lanes.load(table, _WORKERS * _RANKED + first, width), lanes.splat(0.0, width)
        for i in range(len(value)):
            x, who = table[_VALUES, i], table[_WORKERS, i]
            ranks += lanes.below(lanes.below(values, x), lanes.below(x, values) + lanes.below(who, workers))
        lanes.store(table, _RANKS * _RANKED + first, ranks)
    for i in range(len(value)):
        place = np.uint32(np.int32(table[_RANKS, i]))
        value[place], worker[place] = table[_VALUES, i], np.int64(table[_WORKERS, i]) // _RANKED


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
    """Move a task's claims to `kept`, with one voice per worker. Gives where they end."""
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
        worker[kept], value[kept] = who, x + 0.0
        kept += 1
    if not len(weight):
        _shell_sort(worker, value, first, kept)
    return kept


@kernel
def _sort_and_merge(
    starts: np.ndarray,
    worker: np.ndarray,
    value: np.ndarray,
    weight: np.ndarray,
    table: np.ndarray,
    last_task: np.ndarray,
    tally: np.ndarray,
    width: lanes.Width,
) -> int:
    kept = 0
    for task in range(len(starts) - 1):
        start, stop, repeats = starts[task], starts[task + 1], False
        if stop - start > _RANKED:
            _shell_sort(worker, value, start, stop)
        else:
            _rank_sort(worker[start:stop], value[start:stop], table, width)
        starts[task] = kept
        for i in range(np.uint64(start), np.uint64(stop)):
            repeats |= last_task[np.uint32(worker[i])] == task + 1
            last_task[np.uint32(worker[i])] = task + 1
        if repeats:
            kept = _merge(worker, value, weight, start, stop, kept, tally)
            continue
        for i in range(np.uint64(start), np.uint64(stop)):
            place, kept = np.uint64(kept), kept + 1
            worker[place], value[place] = worker[i], value[i] + 0.0
            if len(weight):
                weight[place] = 1
    starts[-1] = kept
    return kept
