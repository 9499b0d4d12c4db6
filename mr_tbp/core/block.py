"""A block: whole tasks as flat arrays. Every engine hands these to every model."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mr_tbp.core.names import PROPERTY_SEPARATOR, NameIndex
from mr_tbp.core.numbering import places_in, renumber, run_sums, sorted_median, sorted_middles, starts_of
from mr_tbp.core.texts import Texts


class Binding(NamedTuple):
    workers: NameIndex
    labels: NameIndex
    worker_rows: np.ndarray
    label_rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Block:
    """Task j owns the claims `starts[j]:starts[j + 1]`, at least one, sorted by value.

    A worker counts once on a task. Repeated numbers are replaced by their median. Repeated
    labels are merged, and the worker's `weight` of 1 is shared among the different ones.
    """

    tasks: pl.DataFrame  # task, row (of its first claim), and gold or text where given.
    starts: np.ndarray  # int64
    worker: np.ndarray  # int32 per claim: a position in `workers`.
    value: np.ndarray  # Per claim: a float64 number, or an int32 position in `labels`.
    weight: np.ndarray  # float64 per claim, for labels only.
    workers: NameIndex
    labels: NameIndex  # Sorted as text. With the gold labels. For numbers it is empty, or holds the items.
    unclaimed: pl.DataFrame  # With the columns of `tasks`: those whose every label was blank.
    rows: int = 0  # Claims before repeats were merged.
    memo: dict[str, Any] = field(default_factory=dict)  # What is derived once, and is never stored.

    def with_packed_tasks(self, unpack: Callable[[], pl.DataFrame]) -> "Block":
        """A copy that leaves `tasks` packed until something asks for it, which most rounds never do."""
        block = copy(self)
        del vars(block)["tasks"]
        vars(block)["_unpack_tasks"] = unpack
        return block

    def __getattr__(self, name: str) -> Any:
        if name != "tasks":
            raise AttributeError(name)
        return vars(self).setdefault("tasks", self._unpack_tasks())

    def with_workers(self, workers: NameIndex) -> "Block":
        """Unlike `replace`, this leaves packed tasks packed."""
        block = copy(self)
        vars(block)["workers"] = workers
        return block

    def bind(self, workers: NameIndex, labels: NameIndex) -> None:
        """Find the block's workers and labels among those of a fit, once."""
        bound = self.memo.get("binding")
        if not (bound and bound.workers is workers and bound.labels is labels):
            rows = workers.find(self.workers), labels.find(self.labels)
            self.memo["binding"] = Binding(workers, labels, *rows)

    @property
    def worker_rows(self) -> np.ndarray:
        """After `bind`: each worker's row in the fit, or -1 if it is new."""
        return self.memo["binding"].worker_rows

    @property
    def label_rows(self) -> np.ndarray:
        return self.memo["binding"].label_rows

    @property
    def known_labels(self) -> NameIndex:
        return self.memo["binding"].labels

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def claims(self) -> int:
        return len(self.worker)

    @property
    def numeric(self) -> bool:
        return self.value.dtype == np.float64

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def task(self) -> np.ndarray:
        """Each claim's task."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes)

    @property
    def has_gold(self) -> bool:
        return "gold" in self.unclaimed.columns

    @property
    def has_properties(self) -> bool:
        return len(self) > 0 and PROPERTY_SEPARATOR in str(self.tasks["task"][0])

    @property
    def claims_by_task(self) -> np.ndarray:
        """A worker counts once, however many labels they gave."""
        return self.sizes if self.numeric else np.rint(self.sum_by_task(self.weight)).astype(np.int64)

    @property
    def claims_by_worker(self) -> np.ndarray:
        return self.sum_by_worker(None if self.numeric else self.weight)

    def as_given(self, claims: np.ndarray) -> pl.Series:
        """These claims' numbers or labels."""
        return pl.Series(self.value[claims]) if self.numeric else self.labels.names.gather(self.value[claims])

    @cached_property
    def gold(self) -> np.ndarray:
        """Per task: the known number or NaN, or the known label's position in `labels` or -1."""
        if not self.has_gold:
            return np.full(len(self), np.nan if self.numeric else -1, self.value.dtype)
        if self.numeric:
            return self.tasks["gold"].to_numpy(writable=True)
        places = self.labels.find(NameIndex.of(self.tasks["gold"].fill_null("")))
        return np.where(self.tasks["gold"].is_null().to_numpy(), -1, places).astype(np.int32)

    def sum_by_task(self, per_claim: np.ndarray) -> np.ndarray:
        return run_sums(per_claim, self.starts)

    def sum_by_worker(self, per_claim: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.worker, per_claim, len(self.workers)).astype(np.float64)

    def medians(self) -> np.ndarray:
        return sorted_median(self.value, self.starts[:-1], self.starts[1:])

    def middles(self) -> tuple[np.ndarray, np.ndarray]:
        """The two middle claims of each task, which are one if it has an odd number."""
        return sorted_middles(self.value, self.starts[:-1], self.starts[1:])

    def part(self, start: int, stop: int) -> "Block":
        """Tasks `start` to `stop`, with only the workers who answered them."""
        if (start, stop) == (0, len(self)):
            return self
        claims = slice(self.starts[start], self.starts[stop])
        used, worker = renumber(self.worker[claims], len(self.workers))
        return Block(
            self.tasks[start:stop],
            self.starts[start : stop + 1] - self.starts[start],
            worker,
            self.value[claims],
            self.weight[claims],
            self.workers[used],
            self.labels,
            self.unclaimed.clear(),
        )

    def select(self, claims: np.ndarray) -> "Block":
        """The claims that this mask marks, with only their tasks and workers."""
        sizes = np.bincount(self.task[claims], minlength=len(self))
        used, worker = renumber(self.worker[claims], len(self.workers))
        return Block(
            self.tasks.filter(sizes > 0),
            starts_of(sizes[sizes > 0]),
            worker,
            self.value[claims],
            self.weight if self.numeric else self.weight[claims],
            self.workers[used],
            self.labels,
            self.unclaimed.clear(),
        )


def sorted_labels(labels: pl.Series) -> tuple[NameIndex, np.ndarray]:
    """The distinct labels sorted as text, and each given label's position among them."""
    index, codes = NameIndex.collect(Texts.of(labels))
    order = index.names.arg_sort().to_numpy()
    return index[order], places_in(order).take(codes)


def join(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    workers, _ = NameIndex.union([block.workers for block in blocks])
    labels, _ = sorted_labels(pl.concat([block.labels.names for block in blocks]))
    values = [b.value if b.numeric else labels.find(b.labels)[b.value].astype(np.int32) for b in blocks]
    return Block(
        pl.concat([block.tasks for block in blocks]),
        np.concatenate([[0], *(block.sizes for block in blocks)]).cumsum(),
        np.concatenate([workers.find(block.workers).astype(np.int32)[block.worker] for block in blocks]),
        np.concatenate(values),
        np.concatenate([block.weight for block in blocks]),
        workers,
        labels,
        pl.concat([block.unclaimed for block in blocks]),
    )


def leading(blocks: Iterable[Block], claims: int) -> Block:
    """The first tasks that together reach `claims`.

    Tasks are in order of their names' hash, so this is a random sample, and the same one
    for any row order, block size and runner.
    """
    parts = []
    for block in blocks:
        parts.append(block.part(0, min(len(block), int(np.searchsorted(block.starts, claims)))))
        claims -= parts[-1].claims
        if claims <= 0:
            break
    return join(parts)
