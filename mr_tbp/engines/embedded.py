"""The default engine: threads in one process, with the disk for what memory should not hold."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import polars as pl

from mr_tbp import kinds
from mr_tbp.core.block import Block
from mr_tbp.core.contract import Statistics, Tables, Totals, add_totals
from mr_tbp.core.summary import ClaimSummary, gathered
from mr_tbp.engines.engine import Claims, Engine
from mr_tbp.grouping.blocks import unpack_block
from mr_tbp.grouping.encoder import NameEncoder
from mr_tbp.grouping.packing import pack
from mr_tbp.native.memory import release_freed
from mr_tbp.results.tables import task_results
from mr_tbp.storage.fit import Fit
from mr_tbp.storage.spill import Spillable, SpillStore

Item = TypeVar("Item")
Result = TypeVar("Result")

_BUCKET_BITS = 8
_HUGE_CROWD = 500_000  # Workers, whose tables leave hundreds of megabytes behind in each round.


class Embedded(Engine):
    def __init__(
        self, threads: int | None = None, block_size: int | None = None, memory: int = 2**29
    ) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._threads = threads or cores or 1
        self._block_size = block_size
        self._pool = ThreadPoolExecutor(self._threads)
        self._memory = memory
        self._store = SpillStore(memory)
        self._blocks: list[Spillable[Block]] = []

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._store.close()
        self._blocks = []

    def _map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """In order, so that sums are repeatable, and only a little ahead, so that memory is bounded."""
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(self._pool.submit(function, item))
            if len(running) > self._threads + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def group(self, claims: Claims, kind: str, facts: pl.DataFrame | None) -> ClaimSummary:
        self.jobs += 1
        sizes = np.zeros(1 << _BUCKET_BITS)  # About how many rows each bucket has.
        batches: list[Callable[[range], np.ndarray]] = []
        rows_store, register = SpillStore(self._memory), NameEncoder()

        def numbered() -> Iterator[tuple[pl.DataFrame, int]]:
            row = 0
            for batch in claims.batches(kind, whole=True):
                yield batch, row
                row += len(batch)

        def split(item: tuple[pl.DataFrame, int]) -> tuple[np.ndarray, Callable[[range], np.ndarray]]:
            words, starts = pack(item[0], register, item[1], _BUCKET_BITS)
            return np.diff(starts) * len(item[0]) / max(len(words), 1), rows_store.put_buckets(words, starts)

        def build(run: range) -> tuple[Spillable[Block], ClaimSummary]:
            words = np.concatenate([batch(run) for batch in batches])
            block = unpack_block(words, kinds.named(kind).stored_as_numbers, workers, places, facts)
            return self._store.put_block(block, workers), ClaimSummary.of(block)

        try:
            for rows, batch in self._map(split, numbered()):
                sizes += rows
                batches.append(batch)
            workers, places = register.in_order()
            summaries: list[ClaimSummary] = []
            for block, summary in self._map(build, self._runs(sizes)):
                self._blocks.append(block)
                summaries = gathered(summaries, summary)
        finally:
            rows_store.close()
        return ClaimSummary.merge(summaries)

    def _runs(self, sizes: np.ndarray) -> Iterator[range]:
        """Neighbouring buckets that make one block each."""
        wanted = self._block_size or np.clip(sizes.sum() // (2 * self._threads), 50_000, 250_000)
        start = held = 0
        for bucket, size in enumerate(sizes.tolist(), 1):
            held += size
            if held >= wanted or (held and bucket == len(sizes)):
                yield range(start, bucket)
                start, held = bucket, 0

    def blocks(self) -> Iterator[Block]:
        return (block() for block in self._blocks)

    def _begin_pass(self, fit: Fit) -> None:
        self.jobs += 1
        if len(fit.workers) > _HUGE_CROWD:
            release_freed()

    def round(self, fit: Fit) -> tuple[Tables, Totals]:
        self._begin_pass(fit)

        def mapper(stored: Spillable[Block]) -> tuple[Statistics, np.ndarray]:
            block = stored()
            return fit.e_step(block), block.worker_rows

        sums = Statistics({})

        def totals_of_blocks() -> Iterator[Totals]:
            for statistics, rows in self._map(mapper, self._blocks):
                sums.add(Statistics(statistics.workers), rows, len(fit.workers))
                yield statistics.totals

        totals = add_totals(totals_of_blocks())
        return fit.model.reduce(sums.workers, fit.needed, self._map), totals

    def results(self, fit: Fit, detailed: bool = True) -> Iterator[pl.DataFrame]:
        self._begin_pass(fit)
        return self._map(lambda block: task_results(fit, block(), detailed), self._blocks)
