"""Columns of text that kernels read in place, as Arrow's string views.

A view is two 64-bit words. The first four bytes are the text's length. Up to twelve bytes of text
follow, padded with zeros. A longer text has its first four bytes there, then the number of the
buffer that holds it, and its offset.
"""

import ctypes
from dataclasses import dataclass
from typing import Any

import nanoarrow
import numpy as np
import polars as pl

from mr_tbp.native import inline, kernel, machine

_INLINE = 12
_LOW = np.uint64(2**32 - 1)
_HALF = np.uint64(32)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SPAN_BITS = 30  # An offset has 32 bits, so a large array counts as several buffers.
_NO_BUFFERS = np.empty((0, 2), np.uint64)
_FEW = 4096  # Distinct texts whose table stays in the nearest cache.


@dataclass(frozen=True)
class Texts:
    views: np.ndarray  # uint64, two to a text.
    buffers: np.ndarray  # uint64: the address and the size of each.
    owner: Any = None  # What keeps that memory alive.

    @classmethod
    def of(cls, column: pl.Series) -> "Texts":
        """Whole numbers are written out, and a null is taken as empty."""
        if not len(column):
            return cls(np.empty((0, 2), np.uint64), _NO_BUFFERS)
        column = column.cast(pl.String)
        whole = (column.fill_null("") if column.has_nulls() else column).rechunk()
        (array,) = nanoarrow.c_array_stream(whole)
        _, views, *addresses, sizes = array.buffers
        buffers = np.empty((len(addresses), 2), np.uint64)
        if addresses:
            buffers[:, 0], buffers[:, 1] = addresses, (ctypes.c_uint64 * len(addresses)).from_address(sizes)
        memory = (ctypes.c_uint64 * (2 * len(array))).from_address(views + 16 * array.offset)
        return cls(np.frombuffer(memoryview(memory), np.uint64).reshape(-1, 2), buffers, array)

    @classmethod
    def within(cls, words: np.ndarray, views: np.ndarray) -> "Texts":
        """From what `view_words` gave."""
        starts = np.arange(0, words.nbytes + 1, 2**_SPAN_BITS, dtype=np.uint64)
        return cls(views, np.column_stack([words.ctypes.data + starts, words.nbytes - starts]), words)

    def __len__(self) -> int:
        return len(self.views)

    def __getitem__(self, rows: np.ndarray) -> "Texts":
        return Texts(self.views.take(rows, 0), self.buffers, self.owner)

    @property
    def lengths(self) -> np.ndarray:
        return self.views.view(np.uint32)[:, 0]

    def keys(self) -> np.ndarray:
        """Polars' own hash may change between versions, and the nodes of a cluster must agree."""
        keys = np.empty(len(self), np.uint64)
        _keys(self.views, self.buffers, keys)
        return keys

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Each text's number among the distinct ones as they first appear, and the rows where they do."""
        codes = np.empty(len(self), np.int32)
        for room in min(_FEW, len(self)), len(self):
            slots, first = np.zeros(1 << (2 * room).bit_length(), np.int32), np.empty(room, np.uint32)
            known = np.empty((room, 2), np.uint64)
            if (count := int(_distinct(self.views, self.buffers, slots, known, first, codes))) >= 0:
                break
        return codes, first[:count]

    def series(self) -> pl.Series:
        """A copy that stands alone."""
        offsets = np.zeros(len(self) + 1, np.int64)
        np.cumsum(self.lengths, out=offsets[1:])
        text = np.empty(offsets[-1] + 8, np.uint8)
        _join(self.views, self.buffers, offsets, text)
        parts = [None, offsets, text]
        array = nanoarrow.c_array_from_buffers(
            nanoarrow.large_string(), len(self), parts, validation_level="none"
        )
        # Polars would keep our memory for long texts, and its threads need the GIL to let go of that.
        return compact(pl.Series(array)) if self.lengths.max(initial=0) > _INLINE else pl.Series(array)


def compact(names: pl.Series) -> pl.Series:
    """A copy that does not keep the whole text buffer of its source alive."""
    return names + ""


