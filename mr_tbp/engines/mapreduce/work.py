"""A run's own folder in the work folder, and the blocks that the first job leaves there."""

import os
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mr_tbp.core.block import Block
from mr_tbp.core.summary import ClaimSummary, gathered
from mr_tbp.engines.mapreduce import wire
from mr_tbp.engines.mapreduce.job import HEAD, block_in
from mr_tbp.errors import InputError, RunError
from mr_tbp.io.remote.stores import Store, hadoop_syntax, is_remote, store_for

_RUN = r"mr-tbp-[0-9a-f]{12}"
_READERS = 4


class Work:
    """Every run and every job has a new random name, so nothing old or foreign is ever in its way."""

    def __init__(self, root: str) -> None:
        if is_remote(root) and (odd := hadoop_syntax(root)):
            raise InputError(f"Hadoop reads {odd!r} in a path as syntax; give another --work-dir")
        self.store = store_for(root)
        self.name = f"mr-tbp-{os.urandom(6).hex()}"
        self.root = root.removesuffix("/") if is_remote(root) else str(Path(root).resolve())
        self.store.make_folder(f"{self.root}/{self.name}")
        self._scratch = tempfile.TemporaryDirectory(prefix="mr-tbp-scratch-")
        self.scratch = Path(self._scratch.name)  # On the driver.
        self._way = self.root
        if not is_remote(root):
            # mrjob and Spark take `[`, `,` and `$` in a path as syntax, so they are shown a link.
            self._way = str(self.scratch / "work")
            Path(self._way).symlink_to(self.root)

    def new_name(self, word: str) -> str:
        return f"{self.name}/{word}-{os.urandom(4).hex()}"

    def path(self, name: str) -> str:
        return f"{self._way}/{name}"

    def close(self, runs: list[str]) -> None:
        """Remove these runs' folders. The names may come from a checkpoint, so they are checked."""
        with self._scratch:
            if ours := [f"{self.root}/{run}" for run in runs if re.fullmatch(_RUN, run)]:
                self.store.remove(ours)


def part_sizes(store: Store, folder: str) -> dict[str, int]:
    names = ((file.path.removeprefix(f"{folder}/"), file.size) for file in store.files(folder))
    return {name: size for name, size in names if name.startswith("part-")}


@dataclass(frozen=True)
class Prepared:
    """The output of the job `job`."""

    store: Store
    job: str
    folder: str
    sizes: dict[str, int]
    survey: ClaimSummary
    rows: int  # With the blank ones.
    homes: dict[int, str]  # Each block's file.
    tallies: list[Any]  # Where the mappers parsed the claims.

    @classmethod
    def read(cls, work: Work, job: str) -> "Prepared":
        folder = f"{work.path(job)}/output"
        sizes = part_sizes(work.store, folder)
        paths = [f"{folder}/{name}" for name, size in sizes.items() if size]

        def head(path: str) -> dict[str, Any]:
            with work.store.open(path) as stream:
                key, record = _parse(stream.readline())
            if key != HEAD or record["job"] != job:
                raise RunError(f"{path} was not written by this run's job")
            return dict(record)

        surveys: list[ClaimSummary] = []
        homes: dict[int, str] = {}
        rows, tallies = 0, []
        with ThreadPoolExecutor(_READERS) as pool:
            for start in range(0, len(paths), _READERS):
                some = paths[start : start + _READERS]
                for path, record in zip(some, pool.map(head, some), strict=True):
                    rows += record["rows"]
                    tallies += record["tallies"]
                    homes |= dict.fromkeys(record["blocks"], path)
                    if record["blocks"]:
                        surveys = gathered(surveys, record["survey"])
        if not surveys:
            raise (
                InputError("there is no claim to work with") if tallies else RunError(f"{folder} is empty")
            )
        return cls(work.store, job, folder, sizes, ClaimSummary.merge(surveys), rows, homes, tallies)

    def check(self) -> None:
        if part_sizes(self.store, self.folder) != self.sizes:
            raise RunError(f"the blocks in {self.folder} have changed since they were written")

    def blocks(self) -> Iterator[Block]:
        """Each file is in order, so the first few blocks are found at the files' starts."""
        with ExitStack() as stack:
            streams = {}
            for number, path in sorted(self.homes.items()):
                if path not in streams:
                    streams[path] = stack.enter_context(self.store.open(path))
                    streams[path].readline()
                key, record = _parse(streams[path].readline())
                if key != f"block-{number}":
                    raise RunError(f"{path} lacks block {number}")
                yield block_in(record, self.survey.workers)


def _parse(line: bytes) -> tuple[str, Any]:
    return wire.Protocol().read(line.rstrip(b"\r\n"))


def records(store: Store, folder: str, job: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """A job's output, which must all be that job's."""
    for line in store.part_lines(folder):
        key, record = _parse(line)
        if record.get("job") != job:
            raise RunError(f"{folder} holds a stale part file, which another job wrote")
        yield key, record
