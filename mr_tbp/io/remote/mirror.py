"""Local copies of files on S3 or HDFS, and the temporary folders that hold them."""

import logging
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from mr_tbp.errors import InputError
from mr_tbp.io.remote.stores import is_remote, store_for

_log = logging.getLogger("mr_tbp")
_PREFIX, _LOCK = "mr-tbp-scratch-", ".lock"


class Scratch:
    """A private temporary folder. Making one removes those whose process has died, as their locks show."""

    def __init__(self, parent: str | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        lock = os.open(self.path / f"{_LOCK}-draft", os.O_CREAT | os.O_RDWR)
        self.close = weakref.finalize(self, _remove, self.path, lock)
        with suppress(ImportError, OSError):  # Windows and some network file systems have no such locks.
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
            (self.path / f"{_LOCK}-draft").rename(self.path / _LOCK)
            for other in self.path.parent.glob(f"{_PREFIX}*"):
                with suppress(OSError):
                    if other != self.path and other.lstat().st_uid == os.getuid():
                        with (other / _LOCK).open("r+") as held:
                            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        shutil.rmtree(other)


def _remove(folder: Path, lock: int) -> None:
    os.close(lock)
    shutil.rmtree(folder, ignore_errors=True)


class Mirror:
    """Local copies in the remote folder structure. Inside `with`, messages show the remote addresses."""

    def __init__(self) -> None:
        self._scratch: Scratch | None = None

    def __enter__(self) -> Self:
        _log.addFilter(self._reword)
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        _log.removeFilter(self._reword)
        if self._scratch:
            self._scratch.close()
            if isinstance(error, InputError):
                error.args = (self.named(str(error)),)

    def _reword(self, record: logging.LogRecord) -> bool:
        if self._scratch:
            record.msg, record.args = self.named(record.getMessage()), ()
        return True

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Reword errors as `with` does, but keep the copies after the block."""
        try:
            yield
        except InputError as error:
            error.args = (self.named(str(error)),)
            raise

    def named(self, text: str) -> str:
        if not self._scratch:
            return text
        return re.sub(rf"{re.escape(str(self._scratch.path))}/(s3[an]?|hdfs)/@", r"\1://", text)

    def place(self, path: str) -> Path:
        self._scratch = self._scratch or Scratch()
        if {".", ".."} & set(path.split("/")):
            raise InputError(f"{path} has . or .. for a folder's name, and cannot be copied")
        return self._scratch.path / path.replace("://", "/@", 1)

    def copy(self, given: Any) -> Any:
        """Where a remote file, folder or glob now is. Anything else is given back."""
        if not is_remote(given):
            return given
        store, place = store_for(given), self.place(given)
        store.download_all(store.matching(given), self.place)
        return place
