"""Memory access that Numba lacks, for use inside kernels. `lanes_ir` holds the compiled forms."""

import ctypes
from typing import Any

import numpy as np


def prefetch(array: np.ndarray, offset: Any) -> None:
    """Start to bring this element of the flattened array into the cache. It reads nothing, so any will do."""


def read_word(buffers: np.ndarray, number: Any, offset: Any) -> Any:
    """Eight bytes as a uint64. Each row of `buffers` is an address and a size in bytes."""
    address, size = map(int, buffers[number])
    if not 0 <= int(offset) <= size - 8:
        raise IndexError("the word is outside its buffer")
    return np.frombuffer(ctypes.string_at(address + int(offset), 8), np.uint64)[0]
