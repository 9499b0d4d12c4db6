"""Open tasks. Counts alone decide what `admit` closes, so it does not matter how the rows are cut up."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mr_tbp.core.numbering import grown, starts_of
from mr_tbp.core.texts import compact
from mr_tbp.engines.online.closed import ClosedTasks
from mr_tbp.native import inline, kernel, machine

Named = tuple[ClosedTasks, pl.Series]
_Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # Per claim: its task's key, its worker and its value.

# Tasks and claims live in pools, as linked lists. Place 0 of each pool stands for none.
_NEXT, _NEWEST_CLAIM, _SIZE = range(3)
_FREE_TASK, _TOP_TASK, _FREE_CLAIM, _TOP_CLAIM, _OPEN_CLAIMS, _ROWS, _OPENED, _FILLED = range(8)


class _Pools(NamedTuple):
    """What the kernels change in place."""

    counts: np.ndarray
    buckets: np.ndarray  # The hash table of open tasks.
    tasks: np.ndarray  # From here, per task.
    keys: np.ndarray
    last: np.ndarray  # The row of its last claim, or 0 unless the task is open.
    heard: np.ndarray  # The time of that claim.
    worker: np.ndarray  # From here, per claim.
    value: np.ndarray
    link: np.ndarray  # The task's claim before this one.


class OpenTasks:
    def __init__(self, limit: int, per_task: int | None) -> None:
        self._limit, self._per_task = limit, per_task or 0
        self.forced = 0  # Tasks closed to stay within the limit.
        buckets = np.zeros(1 << (limit // 2).bit_length(), np.int32)
        tasks = np.zeros((1, 3), np.int32), np.zeros(1, np.uint64), np.zeros(1, np.int64), np.zeros(1)
        claims = np.zeros(1, np.int32), np.zeros(1), np.zeros(1, np.int32)
        self._pools = _Pools(np.zeros(8, np.int64), buckets, *tasks, *claims)
        # A task's place in `_texts`, which keeps the names of closed tasks until it is tidied.
        self._names, self._texts, self._tidied = np.zeros(1, np.int64), pl.Series(dtype=pl.String), 0

    @property
    def claims(self) -> int:
        return int(self._pools.counts[_OPEN_CLAIMS])

    def admit(
        self, names: pl.Series, keys: np.ndarray, worker: np.ndarray, value: np.ndarray, now: float
    ) -> Iterator[Named]:
        """Take some claims in, and give the tasks that they fill or crowd out."""
        row = 0
        while row < len(keys):
            if self.claims >= self._limit:
                slots = self.open()
                count = starts_of(self.sizes(slots)).searchsorted(max(1, self._limit // 8))
                self.forced += int(count)
                yield self.close(slots[:count])
                continue
            rest = keys[row:], worker[row:], value[row:]
            taken, filled = self._place(names[row:], rest, now, self._limit, self._per_task)
            row += taken
            if len(filled):
                yield self.close(filled)

    def restore(self, tasks: Named, now: float) -> None:
        """The reverse of `peek(open())`."""
        closings, names = tasks
        task = np.repeat(np.arange(len(closings)), closings.sizes)
        self._place(names.gather(task), (closings.keys[task], closings.worker, closings.value), now, 2**62, 0)

    def _place(
        self, names: pl.Series, rows: _Rows, now: float, limit: int, per_task: int
    ) -> tuple[int, np.ndarray]:
        """Gives how many rows were taken, and the slots of the tasks that they filled."""
        if len(self._texts) > 3 * self._tidied + 10_000 or self._texts.n_chunks() > 64:
            slots = np.flatnonzero(self._pools.last)
            self._texts, self._tidied = compact(self._texts.gather(self._names[slots])).rechunk(), len(slots)
            self._names[slots] = np.arange(len(slots))
        counts, buckets, *tables = self._pools
        tasks, claims = (int(counts[top]) + len(names) + 1 for top in (_TOP_TASK, _TOP_CLAIM))
        tables = [grown(table, tasks) for table in tables[:4]] + [
            grown(table, claims) for table in tables[4:]
        ]
        self._pools = _Pools(counts, buckets, *tables)
        self._names = grown(self._names, tasks)
        opened, filled = np.empty((2, len(names)), np.int32), np.empty(len(names), np.int32)
        taken = _admit(self._pools, rows, now, limit, per_task, opened, filled)
        slots, first = opened[:, : counts[_OPENED]]
        self._names[slots] = len(self._texts) + np.arange(len(first))
        self._texts.append(compact(names.gather(first)))
        return int(taken), filled[: counts[_FILLED]]

    def open(self, after: float = -np.inf, until: float = np.inf) -> np.ndarray:
        """The slots of the open tasks last heard of between these times, the longest idle first."""
        top = self._pools.counts[_TOP_TASK] + 1
        last, heard = self._pools.last[:top], self._pools.heard[:top]
        slots = np.flatnonzero((last > 0) & (heard > after) & (heard <= until))
        # Slots are mostly handed out in order, and a stable sort is quick on such runs.
        return slots[np.argsort(last[slots], kind="stable")].astype(np.int32)

    def keys(self, slots: np.ndarray) -> np.ndarray:
        return self._pools.keys[slots]

    def sizes(self, slots: np.ndarray) -> np.ndarray:
        return self._pools.tasks[slots, _SIZE]

    def peek(self, slots: np.ndarray) -> Named:
        sizes = self.sizes(slots)
        worker, value = np.empty(sizes.sum(), np.int32), np.empty(sizes.sum())
        _copy_out(self._pools, slots, worker, value)
        names = self._texts.gather(self._names[slots])
        return ClosedTasks.of(self.keys(slots), sizes, worker, value), names

    def close(self, slots: np.ndarray) -> Named:
        tasks = self.peek(slots)
        _release(self._pools, slots)
        return tasks


@inline
def _detach(pools: _Pools, slot: Any) -> None:
    """Take a task out of the hash table, so that its next claim opens it afresh."""
    counts, buckets, tasks, keys, last = pools[:5]
    bucket = keys[slot] & np.uint64(len(buckets) - 1)
    if buckets[bucket] == slot:
        buckets[bucket] = tasks[slot, _NEXT]
    else:
        before = buckets[bucket]
        while tasks[before, _NEXT] != slot:
            before = tasks[before, _NEXT]
        tasks[before, _NEXT] = tasks[slot, _NEXT]
    last[slot] = 0
    counts[_OPEN_CLAIMS] -= tasks[slot, _SIZE]


@kernel
def _admit(
    pools: _Pools, rows: _Rows, now: float, limit: int, per_task: int, opened: np.ndarray, filled: np.ndarray
) -> int:
    """Gives how many rows were taken before the limit was reached."""
    counts, buckets, tasks, keys, last, heard, worker, value, link = pools
    new_keys, new_worker, new_value = rows
    counts[_OPENED] = counts[_FILLED] = 0
    for row in range(len(new_keys)):
        if counts[_OPEN_CLAIMS] >= limit:
            return row
        mask = np.uint64(len(buckets) - 1)
        machine.prefetch(buckets, new_keys[min(row + 64, len(new_keys) - 1)] & mask)
        bucket = new_keys[row] & mask
        slot = np.int64(buckets[bucket])
        while slot and keys[slot] != new_keys[row]:
            slot = np.int64(tasks[slot, _NEXT])
        if not slot:
            slot = counts[_FREE_TASK]
            if slot:
                counts[_FREE_TASK] = tasks[slot, _NEXT]
            else:
                counts[_TOP_TASK] = slot = counts[_TOP_TASK] + 1
            keys[slot], tasks[slot, _NEXT], buckets[bucket] = new_keys[row], buckets[bucket], slot
            tasks[slot, _NEWEST_CLAIM] = tasks[slot, _SIZE] = 0
            opened[0, counts[_OPENED]], opened[1, counts[_OPENED]] = slot, row
            counts[_OPENED] += 1
        claim = counts[_FREE_CLAIM]
        if claim:
            counts[_FREE_CLAIM] = link[claim]
        else:
            counts[_TOP_CLAIM] = claim = counts[_TOP_CLAIM] + 1
        worker[claim], value[claim], link[claim] = new_worker[row], new_value[row], tasks[slot, _NEWEST_CLAIM]
        tasks[slot, _NEWEST_CLAIM] = claim
        tasks[slot, _SIZE] += 1
        counts[_OPEN_CLAIMS] += 1
        counts[_ROWS] += 1
        last[slot], heard[slot] = counts[_ROWS], now
        if per_task and tasks[slot, _SIZE] >= per_task:
            _detach(pools, slot)
            filled[counts[_FILLED]] = slot
            counts[_FILLED] += 1
    return len(new_keys)


@kernel
def _copy_out(pools: _Pools, slots: np.ndarray, worker: np.ndarray, value: np.ndarray) -> None:
    tasks = pools.tasks
    stop = 0
    for i in range(len(slots)):
        stop += tasks[slots[i], _SIZE]
        place, claim = stop, tasks[slots[i], _NEWEST_CLAIM]
        while claim:
            place -= 1
            worker[place], value[place] = pools.worker[claim], pools.value[claim]
            claim = pools.link[claim]


@kernel
def _release(pools: _Pools, slots: np.ndarray) -> None:
    counts, tasks, last, link = pools.counts, pools.tasks, pools.last, pools.link
    # Backwards, so that the freed places are handed out again in their old order, which caches like.
    for i in range(len(slots)):
        slot = slots[len(slots) - 1 - i]
        if last[slot]:
            _detach(pools, slot)
        claim = tasks[slot, _NEWEST_CLAIM]
        while claim:
            older = link[claim]
            link[claim], counts[_FREE_CLAIM] = counts[_FREE_CLAIM], claim
            claim = older
        tasks[slot, _NEXT], counts[_FREE_TASK] = counts[_FREE_TASK], slot
