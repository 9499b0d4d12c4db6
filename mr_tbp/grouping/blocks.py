"""Rows of claims become a block: grouped by task, sorted, and with each worker's repeats merged."""

from collections.abc import Callable

import numpy as np
import polars as pl

from mr_tbp.core.block import Block, sorted_labels
from mr_tbp.core.comparisons import are_comparisons, items_of
from mr_tbp.core.names import NameIndex, distinct
from mr_tbp.core.numbering import renumber
from mr_tbp.grouping.encoder import NameEncoder
from mr_tbp.grouping.packing import pack, unpack
from mr_tbp.grouping.sorting import sort_and_merge
from mr_tbp.native import kernel


def build_block(batch: pl.DataFrame, facts: pl.DataFrame | None = None) -> Block:
    """From one batch that holds all the rows of its tasks."""
    words, _ = pack(batch, workers := NameEncoder())
    return unpack_block(words, batch["label"].dtype == pl.Float64, *workers.in_order(), facts)


def unpack_block(
    words: np.ndarray, numeric: bool, crowd: NameIndex, places: np.ndarray, facts: pl.DataFrame | None = None
) -> Block:
    """From all the packed rows of some tasks.

    `crowd` and `places` are from `NameEncoder.in_order`. `facts` has `task`, and `gold` or `text` or both.
    """
    runs = unpack(words, numeric)
    names, task = distinct(runs.tasks)
    starts, first_row = np.zeros(len(names) + 2, np.int64), np.full(len(names), np.iinfo(np.int64).max)
    _count(task, runs.starts, runs.rows, starts, first_row)
    tasks = pl.DataFrame({"task": names.names, "row": first_row})
    if facts is not None:
        tasks = tasks.join(facts, on="task", how="left", maintain_order="left")
    labels, given = None, runs.numbers
    if not numeric:
        code, first = runs.labels.distinct()
        said = runs.labels[first].series()
        gold = _claimed(tasks, starts[1:])[0].get_column("gold", default=said.clear()).drop_nulls()
        labels, positions = sorted_labels(pl.concat([said, gold]))
        given = positions.astype(np.float64).take(code)
    worker, value = np.empty_like(runs.worker), np.empty_like(given)
    _gather(task, runs.starts, runs.worker, places, given, starts, worker, value)
    return assemble(tasks, starts[:-1], worker, value, crowd.part, labels)[0]


def assemble(
    tasks: pl.DataFrame,
    starts: np.ndarray,
    worker: np.ndarray,
    value: np.ndarray,
    names: Callable[[np.ndarray], NameIndex],
    labels: NameIndex | None,
) -> tuple[Block, np.ndarray]:
    """The block of claims that lie task by task, and the number that each of its workers had.

    `names` gives the workers of some rising numbers. Values are numbers if there are no `labels`,
    and else positions in them. It changes `starts` and `value`.
    """
    # A judge may compare the same two items on many prompts, so there every row counts.
    items = items_of(tasks["task"])[0] if are_comparisons(tasks["task"]) else None
    tasks, unclaimed = _claimed(tasks, starts)
    starts = np.unique(starts) if len(unclaimed) else starts
    used, worker = renumber(worker, int(worker.max(initial=0)) + 1)
    claims = sort_and_merge(starts, worker, value, len(used), labels is None, merge=items is None)
    return Block(
        tasks, starts, *claims, names(used), labels or items or NameIndex.of([]), unclaimed, len(worker)
    ), used


def _claimed(tasks: pl.DataFrame, starts: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tasks with a claim, and those without."""
    claimed = np.diff(starts) > 0
    return (tasks, tasks.clear()) if claimed.all() else (tasks.filter(claimed), tasks.filter(~claimed))


@kernel
def _count(
    task: np.ndarray, runs: np.ndarray, rows: np.ndarray, starts: np.ndarray, first_row: np.ndarray
) -> None:
    """The first half of a counting sort: task j is to start at `starts[j + 1]`."""
    for run in range(len(task)):
        j = np.uint32(task[run])
        starts[j + 2] += runs[run + 1] - runs[run]
        first_row[j] = min(first_row[j], rows[run])
    for place in range(2, len(starts)):
        starts[place] += starts[place - 1]


@kernel
def _gather(
    task: np.ndarray,
    runs: np.ndarray,
    number: np.ndarray,
    places: np.ndarray,
    given: np.ndarray,
    starts: np.ndarray,
    worker: np.ndarray,
    value: np.ndarray,
) -> None:
    """The second half, after which task j starts at `starts[j]`."""
    for run in range(len(task)):
        place = np.uint64(starts[np.uint32(task[run]) + 1])
        for i in range(np.uint64(runs[run]), np.uint64(runs[run + 1])):
            worker[place], value[place] = places[np.uint32(number[i])], given[i]
            place += np.uint64(1)
        starts[np.uint32(task[run]) + 1] = place
