"""Holds rows and blocks in memory up to a budget, and in a temporary file beyond it."""

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import IO, TypeVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.names import NameIndex
from mr_tbp.errors import RunError
from mr_tbp.storage.records import from_bytes, to_bytes

Item = TypeVar("Item")
Spillable = Callable[[], Item]  # Call it to have the item back.

# Rows are kept in arrays so large that, once freed, they go back to the system. Unused pages cost nothing.
_SLAB_WORDS = 2**23


class SpillStore:
    def __init__(self, budget: int) -> None:
        self._room = budget
        self._lock = threading.Lock()
        self._slab = np.empty(0, np.uint64)
        self._file: IO[bytes] | None = None

    def close(self) -> None:
        # After a full disk, closing would try the failed write again.
        with suppress(OSError):
            if self._file:
                self._file.close()

    def put_buckets(self, words: np.ndarray, starts: np.ndarray) -> Callable[[range], np.ndarray]:
        """Packed rows. What is returned gives those of a run of buckets."""
        if self._fits(words.nbytes):
            kept = self._in_slab(words)
            return lambda run: kept[starts[run.start] : starts[run.stop]]
        places = self._spill(words.data) + 8 * starts
        return lambda run: np.frombuffer(self._fetch(places[run.start], places[run.stop]), np.uint64)

    def put_block(self, block: Block, crowd: NameIndex) -> Spillable[Block]:
        """Its workers are a part of `crowd`, which stays in memory."""
        rows = crowd.find(block.workers)
        arrays = block.starts, block.worker, block.value, block.weight, rows
        names = 32 * (len(block) + len(block.labels)) + block.tasks.estimated_size()
        if self._fits(sum(array.nbytes for array in arrays) + int(names)):
            return lambda: block
        data = to_bytes([replace(block, workers=NameIndex.of([])), rows])
        start, size = self._spill(memoryview(data)), len(data)

        def fetch() -> Block:
            stored, rows = from_bytes(self._fetch(start, start + size))
            return stored.with_workers(crowd.part(rows))

        return fetch

    def _fits(self, size: int) -> bool:
        with self._lock:
            self._room -= size
            return self._room >= 0

    def _in_slab(self, words: np.ndarray) -> np.ndarray:
        with self._lock:
            if len(self._slab) < len(words):
                self._slab = np.empty(max(len(words), _SLAB_WORDS), np.uint64)
            kept, self._slab = np.split(self._slab, [len(words)])
        kept[:] = words
        return kept

    def _spill(self, data: memoryview) -> int:
        with self._lock:
            try:
                # The file has no name, so even a killed run leaves nothing behind.
                file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                start = file.seek(0, os.SEEK_END)
                file.write(data)
                file.flush()
            except OSError as error:
                raise RunError(
                    f"could not spill claims to {tempfile.gettempdir()}: {error.strerror}. "
                    "Free some space there, or set TMPDIR to a larger disk."
                ) from error
        return start

    def _fetch(self, start: int, stop: int) -> bytes:
        with self._lock:
            assert self._file
            self._file.seek(start)
            return self._file.read(stop - start)
