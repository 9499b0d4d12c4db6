"""Whole lines from a file, a growing file or a pipe, as they come."""

import hashlib
import os
import re
import select
import stat
import sys
import time
from pathlib import Path
from typing import NamedTuple

from mr_tbp.errors import InputError
from mr_tbp.io.read.options import MAX_LINE_BYTES

CHUNK_BYTES = 1 << 22
_CHECKED_BYTES = 1 << 14  # At each end of what was read: they tell whether a file is still the same.
_POLL_SECONDS = 0.01


class Lines(NamedTuple):
    data: bytes  # Whole lines, perhaps none.
    caught_up: bool  # No more was waiting to be read.
    ended: bool
    overlong: bool = False  # A line just before these was too long to keep.


class Feed:
    def __init__(self, source: str, follow: bool) -> None:
        self.name = "standard input" if source == "-" else str(Path(source).resolve())
        if source != "-" and Path(source).is_dir():
            raise InputError(f"{source} is a folder; a stream reads one file, or - for standard input")
        if source == "-" and not sys.stdin:
            raise InputError("standard input is closed")
        # Opening a named pipe would otherwise wait for its writer, deaf to signals.
        self._file = (
            os.dup(sys.stdin.fileno()) if source == "-" else os.open(source, os.O_RDONLY | os.O_NONBLOCK)
        )
        self.replayable = source != "-" and stat.S_ISREG(os.fstat(self._file).st_mode)
        self._follow = follow and self.replayable
        self.live = self._follow or not self.replayable
        self.offset = 0  # Of the first byte that is not yet given out.
        self.partial = b""  # Read, but without its line's end so far.
        self._seen = b""  # The last bytes read, to notice a file that was rewritten.
        self._skipped = 0  # Bytes of an overlong line.
        self._first_size = self.size()
        self.growing = False  # Then a last line counts only once it has its end.
        self._returns: bool | None = None  # Whether lines end with a carriage return alone.

    def close(self) -> None:
        os.close(self._file)

    def size(self) -> int:
        return os.fstat(self._file).st_size

    def digest(self, offset: int) -> str:
        """A fingerprint of the file's first `offset` bytes, taken from both their ends."""
        size = min(offset, _CHECKED_BYTES)
        ends = os.pread(self._file, size, 0) + os.pread(self._file, size, offset - size)
        return hashlib.sha256(ends).hexdigest()

    def continues(self, offset: int) -> bool:
        """Whether a file's line goes on at this offset."""
        return os.pread(self._file, 1, offset) not in b"\r\n"

    def seek(self, offset: int) -> None:
        self._with_line_feeds(os.pread(self._file, CHUNK_BYTES, 0))
        self.offset = os.lseek(self._file, offset, os.SEEK_SET)
        self._seen = os.pread(self._file, min(offset, 256), max(offset - 256, 0))

    def unread(self, data: bytes) -> None:
        self.partial, self.offset = data + self.partial, self.offset - len(data)

    def read(self, timeout: float) -> Lines:
        # With this size a file's chunks depend on the offset alone, and are the same after a restart.
        size = CHUNK_BYTES - len(self.partial) % CHUNK_BYTES
        data, ended = (self._from_file if self.replayable else self._from_pipe)(size, timeout)
        data = self._with_line_feeds(data)
        caught_up, overlong, start = len(data) < size, bool(self._skipped), 0
        if overlong:
            if not (start := data.find(b"\n") + 1) and not ended:
                self._skipped += len(data)
                return Lines(b"", caught_up, False)
            self.offset, self._skipped = self.offset + self._skipped + start, 0
        data = self.partial + data[start:]
        self.growing |= ended and self.replayable and self.size() > self._first_size
        cut = len(data) if ended and not self.growing else data.rfind(b"\n") + 1
        data, self.partial, self.offset = data[:cut], data[cut:], self.offset + cut
        if len(self.partial) > MAX_LINE_BYTES:
            self._skipped, self.partial = len(self.partial), b""
        return Lines(data, caught_up, ended, overlong)

    def _with_line_feeds(self, data: bytes) -> bytes:
        """Turn old Mac line ends into line feeds. The length stays the same, so offsets still hold."""
        if self._returns is None and (b"\n" in data or b"\r" in data):
            self._returns = b"\n" not in data
        return re.sub(rb"\r(?!\n)", b"\n", data) if self._returns else data

    def _from_file(self, size: int, timeout: float) -> tuple[bytes, bool]:
        deadline = time.monotonic() + timeout
        while True:
            position = os.lseek(self._file, 0, os.SEEK_CUR)
            if os.pread(self._file, len(self._seen), position - len(self._seen)) != self._seen:
                raise Replaced(f"{self.name} was cut short or rewritten while it was being read")
            # Asked before the read, so that the old file's last lines are not missed.
            moved = self._follow and self._moved()
            data = os.read(self._file, size)
            self._seen = data[-256:] or self._seen
            if moved and not data:
                raise Replaced(f"another file has taken the place of {self.name}")
            if data or not self._follow or time.monotonic() >= deadline:
                return data, not data and not self._follow
            time.sleep(_POLL_SECONDS)

    def _moved(self) -> bool:
        try:
            return not os.path.samestat(Path(self.name).stat(), os.fstat(self._file))
        except FileNotFoundError:
            return False

    def _from_pipe(self, most: int, timeout: float) -> tuple[bytes, bool]:
        pieces: list[bytes] = []
        size = 0
        while size < most and select.select([self._file], [], [], timeout)[0]:
            if not (piece := os.read(self._file, min(most - size, 1 << 18))):
                return b"".join(pieces), True
            pieces.append(piece)
            size += len(piece)
            # A full pipe means that more is coming, so wait briefly: large chunks are far cheaper.
            timeout = 0.005 if size >= 1 << 15 and len(piece) >= 1 << 12 else 0
        return b"".join(pieces), False


class Replaced(InputError):
    """The file changed under the stream. What was read before is sound."""
