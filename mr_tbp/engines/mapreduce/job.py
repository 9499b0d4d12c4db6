"""What the job classes share. Run as it is, this job does nothing, which checks that a node can."""

from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from mrjob.job import MRJob

from mr_tbp import __version__
from mr_tbp.core.block import Block
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import Counts
from mr_tbp.engines.mapreduce import wire
from mr_tbp.errors import InputError, RunError
from mr_tbp.storage.fit import Fit

Pairs = Iterator[tuple[str, Any]]
HEAD = "head"  # The key of the first record in each file of blocks.


class Job(MRJob):
    INPUT_PROTOCOL = INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = wire.Protocol

    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--order", help="What the driver asks of this job.")
        self.add_file_arg("--parameters", help="The parameter file.")

    @cached_property
    def order(self) -> dict[str, Any]:
        order = wire.decode(Path(self.options.order).read_bytes())
        if order["version"] != __version__:
            raise InputError(f"a node has mr-tbp {__version__}, and the driver has {order['version']}")
        return dict(order)

    @cached_property
    def fit(self) -> Fit:
        try:
            fit = Fit.read(Path(self.options.parameters))
        except InputError as error:
            raise RunError(f"the parameter file reached a node unusable: {error}") from error
        if fit.notes.get("job") != self.order["job"]:
            raise RunError("a node was given the parameter file of another job")
        return fit

    def _read_input(self) -> Iterator[bytes]:
        """Lines run to megabytes, and Python's `readline` looks at them a byte at a time."""
        pieces: list[memoryview] = []
        while chunk := self.stdin.read(1 << 20):
            start = 0
            while (stop := chunk.find(b"\n", start)) >= 0:
                yield b"".join([*pieces, memoryview(chunk)[start:stop]])
                pieces, start = [], stop + 1
            pieces.append(memoryview(chunk)[start:])
        if rest := b"".join(pieces):
            yield rest


def receipt(counts: Counts) -> np.ndarray:
    """Travels with all that is made of a block. The sum shows whether each block was seen just once."""
    return np.array(astuple(counts), np.uint64)


def block_record(block: Block, counts: Counts) -> dict[str, Any]:
    """Without the workers' names, which in a large crowd would outweigh the claims."""
    nameless = NameIndex(pl.Series(dtype=pl.String), block.workers.keys)
    return {"block": replace(block, workers=nameless), "receipt": receipt(counts)}


def block_in(record: dict[str, Any], everyone: NameIndex) -> Block:
    """The names come back from `everyone`."""
    block: Block = record["block"]
    rows = everyone.find(block.workers)
    if rows.min(initial=0) < 0:
        raise RunError("the work folder holds a block of other claims")
    return block.with_workers(everyone.part(rows))


class CheckJob(Job):
    def mapper(self, _: str, value: Any) -> Pairs:
        yield "checked", self.order["job"]


if __name__ == "__main__":
    CheckJob.run()
