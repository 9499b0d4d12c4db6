"""Where a run keeps its jobs' output, and the blocks that the first job leaves there."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mr_tbp.core.block import Block
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.engines.mapreduce import wire
from mr_tbp.engines.mapreduce.job import HEAD, block_in
from mr_tbp.errors import InputError, RunError
from mr_tbp.io.remote.hdfs import hadoop_syntax
from mr_tbp.io.remote.mirror import Scratch
from mr_tbp.io.remote.stores import is_remote, store_for

_RUN = r"mr-tbp-[0-9a-f]{12}"


class Work(ABC):
    """Folders of parts of lines. Each run and job has a new random name, so nothing old is in its way."""

    root = ""
    durable = True  # The blocks outlive the driver, for --resume.

    def __init__(self, scratch: str | None = None) -> None:
        self.name = f"mr-tbp-{os.urandom(6).hex()}"
        self._scratch = Scratch(scratch)
        self.scratch = self._scratch.path  # On the driver.

    def new_name(self, word: str) -> str:
        return f"{self.name}/{word}-{os.urandom(4).hex()}"

    def path(self, name: str) -> str:
        return name

    @abstractmethod
    def put(self, folder: Path) -> str:
        """Take the driver's folder as a job's input."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """Of the parts, by name."""

    @abstractmethod
    def lines(self, folder: str) -> Iterator[bytes]: ...

    @abstractmethod
    def first_lines(self, folder: str, part: str) -> Generator[bytes, None, None]:
        """Little more is fetched than is taken."""

    @abstractmethod
    def discard(self, folder: str, now: bool = False) -> None: ...

    @abstractmethod
    def close(self, runs: list[str]) -> None:
        """Remove these runs' folders."""

    def records(self, folder: str, job: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """A job's output, which must all be that job's."""
        for key, record in map(wire.parse, self.lines(folder)):
            if record.get("job") != job:
                raise RunError(f"{folder} holds a stale part file, which another job wrote")
            yield key, record


class FileWork(Work):
    """A folder of the run's own in the work folder."""

    _SPENT_JOBS = 8  # Finished jobs' folders are removed this many at a time, as that starts a JVM.

    def __init__(self, root: str) -> None:
        if is_remote(root) and (odd := hadoop_syntax(root)):
            raise InputError(f"Hadoop reads {odd!r} in a path as syntax; give another --work-dir")
        super().__init__()
        self.store, self._spent = store_for(root), list[str]()
        self.root = self._way = root.removesuffix("/") if is_remote(root) else str(Path(root).resolve())
        try:
            self.store.make_folder(f"{self.root}/{self.name}")
        except InputError as error:
            raise InputError(f"{error}. Give a --work-dir that you may write to") from error
        if not is_remote(root):
            # mrjob takes `[`, `,` and `$` in a path as syntax, so it is shown a link.
            self._way = str(self.scratch / "work")
            Path(self._way).symlink_to(self.root)

    def path(self, name: str) -> str:
        return f"{self._way}/{name}"

    def put(self, folder: Path) -> str:
        target = self.path(self.new_name(folder.name))
        if is_remote(target):
            self.store.upload(folder, target)
            shutil.rmtree(folder)
        else:
            shutil.move(folder, target)
        return target

    def sizes(self, folder: str) -> dict[str, int]:
        names = ((file.path.removeprefix(f"{folder}/"), file.size) for file in self.store.files(folder))
        return {name: size for name, size in names if name.startswith("part-")}

    def lines(self, folder: str) -> Iterator[bytes]:
        return self.store.part_lines(folder)

    def first_lines(self, folder: str, part: str) -> Generator[bytes, None, None]:
        with self.store.open(f"{folder}/{part}") as stream:
            yield from iter(stream.readline, b"")

    def discard(self, folder: str, now: bool = False) -> None:
        self._spent.append(folder)
        if now or len(self._spent) >= self._SPENT_JOBS:
            spent, self._spent = self._spent, []
            self.store.remove(spent)

    def close(self, runs: list[str]) -> None:
        try:
            # The names may come from a checkpoint, so they are checked.
            self.store.remove([f"{self.root}/{run}" for run in runs if re.fullmatch(_RUN, run)])
        finally:
            self._scratch.close()


def heads(work: Work, folder: str, parts: Iterable[str]) -> Iterator[dict[str, Any]]:
    for part in parts:
        with closing(work.first_lines(folder, part)) as lines:
            key, record = wire.parse(next(lines, b""))
        if key != HEAD:
            raise RunError(f"{folder}/{part} does not start with its survey")
        yield record | {"parts": [part] * len(record["blocks"])}


@dataclass(frozen=True)
class Prepared:
    """The output of the job `job`."""

    work: Work
    job: str
    folder: str
    sizes: dict[str, int]
    summary: ClaimSummary
    rows: int  # With the blank ones.
    homes: dict[int, str]  # Each block's part.
    tallies: list[Any]  # Where the mappers read the claims.

    def blocks(self) -> Iterator[Block]:
        """Each part is in order, so the first few blocks are found at the parts' starts."""
        with ExitStack() as stack:
            lines = {}
            for number, part in sorted(self.homes.items()):
                if part not in lines:
                    lines[part] = stack.enter_context(closing(self.work.first_lines(self.folder, part)))
                    next(lines[part], None)
                key, record = wire.parse(next(lines[part], b""))
                if key != f"block-{number}":
                    raise RunError(f"{self.folder}/{part} lacks block {number}")
                yield block_in(record, self.summary.workers)
