"""What the job classes share."""

import io
import os
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from mrjob.job import MRJob

from mr_tbp import __version__
from mr_tbp.core.block import Block
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import Counts
from mr_tbp.engines.mapreduce import wire
from mr_tbp.errors import InputError, RunError
from mr_tbp.storage.fit import FILE_NAME, Fit

Pairs = Iterator[tuple[str, Any]]
HEAD = "head"  # The key of the first record in each file of blocks.
REPORT_SECONDS = 60


class Job(MRJob):
    INPUT_PROTOCOL = INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = wire.Protocol
    WRITES_FILES = False  # Besides its output, so two attempts of a task should not run at once.
    _files: Mapping[str, bytes] | None = None

    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--order", help="What the driver asks of this job.")
        self.add_file_arg("--parameters", help="The parameter file.")

    @classmethod
    def given(cls, files: Mapping[str, bytes], partition: int) -> Self:
        """For a task that is called in place of being run as a script."""
        job = cls([])
        job._files, job.partition = files, partition
        return job

    @classmethod
    def run(cls) -> None:
        job = cls()
        threading.Thread(target=job._report_while_busy, daemon=True).start()
        job.execute()

    def _report_while_busy(self) -> None:
        """Hadoop ends a task that is silent for ten minutes. One that hangs should be ended."""
        while True:
            before = time.process_time()
            time.sleep(REPORT_SECONDS)
            if time.process_time() - before > REPORT_SECONDS / 1000:
                self.set_status(f"{time.process_time():.0f} s of CPU time")

    @cached_property
    def partition(self) -> int:
        return int(os.environ["mapreduce_task_partition"])  # noqa: SIM112

    @cached_property
    def order(self) -> dict[str, Any]:
        order = wire.decode(self._files["order"] if self._files else Path(self.options.order).read_bytes())
        if order["version"] != __version__:
            raise InputError(f"a node has mr-tbp {__version__}, and the driver has {order['version']}")
        return dict(order)

    @cached_property
    def fit(self) -> Fit:
        try:
            fit = Fit.read(
                io.BytesIO(self._files[FILE_NAME]) if self._files else Path(self.options.parameters)
            )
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
