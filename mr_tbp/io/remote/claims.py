"""Inputs on S3 or HDFS: copied here for the readers, or left in place for a cluster's mappers."""

import gzip
import hashlib
import logging
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.io.read.formats.files import HEAD_BYTES
from mr_tbp.io.remote.stores import File, hadoop_syntax, is_remote, store_for

_log = logging.getLogger("mr_tbp")
_TRANSFERS = 4
_GZIP_RATIO = 5  # For sizing the blocks and ordering the truths only.


class Mirror:
    """Local copies, which messages call by their own addresses."""

    def __enter__(self) -> Self:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        _log.addFilter(self._reword)
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        _log.removeFilter(self._reword)
        if self._folder:
            self._folder.cleanup()
            if isinstance(error, InputError):
                error.args = (self.named(str(error)),)

    def _reword(self, record: logging.LogRecord) -> bool:
        if self._folder:
            record.msg, record.args = self.named(record.getMessage()), ()
        return True

    def named(self, text: str) -> str:
        if not self._folder:
            return text
        return re.sub(rf"{re.escape(self._folder.name)}/(s3|hdfs)/@", r"\1://", text)

    def place(self, path: str) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="mr-tbp-inputs-")
        if {".", ".."} & set(path.split("/")):
            raise InputError(f"{path} has . or .. for a folder's name, and cannot be copied")
        return Path(self._folder.name, path.replace("://", "/@", 1))

    def copy(self, given: Any) -> Any:
        """Where a remote file, folder or glob now is. Anything else is given back."""
        if not is_remote(given):
            return given
        store = store_for(given)
        _each(lambda file: store.download(file.path, self.place(file.path)), self._found(given))
        return self.place(given)

    def _found(self, given: str) -> list[File]:
        self.place(given)
        return store_for(given).matching(given)

    def claims(self, claims: ClaimSource, parses: Callable[[dict[str, str]], bool]) -> ClaimSource:
        """`parses` says whether the engine's nodes can read these files, with these layouts."""
        sources = claims.source if isinstance(claims.source, list | tuple) else []
        if not any(map(is_remote, sources)):
            return claims
        if all(map(is_remote, sources)) and parses(dict.fromkeys(sources, "")):
            in_place = self._in_place(claims)
            if in_place and parses(in_place.files):
                return in_place
            _log.info("The nodes cannot parse these claims line by line, so they pass through this machine")
        return _Copied([self.copy(source) for source in sources], claims, self)

    def _in_place(self, claims: ClaimSource) -> "InPlace | None":
        """The readers judge the files by copies of their first lines."""
        found = {source: self._found(source) for source in claims.source}
        files = {file.path: file for some in found.values() for file in some if file.size}
        if not files or any(hadoop_syntax(path) for path in files):
            return None
        rows = dict(zip(files, _each(self._copy_head, list(files.values())), strict=True))
        if None in rows.values():
            return None
        in_place = InPlace([self.place(source) for source in found], claims, self)
        layouts = in_place.layouts()
        if not layouts:
            return None
        in_place.files = {self.named(str(path)): layout.to_json() for path, layout in layouts}
        in_place.rows = sum(rows[path] for path in in_place.files)
        sizes = (files[path].size * (_GZIP_RATIO if path.endswith(".gz") else 1) for path in in_place.files)
        in_place.offsets = list(accumulate(sizes, initial=0))
        in_place.inputs = list(_inputs(found, in_place.files))
        state = [files[path] for path in in_place.files], in_place.files, claims.options
        in_place.stamp = hashlib.sha256(repr(state).encode()).hexdigest()
        return in_place

    def _copy_head(self, file: File) -> int | None:
        """Gives about how many lines the file has, or None if it is not plain lines."""
        zipped = file.path.endswith(".gz")  # Hadoop goes by the name.
        try:
            with store_for(file.path).open(file.path) as stream:
                head = (gzip.GzipFile(fileobj=stream) if zipped else stream).read(2 * HEAD_BYTES)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return None
        whole = len(head) < 2 * HEAD_BYTES
        head = head if whole else head[: head.rfind(b"\n") + 1]
        if b"\0" in head or not head.strip() or re.match(rb"\s*(\[|\{\s*\n)", head):
            return None
        self.place(file.path).parent.mkdir(parents=True, exist_ok=True)
        self.place(file.path).write_bytes(head)
        size = len(head) if whole else file.size * (_GZIP_RATIO if zipped else 1)
        return (head.count(b"\n") + 1) * size // len(head)


def _each(function: Callable[[File], Any], files: list[File]) -> list[Any]:
    pool = ThreadPoolExecutor(_TRANSFERS)
    try:
        return list(pool.map(function, files))
    finally:
        pool.shutdown(cancel_futures=True)


def _inputs(found: dict[str, list[File]], chosen: dict[str, str]) -> Iterator[str]:
    """A folder or glob stands for its files where Hadoop would find the same, as EMR limits a step's text."""
    if len(found) == 1:
        ((source, files),) = found.items()
        source = source.removesuffix("/")
        depth = source.count("/") + ("*" not in source)
        same = all(file.path.count("/") == depth and (file.path in chosen or not file.size) for file in files)
        if same and not hadoop_syntax(source.replace("*", "")):
            yield source
            return
    yield from chosen


class _Copied(ClaimSource):
    def __init__(self, copies: list[Any], claims: ClaimSource, mirror: Mirror) -> None:
        super().__init__(copies, claims.options)
        self._mirror = mirror

    def tables(self) -> dict[str, pl.DataFrame]:
        tables = super().tables()
        if "rejected" in tables:
            names = {name: self._mirror.named(name) for name in tables["rejected"]["file"].unique()}
            tables["rejected"] = tables["rejected"].with_columns(pl.col("file").replace(names))
        return tables


class InPlace(_Copied):
    """Only the first lines are here. The engine has the files parsed, and fills in the tally."""

    files: dict[str, str]  # Each one's `Layout`, as JSON.
    inputs: list[str]  # The same files, for Hadoop.
    offsets: list[int]  # About where each starts, were they unpacked and laid end to end.
    rows: int  # An estimate.
    stamp: str  # Changes when they do.

    def batches(self, kind: str, whole: bool = False) -> Iterator[pl.DataFrame]:
        raise NotImplementedError("these claims are for the cluster to read")
