"""A stream's folder: its lock, its checkpoint, and the rows that it set aside."""

import fcntl
import json
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import REJECTED_SCHEMA, Rejected
from mr_tbp.io.stream.feed import Feed
from mr_tbp.io.write.encode import encode, write_table
from mr_tbp.results.tables import worker_results
from mr_tbp.storage.atomic import replacing
from mr_tbp.storage.fit import FILE_NAME, Fit

LOCK, REJECTED, LEDGER = "stream.lock", "rejected.csv", "closed-tasks"
# The checkpoint until a task has closed: there are no parameters yet, so `predict` must not find any.
UNFITTED = "unfitted.npz"
# The state before a last line that had no end, in case that turns out to have been half written.
FALLBACK = "before-last-line.npz"
_WRITTEN = FILE_NAME, UNFITTED, FALLBACK, REJECTED, "workers.csv", "run.json", LEDGER
_log = logging.getLogger("mr_tbp")


class StreamFolder:
    def __init__(self, path: Path) -> None:
        if path.is_file():
            raise InputError(f"{path} is a file; -o takes a folder")
        self.path = path
        self._rejects: IO[bytes] | None = None
        self.saved = self._checkpoint()
        if not self.saved and not (path / LOCK).exists():
            for name in filter(lambda name: (path / name).exists(), _WRITTEN):
                raise InputError(f"{path} holds {name}, which a stream would replace; give another -o")
        path.mkdir(parents=True, exist_ok=True)
        self._lock = (path / LOCK).open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise InputError(f"another stream is running in {path}") from None
        # Again, as the stream that held the lock may have saved since.
        self.saved = self._checkpoint()
        for name in _WRITTEN:
            for draft in path.glob(f".{name}.*.draft"):
                draft.unlink()
        self.rejected_bytes: int = self.saved.notes["stream"]["rejected_bytes"] if self.saved else 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._rejects:
            self._rejects.close()
        if not any((self.path / name).exists() for name in _WRITTEN):
            (self.path / LOCK).unlink()
        self._lock.close()

    def _checkpoint(self) -> Fit | None:
        for path in self.path / FILE_NAME, self.path / UNFITTED:
            if path.exists():
                if "stream" not in (fit := Fit.read(path)).notes:
                    raise InputError(
                        f"{self.path} holds a batch fit, which a stream would replace. "
                        f"To go on from it, give another -o and --from {self.path}"
                    )
                return fit
        return None

    def save_fallback(self, fit: Fit, offset: int, digest: str) -> None:
        """`offset` and `digest` are of the file with its last line."""
        with replacing(self.path / FALLBACK) as draft:
            replace(fit, notes=fit.notes | {"last_line": [offset, digest]}).write(draft)

    def undo_half_line(self, feed: Feed) -> None:
        """Go back to the fallback if its line has gone on. It is dropped once anything else is read."""
        fallback = self.path / FALLBACK
        if not fallback.exists():
            return
        fit = Fit.read(fallback)
        offset, digest = fit.notes["last_line"]
        same = feed.replayable and feed.size() >= offset and feed.digest(offset) == digest
        if same and feed.size() == offset:
            return
        if same and feed.continues(offset):
            _log.info("The last line of the last run was only half written, so it is taken back")
            self.saved, feed.growing = fit, True
            self.rejected_bytes = fit.notes["stream"]["rejected_bytes"]
            with replacing(self.path / (FILE_NAME if "knowledge" in fit.notes else UNFITTED)) as draft:
                fit.write(draft)
            if "knowledge" not in fit.notes:
                (self.path / FILE_NAME).unlink(missing_ok=True)
            if not self.rejected_bytes:
                (self.path / REJECTED).unlink(missing_ok=True)
            elif (self.path / REJECTED).exists():
                self.reject(feed.name, [])
        fallback.unlink()

    def reject(self, source: str, rows: Sequence[Rejected]) -> None:
        if not self._rejects:
            self._rejects = (self.path / REJECTED).open("ab")
            # Rows past the checkpoint are read again. The user may also have emptied the file.
            self.rejected_bytes = self._rejects.truncate(min(self.rejected_bytes, self._rejects.tell()))
        frame = pl.DataFrame([(source, *row) for row in rows], REJECTED_SCHEMA, orient="row")
        self.rejected_bytes += self._rejects.write(encode(frame, "csv", header=not self.rejected_bytes))
        self._rejects.flush()

    def save(self, fit: Fit, run: dict[str, Any]) -> None:
        """Write the checkpoint, which is one file, and the other files, which a restart does not need."""
        if self._rejects:
            os.fsync(self._rejects.fileno())
        fitted = "knowledge" in fit.notes
        with replacing(self.path / (FILE_NAME if fitted else UNFITTED)) as draft:
            fit.write(draft)
        if fitted:
            (self.path / UNFITTED).unlink(missing_ok=True)
            with replacing(self.path / "workers.csv") as draft:
                write_table(worker_results(fit), draft, "csv")
            run = run | {"learned": fit.model.describe(fit.parameters, fit.labels)}
        with replacing(self.path / "run.json") as draft:
            draft.write_text(json.dumps(run, indent=2) + "\n")
