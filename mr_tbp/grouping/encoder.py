"""Names numbered in order of first appearance, at a cost that does not grow with their count."""

import threading

import numpy as np
import polars as pl

from mr_tbp.core.names import NameIndex, refuse_twins
from mr_tbp.core.numbering import grown, places_in
from mr_tbp.core.texts import Texts, distinct_rows
from mr_tbp.native import kernel, machine


class NameEncoder:
    def __init__(self, known: NameIndex | None = None) -> None:
        self.index = NameIndex.of([])  # Replaced, never changed, so other threads may hold one.
        self._keys, self._slots = np.empty(0, np.uint64), np.empty(0, np.int32)
        self._checks = np.empty(0, np.uint64)
        self._lock = threading.Lock()
        if known:
            self.number(known.names)

    def __len__(self) -> int:
        return len(self.index)

    def number(self, names: pl.Series, distinct: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        """Whole numbers stand for their text. `distinct` is their `distinct_rows`, if already known."""
        codes, first = distinct or distinct_rows(names)
        names = names.gather(first).cast(pl.String)
        texts = Texts.of(names)
        # A second hash tells apart two names with one key, far quicker than fetching and comparing them.
        checks = names.hash().to_numpy()
        numbers = self._enrol(texts, texts.keys(), checks)
        for twin in np.flatnonzero(self._checks.take(numbers) != checks).tolist():
            refuse_twins(self.index.names[int(numbers[twin])], names[twin])
        return numbers.take(codes)

    def in_order(self) -> tuple[NameIndex, np.ndarray]:
        """The names in order of key, and each number's position among them."""
        order = np.argsort(self.index.keys)
        return self.index[order], places_in(order)

    def _enrol(self, names: Texts, keys: np.ndarray, checks: np.ndarray) -> np.ndarray:
        with self._lock:
            count, most = len(self), len(self) + len(keys)
            self._keys, self._checks = grown(self._keys, most), grown(self._checks, most)
            numbers, first = np.empty(most, np.int32), np.empty(most, np.uint32)
            if 2 * most > len(self._slots):
                self._slots = np.zeros(2 << most.bit_length(), np.int32)
                _enrol(self._keys[:count].copy(), self._keys, self._slots, 0, numbers, first)
            if added := int(_enrol(keys, self._keys, self._slots, count, numbers, first)):
                self._checks[count : count + added] = checks[first[:added]]
                joined = pl.concat([self.index.names, names[first[:added]].series()])
                if joined.n_chunks() > 1 + count // 2048:
                    joined = Texts.of(joined).series()
                self.index = NameIndex(joined, self._keys[: count + added])
        return numbers[: len(keys)]


@kernel
def _enrol(
    keys: np.ndarray, known: np.ndarray, slots: np.ndarray, count: int, numbers: np.ndarray, first: np.ndarray
) -> int:
    added, mask = 0, np.uint64(len(slots) - 1)
    for row in range(len(keys)):
        machine.prefetch(slots, keys[min(row + 16, len(keys) - 1)] & mask)
        slot = keys[row] & mask
        while slots[slot] and known[slots[slot] - 1] != keys[row]:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            known[count + added], first[added] = keys[row], row
            added += 1
            slots[slot] = count + added
        numbers[row] = slots[slot] - 1
    return added
