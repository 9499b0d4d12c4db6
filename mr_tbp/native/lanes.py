"""A short vector of float64 in one register, for use inside kernels.

A task has too few claims for LLVM to vectorise its loops, but the same sum is needed for every
difficulty level. So the levels are the lanes. Lanes take + - * / with each other and with numbers.
The functions here are declarations; `lanes_ir` holds their code.
"""

from typing import Any

import numpy as np

Lanes = Any
Width = tuple[int, ...]


def width_for(count: int) -> Width:
    """The narrowest vector with `count` lanes, as a tuple whose length a kernel compiles in."""
    return (0,) * max(4, 1 << (count - 1).bit_length())


def load(array: np.ndarray, offset: int, width: Width) -> Lanes:
    """The elements from `offset` on, counted as in the flattened array."""


def store(array: np.ndarray, offset: int, value: Lanes) -> None:
    """The reverse of `load`."""


def add_to(array: np.ndarray, offset: int, value: Lanes) -> None:
    """Load, add and store."""


def splat(value: float, width: Width) -> Lanes:
    """The same number in every lane."""


def pair(first: Lanes, second: Lanes) -> Lanes:
    """One vector of twice the width, to work on two claims at once."""


def swapped(value: Lanes) -> Lanes:
    """A pair with its halves exchanged."""


def first(value: Lanes) -> Lanes:
    """A pair's first half."""


def total(value: Lanes) -> Any:
    """The sum of the lanes."""


def highest(value: Lanes) -> Any:
    """The greatest lane."""


def maximum(left: Lanes, right: Lanes) -> Lanes:
    """Lane by lane."""


def minimum(left: Lanes, right: Lanes) -> Lanes:
    """Lane by lane."""


def below(left: Lanes, right: Lanes) -> Lanes:
    """1 in the lanes where left < right, and 0 in the others."""


def sqrt(value: Lanes) -> Lanes:
    """Lane by lane."""


def log(value: Lanes) -> Lanes:
    """Lane by lane, for positive normal numbers."""


def exp(value: Lanes) -> Lanes:
    """Lane by lane. Arguments beyond ±700 are taken as ±700."""