def distinct_rows(column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """As `Texts.distinct`, for text or whole numbers."""
    if column.dtype == pl.String:
        return Texts.of(column).distinct()
    views = np.zeros((len(column), 2), np.uint64)
    views[:, 1] = column.fill_null(0).to_numpy()
    return Texts(views, _NO_BUFFERS).distinct()


@inline
def mix(state: np.uint64) -> np.uint64:
    """SplitMix64's finaliser, which is one-to-one."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inline
def length_of(views: np.ndarray, row: Any) -> int:
    return int(np.int64(views[np.uint64(row), 0] & _LOW))


@inline
def word_of(views: np.ndarray, buffers: np.ndarray, row: Any, start: int) -> np.uint64:
    """A text's eight bytes from `start`, a multiple of eight. The first is lowest, and zeros pad them."""
    head, rest, length = views[np.uint64(row), 0], views[np.uint64(row), 1], length_of(views, row)
    if length <= _INLINE:
        return rest >> _HALF if start else head >> _HALF | rest << _HALF
    # The last word is read so that it ends with the text, as the buffer may end there too.
    spare = max(0, start + 8 - length)
    offset = np.int64(rest >> _HALF) + start - spare
    return machine.read_word(buffers, rest & _LOW, offset) >> np.uint64(8 * spare)


@inline
def view_words(words: np.ndarray, place: int, length: int, views: np.ndarray, row: int) -> None:
    """Set a view to the text in `words` from `place`, which is padded as by `word_of`."""
    first = words[np.uint64(place)] if length else np.uint64(0)
    rest = first >> _HALF
    if length > _INLINE:
        rest = np.uint64(8 * place >> _SPAN_BITS | (8 * place & (1 << _SPAN_BITS) - 1) << 32)
    elif length > 8:
        rest |= words[np.uint64(place + 1)] << _HALF
    views[np.uint64(row), 0], views[np.uint64(row), 1] = np.uint64(length) | first << _HALF, rest


@inline
def _key(views: np.ndarray, buffers: np.ndarray, row: int) -> np.uint64:
    length = length_of(views, row)
    state = np.uint64(length) * _GOLDEN
    for start in range(0, length, 8):
        spare = np.uint64(8 * max(0, start + 8 - length))
        state = mix(state ^ word_of(views, buffers, row, start) << spare)
    return state


@kernel
def _keys(views: np.ndarray, buffers: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        keys[row] = _key(views, buffers, row)


@inline
def _same(views: np.ndarray, row: int, known: np.ndarray, code: Any, buffers: np.ndarray) -> bool:
    if views[row, 0] != known[code, 0]:
        return False
    if length_of(views, row) <= _INLINE:
        return views[row, 1] == known[code, 1]
    differing = np.uint64(0)
    for start in range(0, length_of(views, row), 8):
        differing |= word_of(views, buffers, row, start) ^ word_of(known, buffers, code, start)
    return not differing


@kernel
def _distinct(
    views: np.ndarray,
    buffers: np.ndarray,
    slots: np.ndarray,
    known: np.ndarray,
    first: np.ndarray,
    codes: np.ndarray,
) -> int:
    """Gives their count, or -1 if `known` has no room."""
    count, mask = 0, np.uint64(len(slots) - 1)
    # The slots come first, so that many can be on their way from memory at once.
    longest = 0
    for row in range(len(codes)):
        longest = max(longest, length_of(views, row))
        codes[row] = mix(views[row, 0] + views[row, 1] * _GOLDEN) & mask
    for row in range(len(codes) if longest > _INLINE else 0):
        if length_of(views, row) > _INLINE:
            codes[row] = _key(views, buffers, row) & mask
    for row in range(len(codes)):
        machine.prefetch(slots, codes[min(row + 16, len(codes) - 1)])
        slot = np.uint64(codes[row])
        while slots[slot] and not _same(views, row, known, np.uint32(slots[slot] - 1), buffers):
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            if count == len(first):
                return -1
            first[count], known[count, 0], known[count, 1] = row, views[row, 0], views[row, 1]
            slots[slot] = count = count + 1
        codes[row] = slots[slot] - 1
    return count


@kernel
def _join(views: np.ndarray, buffers: np.ndarray, offsets: np.ndarray, text: np.ndarray) -> None:
    for row in range(len(views)):
        for start in range(0, length_of(views, row), 8):
            word, place = word_of(views, buffers, row, start), np.uint64(offsets[row] + start)
            for byte in range(8):  # LLVM makes one store of this.
                text[place + np.uint64(byte)] = word >> np.uint64(8 * byte)
