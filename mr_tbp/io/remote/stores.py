"""Files on this machine, on S3 and on HDFS, alike."""

import re
import secrets
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, NamedTuple

from mr_tbp.errors import InputError

BUFFER = 1 << 20


class File(NamedTuple):
    path: str
    size: int
    version: str  # Changes when the file is written again.


def is_s3(path: object) -> bool:
    """Hadoop and Spark call S3 `s3a`, and older ones `s3n`."""
    return isinstance(path, str) and path.startswith(("s3://", "s3a://", "s3n://"))


def is_hdfs(path: object) -> bool:
    return isinstance(path, str) and path.startswith("hdfs://")


def is_remote(path: object) -> bool:
    return is_s3(path) or is_hdfs(path)


def root_of(address: str) -> str:
    """The scheme with the bucket or host, as in s3://bucket."""
    return "/".join(address.split("/")[:3])


def probe_in(folder: str) -> str:
    """An unused name, to test the right to write in the folder."""
    return f"{folder}/_mr-tbp-probe-{secrets.token_hex(6)}"


def same_store(one: str, other: str) -> bool:
    """Whether a file can be moved between them without being read. S3 copies between buckets by itself."""
    if is_hdfs(one):
        return root_of(one) == root_of(other)
    return is_s3(one) and is_s3(other)


def store_for(path: str) -> "Store":
    if is_s3(path):
        from mr_tbp.io.remote.s3 import S3

        return S3()
    if is_hdfs(path):
        from mr_tbp.io.remote.hdfs import Hdfs

        return Hdfs()
    return Disk()


class Store(ABC):
    """Paths are literal text: no character in them is a pattern."""

    @abstractmethod
    def files(self, path: str) -> list[File]:
        """The file itself, or all those below the folder, by name. Empty if it does not exist."""

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """Open a file for reading. Leaving the block early stops the transfer."""

    @abstractmethod
    def make_folder(self, folder: str) -> None:
        """Make a folder. Raises if the user may not write there."""

    @abstractmethod
    def check_writable(self, folder: str) -> None:
        """Raise now what writing into the folder would."""

    @abstractmethod
    def upload(self, source: Path, target: str) -> None:
        """Upload a file, or a folder to a `target` that does not exist. No file is seen half written."""

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Move a file or a folder to a `target` that does not exist."""

    @abstractmethod
    def remove(self, paths: Sequence[str]) -> None:
        """Remove files or whole folders, if they exist."""

    def upload_into(self, sources: Sequence[Path], folder: str) -> None:
        """Upload entries of one local folder. A subfolder is merged with any of its name there."""
        for source in sources:
            self.upload(source, f"{folder}/{source.name}")

    def move_into(self, sources: Sequence[str], folder: str) -> None:
        for source in sources:
            self.move(source, f"{folder}/{source.rpartition('/')[2]}")

    def streams(self, files: Sequence[File]) -> Iterator[tuple[File, IO[bytes]]]:
        """Each file in turn, open until the next is asked for."""
        for file in files:
            with self.open(file.path) as stream:
                yield file, stream

    def download_all(self, files: Sequence[File], place: Callable[[str], Path]) -> None:
        for file, stream in self.streams(files):
            save(stream, place(file.path))

    def part_lines(self, folder: str) -> Iterator[bytes]:
        """The lines of a job's output files."""
        for file in self.files(folder):
            if file.path.startswith(f"{folder}/part-"):
                with self.open(file.path) as stream:
                    yield from stream

    def download(self, path: str, target: Path) -> None:
        with self.open(path) as stream:
            save(stream, target)

    def matching(self, pattern: str) -> list[File]:
        """The data files that a user's file, folder or glob names. `_SUCCESS` and the like are not."""
        base = pattern.rstrip("/")
        found = self.files(base)
        if not found and (wild := re.search(r"[*?[]", base)):
            wanted, base = base.split("/"), base[: wild.start()].rpartition("/")[0]
            found = [
                file
                for file in self.files(base)
                if len(parts := file.path.split("/")) >= len(wanted) and all(map(fnmatchcase, parts, wanted))
            ]
        found = [file for file in found if not re.search(r"/[._]", file.path[len(base) :])]
        if not found:
            raise InputError(f"{pattern} does not exist, or holds no file")
        return found


def save(stream: IO[bytes], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as copy:
        shutil.copyfileobj(stream, copy, BUFFER)


class Disk(Store):
    def files(self, path: str) -> list[File]:
        found = [
            (file, file.stat()) for file in sorted([Path(path), *Path(path).rglob("*")]) if file.is_file()
        ]
        return [File(str(file), status.st_size, str(status.st_mtime_ns)) for file, status in found]

    def open(self, path: str) -> IO[bytes]:
        return Path(path).open("rb", BUFFER)

    def make_folder(self, folder: str) -> None:
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)

    def check_writable(self, folder: str) -> None:
        tempfile.TemporaryFile(dir=folder).close()

    def upload(self, source: Path, target: str) -> None:
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, f"{target}.draft")
        self.move(f"{target}.draft", target)

    def move(self, source: str, target: str) -> None:
        Path(source).replace(target)

    def remove(self, paths: Sequence[str]) -> None:
        for path in map(Path, paths):
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
