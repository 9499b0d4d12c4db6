"""Closed tasks as numbers alone, and the way from them to the blocks that models take."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.names import PROPERTY, PROPERTY_SEPARATOR, NameIndex
from mr_tbp.core.numbering import places_in, renumber, spans, starts_of
from mr_tbp.grouping.blocks import assemble
from mr_tbp.storage import archive


@dataclass(frozen=True)
class ClosedTasks:
    """Closing j has the claims `starts[j]:starts[j + 1]`, all on one task. A task may close several times."""

    keys: np.ndarray  # uint64: the hash of the task's name.
    late: np.ndarray  # bool: the task has closed before.
    starts: np.ndarray  # int64
    worker: np.ndarray  # int32 per claim: a position in `Names.workers`.
    value: np.ndarray  # float64 per claim: the number, or a position in `Names.labels`. NaN if blank.
    properties: pl.Series | None = None  # Per closing, where tasks have one. Models may learn by property.

    @classmethod
    def of(cls, keys: np.ndarray, sizes: np.ndarray, worker: np.ndarray, value: np.ndarray) -> "ClosedTasks":
        return cls(keys, np.zeros(len(keys), bool), starts_of(sizes), worker, value)

    @classmethod
    def none(cls) -> "ClosedTasks":
        return cls.of(np.empty(0, np.uint64), np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))

    @classmethod
    def join(cls, parts: Sequence["ClosedTasks"]) -> "ClosedTasks":
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else cls.none()
        keys, late, sizes, worker, value = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("keys", "late", "sizes", "worker", "value")
        )
        properties = None
        if any(part.properties is not None for part in parts):
            unknown = pl.Series("property", dtype=pl.String)
            given = (unknown.clear(len(p)) if p.properties is None else p.properties for p in parts)
            properties = pl.concat(given, rechunk=True)
        return cls(keys, late, starts_of(sizes), worker, value, properties)

    def named(self, names: pl.Series) -> "ClosedTasks":
        """A copy with each task's property, taken from these full names of the tasks."""
        if not len(names) or PROPERTY_SEPARATOR not in names[0]:
            return self
        return replace(self, properties=pl.DataFrame({"task": names}).select(PROPERTY).to_series())

    def stand_in_names(self) -> pl.Series:
        """The keys, joined to the properties if there are any."""
        keys = pl.Series(self.keys)
        if self.properties is None:
            return keys
        return keys.cast(pl.String) + PROPERTY_SEPARATOR + self.properties.fill_null("")

    def _properties_at(self, tasks: slice | np.ndarray) -> pl.Series | None:
        return None if self.properties is None else self.properties[tasks]

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def claims(self) -> int:
        return len(self.worker)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def reaching(self, claims: float) -> int:
        """How many of the first closings it takes to have this many claims."""
        return min(len(self), int(self.starts.searchsorted(max(1, int(claims)))))

    def part(self, start: int, stop: int | None = None) -> "ClosedTasks":
        tasks = slice(start, stop)
        starts = self.starts[start : None if stop is None else stop + 1]
        claims = slice(starts[0], starts[-1])
        claimed = starts - starts[0], self.worker[claims], self.value[claims]
        return ClosedTasks(self.keys[tasks], self.late[tasks], *claimed, self._properties_at(tasks))

    def take(self, order: np.ndarray) -> "ClosedTasks":
        sizes = self.sizes[order]
        claims = spans(self.starts[order], sizes)
        claimed = starts_of(sizes), self.worker[claims], self.value[claims]
        return ClosedTasks(self.keys[order], self.late[order], *claimed, self._properties_at(order))

    def without_blanks(self) -> "ClosedTasks":
        given = ~np.isnan(self.value)
        if given.all():
            return self
        starts = starts_of(given)[self.starts]
        return replace(self, starts=starts, worker=self.worker[given], value=self.value[given])

    def merged(self) -> tuple["ClosedTasks", np.ndarray]:
        """One closing per task, in order of first appearance, and where that was."""
        _, first, task = np.unique(self.keys, return_index=True, return_inverse=True)
        ordered = self.take(np.argsort(first[task], kind="stable"))
        order = np.argsort(first)
        sizes = np.bincount(task, self.sizes).astype(np.int64)[order]
        whole = ClosedTasks.of(self.keys[first[order]], sizes, ordered.worker, ordered.value)
        return replace(whole, properties=self._properties_at(first[order])), first[order]

    def items(self, prefix: str) -> archive.Items:
        items = {field.name: getattr(self, field.name) for field in fields(self)}
        return archive.prefixed(prefix, {name: item for name, item in items.items() if item is not None})

    @classmethod
    def stored(cls, prefix: str, items: archive.Items) -> "ClosedTasks":
        return cls(**archive.section(prefix, items))


@dataclass(frozen=True)
class Names:
    """What the numbers in `ClosedTasks` stand for."""

    workers: NameIndex
    labels: NameIndex | None  # None for numeric claims.

    def of_workers(self, numbers: np.ndarray) -> NameIndex:
        """The workers with these numbers, which are distinct and rising."""
        return self.workers if len(numbers) == len(self.workers) else self.workers[numbers]

    def block(self, tasks: ClosedTasks, names: pl.Series | None = None) -> tuple[Block, np.ndarray]:
        """The block of these whole tasks, in their order, and the number of each of its workers."""
        names = tasks.stand_in_names() if names is None else names
        frame = pl.DataFrame({"task": names, "row": np.arange(len(tasks))})
        value, present = tasks.value.copy(), None
        if self.labels is not None:
            used, code = renumber(tasks.value.astype(np.int32), len(self.labels))
            order = self.labels.names.gather(used).arg_sort().to_numpy()
            value, present = places_in(order).astype(np.float64)[code], self.labels[used[order]]
        return assemble(frame, tasks.starts.copy(), tasks.worker, value, self.of_workers, present)
