"""The ways in which claims reach the first job."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp.engines.engine import Claims
from mr_tbp.engines.mapreduce import wire
from mr_tbp.engines.mapreduce.group_job import GroupJob
from mr_tbp.engines.mapreduce.job import Job
from mr_tbp.engines.mapreduce.parse_job import ParseJob
from mr_tbp.engines.mapreduce.read_job import ReadJob
from mr_tbp.engines.mapreduce.runner import PATH_BYTES, Runner
from mr_tbp.engines.mapreduce.sizing import Sizing, Tasks
from mr_tbp.engines.mapreduce.tallies import add_up
from mr_tbp.engines.mapreduce.work import Work
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import Tally
from mr_tbp.io.remote.claims import InPlace
from mr_tbp.io.remote.hdfs import hadoop_syntax
from mr_tbp.io.remote.samples import GZIP_RATIO

_LINE_ROWS = 100_000
_FILE_BYTES = 1 << 25


class Feed(ABC):
    job: type[Job] = GroupJob
    temporary = True  # Its input is ours, and not needed after the job.
    order: dict[str, Any]
    rows: int  # About.
    stamp: str  # Changes when the claims do.

    @abstractmethod
    def inputs(self) -> tuple[list[str], Tasks]:
        """Put in the work folder what the mappers need."""

    @abstractmethod
    def settle(self, tallies: list[Any]) -> int:
        """Take what the mappers counted. Gives how many rows the blocks must hold."""


def feed_for(claims: Claims, kind: str, runner: Runner, work: Work, sizing: Sizing) -> Feed:
    if hasattr(claims, "feed"):  # A Spark DataFrame.
        feed: Feed = claims.feed(kind, work)
        return feed
    if not isinstance(claims, InPlace):
        return Staged(claims, kind, work, sizing)
    paths = [file.path for file in claims.files]
    if len("".join(paths).encode()) <= PATH_BYTES and all(
        path in claims.lines and runner.cuts(path) and not hadoop_syntax(path) for path in paths
    ):
        return Lines(claims, kind)
    return WholeFiles(claims, kind, work, sizing)


def write_records(folder: Path, records: Iterable[Any]) -> Path:
    """A file, and so a mapper, for each."""
    folder.mkdir()
    for number, record in enumerate(records):
        (folder / f"part-{number:05}").write_bytes(wire.Protocol().write("input", record) + b"\n")
    return folder


class Staged(Feed):
    """The driver reads the claims, a batch at a time, and writes them as records."""

    def __init__(self, claims: Claims, kind: str, work: Work, sizing: Sizing) -> None:
        self._work, self._sizing, self._folder = work, sizing, work.scratch / "claims"
        self._folder.mkdir()
        rows = digest = size = 0
        for batch in claims.batches(kind):
            numbered = batch.select("task", "worker", "label", row=pl.int_range(rows, rows + len(batch)))
            rows += len(batch)
            # Polars' hash may change between its versions, which costs only a second grouping.
            digest += int(numbered.hash_rows().to_numpy().sum())
            with (self._folder / f"part-{size // _FILE_BYTES:05}").open("ab") as file:
                for piece in numbered.iter_slices(_LINE_ROWS):
                    size += file.write(wire.Protocol().write("rows", piece) + b"\n")
        if not rows:
            raise InputError("there is no claim to work with")
        self.order, self.rows, self.stamp, self._size = {}, rows, f"{digest % 2**64:x}", size

    def inputs(self) -> tuple[list[str], Tasks]:
        return [self._work.put(self._folder)], Tasks(self._sizing.mappers(self.rows), input_bytes=self._size)

    def settle(self, tallies: list[Any]) -> int:
        return self.rows


class ReadByNodes(Feed):
    tally: Tally

    def settle(self, tallies: list[Any]) -> int:
        return add_up(tallies, self.tally)


class Lines(ReadByNodes):
    """A few files of text, which the framework cuts into splits."""

    job, temporary = ParseJob, False

    def __init__(self, claims: InPlace, kind: str) -> None:
        self.tally, self.rows, self.stamp = claims.tally, claims.rows, claims.stamp
        sizes = (file.size * (GZIP_RATIO if file.path.endswith(".gz") else 1) for file in claims.files)
        self.order = {
            "files": {file.path: claims.lines[file.path] for file in claims.files},
            "offsets": list(accumulate(sizes, initial=0)),  # Were the files unpacked and laid end to end.
            "kind": kind,
            "skip_bad_rows": claims.options.skip_bad_rows,
        }

    def inputs(self) -> tuple[list[str], Tasks]:
        return list(self.order["files"]), Tasks(None)


class WholeFiles(ReadByNodes):
    """Each mapper is given a list of files, so a job's arguments stay short for any number of them."""

    job = ReadJob

    def __init__(self, claims: InPlace, kind: str, work: Work, sizing: Sizing) -> None:
        self.tally, self.rows, self._files, self._work = claims.tally, claims.rows, claims.files, work
        self.stamp = claims.stamp
        self.order = {"options": asdict(claims.options), "kind": kind, "files": len(claims.files)}
        self._mappers = sizing.mappers(claims.rows, len(claims.files))

    def inputs(self) -> tuple[list[str], Tasks]:
        starts = list(accumulate((file.size for file in self._files), initial=0))
        runs = groupby(range(len(self._files)), lambda place: starts[place] * self._mappers // starts[-1])
        places = (list(run) for _, run in runs)
        shares = ({"first": run[0], "files": self._files[run[0] : run[-1] + 1]} for run in places)
        return [self._work.put(write_records(self._work.scratch / "files", shares))], Tasks(None)
