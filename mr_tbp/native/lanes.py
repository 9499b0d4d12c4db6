"""A short vector of float64 in one register, for use inside kernels.

A task has too few claims for LLVM to vectorise its loops, but the same sum is needed for every
difficulty level. So the levels are the lanes. Lanes take + - * / with each other and with numbers.
The functions here are the plain forms, which run under NUMBA_DISABLE_JIT=1. `lanes_ir` has the compiled ones.
"""

from typing import Annotated, Any

import numpy as np

Lanes = Annotated[Any, "lanes"]
Width = tuple[int, ...]


class _Vector(np.ndarray):
    """A value, as in compiled code: `+=` makes a new one and leaves its other names alone."""

    __iadd__: Any = np.ndarray.__add__
    __isub__: Any = np.ndarray.__sub__
    __imul__: Any = np.ndarray.__mul__
    __itruediv__: Any = np.ndarray.__truediv__


def _vector(values: Any) -> Lanes:
    return np.array(values, np.float64).view(_Vector)


def _span(array: np.ndarray, offset: int, count: int) -> np.ndarray:
    if not 0 <= int(offset) <= array.size - count:
        raise IndexError("the lanes are outside their array")
    return array.reshape(-1)[int(offset) : int(offset) + count]


def width_for(count: int) -> Width:
    """The narrowest vector with `count` lanes, as a tuple whose length a kernel compiles in."""
    return (0,) * max(4, 1 << (count - 1).bit_length())


def load(array: np.ndarray, offset: int, width: Width) -> Lanes:
    """The elements from `offset` on, counted as in the flattened array."""
    return _vector(_span(array, offset, len(width)))


def store(array: np.ndarray, offset: int, value: Lanes) -> None:
    """The reverse of `load`."""
    _span(array, offset, len(value))[:] = value


def add_to(array: np.ndarray, offset: int, value: Lanes) -> None:
    """Load, add and store."""
    _span(array, offset, len(value))[:] += value


def splat(value: float, width: Width) -> Lanes:
    """The same number in every lane."""
    return _vector([value] * len(width))


def pair(first: Lanes, second: Lanes) -> Lanes:
    """One vector of twice the width, to work on two claims at once."""
    return _vector([*first, *second])


def swapped(value: Lanes) -> Lanes:
    """A pair with its halves exchanged."""
    return np.roll(value, len(value) // 2)


def first(value: Lanes) -> Lanes:
    """A pair's first half."""
    return value[: len(value) // 2]


def total(value: Lanes) -> Any:
    """The sum of the lanes."""
    return np.asarray(value).sum()


def highest(value: Lanes) -> Any:
    """The greatest lane."""
    return np.asarray(value).max()


def maximum(left: Lanes, right: Lanes) -> Lanes:
    """Lane by lane."""
    return _vector(np.where(left > right, left, right))


def minimum(left: Lanes, right: Lanes) -> Lanes:
    """Lane by lane."""
    return _vector(np.where(left < right, left, right))


def below(left: Lanes, right: Lanes) -> Lanes:
    """1 in the lanes where left < right, and 0 in the others."""
    return _vector(left < right)


def sqrt(value: Lanes) -> Lanes:
    """Lane by lane."""
    return np.sqrt(value)


def log(value: Lanes) -> Lanes:
    """Lane by lane, for positive normal numbers."""
    return np.log(value)


def exp(value: Lanes) -> Lanes:
    """Lane by lane. Arguments beyond ±700 are taken as ±700."""
    return np.exp(value.clip(-700, 700))
