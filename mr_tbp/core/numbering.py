"""Array steps that NumPy lacks, or takes too long over."""

from typing import Any

import numpy as np

from mr_tbp.native import inline, kernel, machine

_CACHED_ROWS = 8192  # A copy of so many rows stays in the cache.


def places_in(order: np.ndarray) -> np.ndarray:
    """The inverse of a permutation."""
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Where runs of these sizes start when laid end to end, and where the last ends."""
    return np.concatenate([[0], sizes.cumsum(dtype=np.int64)])


def spans(first: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The ranges that begin at `first`, laid end to end."""
    starts = starts_of(sizes)
    return np.repeat(first - starts[:-1], sizes) + np.arange(starts[-1])


def grown(table: np.ndarray, rows: int) -> np.ndarray:
    """The table, or a copy padded with zeros, with room for this many rows."""
    if rows <= len(table):
        return table
    larger = np.zeros((max(rows, 2 * len(table)), *table.shape[1:]), table.dtype)
    larger[: len(table)] = table
    return larger


def renumber(numbers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with the inverse, and without its sort where the int32 numbers are dense."""
    if count > 16 * len(numbers):
        used, place = np.unique(numbers, return_inverse=True)
        return used.astype(np.int64), place.astype(np.int32)
    used, place = np.empty(min(count, len(numbers)) + 1, np.int64), np.empty_like(numbers)
    return used[: int(_renumber(numbers, np.zeros(count, np.int32), used, place))], place


@kernel
def _renumber(numbers: np.ndarray, table: np.ndarray, used: np.ndarray, place: np.ndarray) -> int:
    for i in range(len(numbers)):
        table[np.uint32(numbers[i])] = 1
    count = 0
    for number in range(len(table)):
        used[count] = number
        table[number], count = count, count + table[number]
    for i in range(len(numbers)):
        place[i] = table[np.uint32(numbers[i])]
    return count


def run_sums(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """As `np.add.reduceat`, which spends far longer on each short run."""
    if values.ndim > 1 or values.dtype != np.float64:
        return np.add.reduceat(values, starts[:-1])
    first, sums = np.zeros(len(values) + 1, np.uint8), np.empty(len(starts))
    _run_sums(np.ascontiguousarray(values), starts, first, sums)
    return sums[1:]


@kernel
def _run_sums(values: np.ndarray, starts: np.ndarray, first: np.ndarray, sums: np.ndarray) -> None:
    # One flat loop, as a loop per run would mispredict at nearly every end.
    for start in starts:
        first[np.uint64(start)] = 1
    run, total = np.uint64(0), 0.0
    for i in range(len(values)):
        run += np.uint64(first[i])
        sums[run] = total = values[i] if first[i] else total + values[i]


def add_rows(sums: np.ndarray, rows: np.ndarray, table: np.ndarray) -> None:
    """`sums[rows] += table`, without its two copies."""
    for start in range(0, len(rows) if table.size else 0, _CACHED_ROWS):
        part = np.ascontiguousarray(table[start : start + _CACHED_ROWS], np.float64)
        _add_rows(
            sums.reshape(len(sums), -1), rows[start : start + _CACHED_ROWS], part.reshape(len(part), -1)
        )


@inline
def _fetch_row(table: np.ndarray, rows: np.ndarray, i: int) -> None:
    """In a large crowd every row comes from memory, so ask for one well ahead."""
    start = rows[min(i + 32, len(rows) - 1)] * table.shape[1]
    machine.prefetch(table, start)
    machine.prefetch(table, start + table.shape[1] - 1)


@kernel
def _add_rows(sums: np.ndarray, rows: np.ndarray, table: np.ndarray) -> None:
    for i in range(len(rows)):
        _fetch_row(sums, rows, i)
        for column in range(table.shape[1]):
            sums[np.uint64(rows[i]), column] += table[i, column]


@inline
def sorted_middles(values: np.ndarray, start: Any, stop: Any) -> tuple[Any, Any]:
    """The two middle ones of `values[start:stop]`. From Python, the ends may be arrays."""
    return values[(start + stop - 1) // 2], values[(start + stop) // 2]


@inline
def sorted_median(values: np.ndarray, start: Any, stop: Any) -> Any:
    low, high = sorted_middles(values, start, stop)
    return low / 2 + high / 2
