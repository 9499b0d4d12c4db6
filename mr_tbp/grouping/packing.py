"""Rows as one flat array of 64-bit words, which can be cut, spilled and joined by plain copying.

Neighbouring rows of one task make a run. A run is a word with its first row's number and the task's
length, then the task, then its claims. A claim is a word with its worker's number, its label's length
and whether it ends the run, then the label. Text is padded to whole words, and a number is one word.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from mr_tbp.core.texts import Texts, distinct_rows, length_of, view_words, word_of
from mr_tbp.errors import InputError
from mr_tbp.grouping.encoder import NameEncoder
from mr_tbp.native import inline, kernel

_ROW_BITS = 40
_BLANK = 2**24 - 1  # In place of a label's length.
_LAST = 2**56


def pack(
    batch: pl.DataFrame, workers: NameEncoder, first_row: int = 0, bits: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A reader's batch in 2^bits buckets, by the top bits of the tasks' keys: the words and the edges.

    Rows are numbered from `first_row`, unless the batch has its own column `row`.
    """
    task, label = batch["task"].rechunk(), batch["label"]
    heads = np.append(0, np.flatnonzero((task[1:] != task[:-1]).to_numpy()) + 1)[: len(batch)]
    tasks = Texts.of(task.gather(heads) if len(heads) < len(task) else task)
    rows = np.minimum.reduceat(batch["row"].to_numpy(), heads) if "row" in batch else first_row + heads
    numbers, labels = np.empty(0), Texts.of(pl.Series(dtype=pl.String))
    if label.dtype == pl.Float64:
        numbers = label.to_numpy()
    elif label.dtype == pl.String:
        labels = Texts.of(label)
    else:
        codes, first = distinct_rows(label)
        labels = Texts.of(label.fill_null(0).gather(first))[codes]
    if label.has_nulls():
        worker, answered = np.full(len(batch), -1, np.int32), label.is_not_null()
        worker[answered.to_numpy()] = workers.number(batch["worker"].filter(answered))
    else:
        worker = workers.number(batch["worker"])
    if max(tasks.lengths.max(initial=0), labels.lengths.max(initial=0)) >= _BLANK:
        raise InputError(f"an id or a label is longer than the limit of {_BLANK - 1:,} bytes")
    if len(rows) and not 0 <= rows.min() <= rows.max() < 2**_ROW_BITS:
        raise InputError(f"there are more rows than the limit of {2**_ROW_BITS:,}")

    runs = np.append(heads, len(batch)), (tasks.keys() >> 1 >> (63 - bits)).view(np.int64), tasks.views
    ends = np.zeros(1 << bits, np.int64)
    _measure(*runs, worker, labels.views, ends)
    words, ends = np.empty(ends.sum(), np.uint64), ends.cumsum() - ends
    claims = worker, numbers.view(np.uint64), labels.views, labels.buffers
    _scatter(*runs, tasks.buffers, rows.astype(np.int64, copy=False), *claims, ends, words)
    return words, np.append(0, ends)


@inline
def _words(length: int) -> int:
    return (length + 7) >> 3


@kernel
def _measure(
    heads: np.ndarray,
    bucket: np.ndarray,
    tasks: np.ndarray,
    worker: np.ndarray,
    labels: np.ndarray,
    sizes: np.ndarray,
) -> None:
    for run in range(len(bucket)):
        size = 1 + _words(length_of(tasks, run))
        for row in range(np.uint64(heads[run]), np.uint64(heads[run + 1])):
            size += 1 + (worker[row] >= 0) * (_words(length_of(labels, row)) if len(labels) else 1)
        sizes[bucket[run]] += size


@inline
def _copy(views: np.ndarray, buffers: np.ndarray, row: int, words: np.ndarray, place: int) -> int:
    length = length_of(views, row)
    if length > 8:
        for start in range(0, length, 8):
            words[np.uint64(place + (start >> 3))] = word_of(views, buffers, row, start)
    elif length:
        words[np.uint64(place)] = word_of(views, buffers, row, 0)
    return place + _words(length)


@kernel
def _scatter(
    heads: np.ndarray,
    bucket: np.ndarray,
    tasks: np.ndarray,
    task_buffers: np.ndarray,
    rows: np.ndarray,
    worker: np.ndarray,
    numbers: np.ndarray,
    labels: np.ndarray,
    label_buffers: np.ndarray,
    ends: np.ndarray,
    words: np.ndarray,
) -> None:
    for run in range(len(bucket)):
        place = last = ends[bucket[run]]
        words[place] = rows[run] | length_of(tasks, run) << _ROW_BITS
        place = _copy(tasks, task_buffers, run, words, place + 1)
        for row in range(np.uint64(heads[run]), np.uint64(heads[run + 1])):
            last, length = place, _BLANK
            if worker[row] < 0:
                place += 1
            elif len(numbers):
                words[np.uint64(place + 1)], length, place = numbers[row], 8, place + 2
            else:
                length, place = length_of(labels, row), _copy(labels, label_buffers, row, words, place + 1)
            words[np.uint64(last)] = np.int64(max(worker[row], 0)) | length << 32
        words[last] |= np.uint64(_LAST)
        ends[bucket[run]] = place


class Runs(NamedTuple):
    """Run r has the claims `starts[r]:starts[r + 1]`. Blank ones are left out."""

    tasks: Texts
    rows: np.ndarray
    starts: np.ndarray
    worker: np.ndarray  # As the register numbered them.
    numbers: np.ndarray
    labels: Texts  # Either these or the numbers are empty.


def unpack(words: np.ndarray, numeric: bool) -> Runs:
    # Room for the most that there could be. Pages that are not used cost nothing.
    runs, claims = len(words) // 2, len(words)
    tasks, rows, starts = (
        np.empty((runs, 2), np.uint64),
        np.empty(runs, np.int64),
        np.empty(runs + 1, np.int64),
    )
    worker, numbers = np.empty(claims, np.int32), np.empty(claims * numeric, np.uint64)
    labels = np.empty((claims * (not numeric), 2), np.uint64)
    runs = int(_unpack(words, tasks, rows, starts, worker, numbers, labels))
    claims = starts[runs]
    return Runs(
        Texts.within(words, tasks[:runs]),
        rows[:runs],
        starts[: runs + 1],
        worker[:claims],
        numbers[:claims].view(np.float64),
        Texts.within(words, labels[:claims]),
    )


@kernel
def _unpack(
    words: np.ndarray,
    tasks: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    worker: np.ndarray,
    numbers: np.ndarray,
    labels: np.ndarray,
) -> int:
    run = claim = place = starts[0] = 0
    while place < len(words):
        length = int(np.int64(words[place] >> np.uint64(_ROW_BITS)))
        rows[run] = np.int64(words[place]) & (1 << _ROW_BITS) - 1
        view_words(words, place + 1, length, tasks, run)
        place, head = place + 1 + _words(length), 0
        while head < _LAST:
            head = int(np.int64(words[np.uint64(place)]))
            length = head >> 32 & _BLANK
            if length == _BLANK:
                place += 1
                continue
            worker[np.uint64(claim)] = head & 0xFFFFFFFF
            if len(numbers):
                numbers[np.uint64(claim)], place = words[np.uint64(place + 1)], place + 2
            else:
                view_words(words, place + 1, length, labels, claim)
                # A branch that is nearly always foreseen spares waiting for the length.
                place += 2 if 0 < length <= 8 else 1 + _words(length)
            claim += 1
        run += 1
        starts[run] = claim
    return run
