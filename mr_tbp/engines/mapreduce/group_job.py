"""The first job: rows of claims become blocks of whole tasks, once.

A block is a range of the tasks' hash. Each output file starts with the summary of its blocks and
lists them in order, so the driver learns all it needs from the files' first lines.
"""

import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from mr_tbp.core.names import keys_of
from mr_tbp.core.summary import ClaimSummary, gathered
from mr_tbp.engines.mapreduce import wire
from mr_tbp.engines.mapreduce.job import HEAD, Job, Pairs, block_record
from mr_tbp.engines.mapreduce.tallies import TALLY
from mr_tbp.grouping.blocks import build_block

MAX_ROWS = 2**40  # What a packed row has room for.
_HELD_ROWS = 1_000_000  # A mapper splits this many at a time, so that the pieces are not tiny.


class GroupJob(Job):
    """Its input is frames of task, worker, label and row, and perhaps tallies of them."""

    def mapper_init(self) -> None:
        self.held: list[pl.DataFrame] = []

    def mapper(self, key: Any, rows: Any) -> Pairs:
        if key == TALLY:
            yield key, rows
            return
        self.held.append(rows)
        if sum(map(len, self.held)) >= _HELD_ROWS:
            yield from self._split()

    def mapper_final(self) -> Pairs:
        yield from self._split()

    def _split(self) -> Pairs:
        held, self.held = self.held, []
        if sum(map(len, held)):
            for bucket, rows in _ranges(held, self.order["bucket_bits"]):
                yield f"bucket-{bucket}", rows

    def reducer_init(self) -> None:
        self.summaries: list[ClaimSummary] = []
        self.rows = 0
        self.tallies: list[Any] = []
        # Blocks wait on disk, as their summary goes first.
        self.spool = tempfile.TemporaryFile()  # noqa: SIM115
        self.places: dict[int, tuple[int, int]] = {}

    def reducer(self, key: str, pieces: Iterable[Any]) -> Pairs:
        if key == TALLY:
            self.tallies += pieces
            return
        for number, rows in _ranges(list(pieces), self.order["block_bits"]):
            self.rows += len(rows)
            block = build_block(rows, self.order["facts"])
            self.summaries = gathered(self.summaries, summary := ClaimSummary.of(block))
            text = wire.encode(block_record(block, summary.counts))
            self.places[number] = self.spool.tell(), self.spool.write(text)
        yield from ()

    def reducer_final(self) -> Pairs:
        numbers = sorted(self.places)
        summary = ClaimSummary.merge(self.summaries) if numbers else None
        found = {"survey": summary, "blocks": numbers, "rows": self.rows, "tallies": self.tallies}
        yield HEAD, {"job": self.order["job"], "parts": [f"part-{self.partition:05}"] * len(numbers), **found}
        with self.spool:
            for number in numbers:
                start, size = self.places[number]
                self.spool.seek(start)
                yield f"block-{number}", wire.Encoded(self.spool.read(size))


def _ranges(frames: list[pl.DataFrame], bits: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """The rows by the top bits of their tasks' keys."""
    rows = pl.concat(frames, rechunk=True)
    ranges = rows.with_columns(range=keys_of(rows["task"]) >> 1 >> (63 - bits))
    for (number,), some in ranges.partition_by("range", as_dict=True, include_key=False).items():
        yield number, some


if __name__ == "__main__":
    GroupJob.run()
