"""`kernel` and `inline`. Numba is slow to import, so that waits until a kernel is called."""

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

HELPERS: list[Callable[..., Any]] = []
_LOCK = threading.Lock()


def inline(function: Function) -> Function:
    """Let kernels call this function. From Python it stays an ordinary function.

    One that is annotated to return only numbers or nothing costs nothing to call, but cannot allocate:
    pass it scratch space, or annotate its result as `Any`.
    """
    HELPERS.append(function)
    return function


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial function that releases the GIL.

    It takes arrays, numbers and (named) tuples of them, by position. It may allocate, raise and return
    any of these. Division by zero gives infinity or NaN, as in NumPy.
    """
    versions: dict[Hashable, Callable[..., Any]] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        kinds = _kind(arguments)
        if kinds not in versions:
            from mr_tbp.native.compiler import compiled

            with _LOCK:
                if kinds not in versions:
                    versions[kinds] = compiled(function, arguments, kinds)
        return versions[kinds](*arguments)

    return call


def _kind(value: Any) -> Any:
    """What decides a value's Numba type, found far faster than by `numba.typeof`."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous or 2 * flags.f_contiguous, flags.writeable
    if isinstance(value, tuple):
        return type(value), getattr(value, "_fields", ()), *map(_kind, value)
    return type(value)
