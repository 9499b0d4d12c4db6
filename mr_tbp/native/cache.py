"""Where compiled kernels are kept, and the digest that tells one version of a kernel from another."""

import atexit
import getpass
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from mr_tbp.native.decorators import HELPERS

_LIBRARIES = {"numpy", "numba", *sys.stdlib_module_names}


@cache
def cache_folder() -> Path:
    """The user's cache, or a private temporary folder where there is no home, as under YARN."""
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    usual = Path(home or os.path.expanduser("~/.cache"), "mr_tbp")  # noqa: PTH111 (Path's raises with no home)
    for folder in usual, Path(tempfile.gettempdir(), f"mr_tbp-kernels-{user}"):
        if folder.parts[0] == "~":
            continue
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        # The files are run, so nobody else may have written them.
        private = os.name == "nt" or (folder.lstat().st_uid == user and not folder.lstat().st_mode & 0o022)
        if private and os.access(folder, os.W_OK):
            return folder.absolute()
    folder = Path(tempfile.mkdtemp(prefix="mr_tbp-kernels-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def digest(function: Callable[..., Any], *context: Any) -> str:
    """Changes with the function, and with each helper and constant that it reaches, in any file.

    It reads the loaded code, as the files may have been edited since they were imported.
    """
    parts = sys.implementation.cache_tag, context, *_function(function, set())
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def reached(function: Callable[..., Any]) -> set[Any]:
    """The function and all the helpers that it calls, directly or not."""
    list(_function(function, seen := set[Any]()))
    return seen


def _function(function: Any, seen: set[Any]) -> Iterator[Any]:
    seen.add(function)
    names: list[str] = []
    yield function.__module__, function.__qualname__  # Numba imports the module when it loads the code.
    yield from _code(function.__code__, names)
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    named = [function.__globals__[name] for name in names if name in function.__globals__]
    for value in function.__defaults__, *closure, *named:
        yield from _value(value, names, seen)


def _code(code: CodeType, names: list[str]) -> Iterator[Any]:
    """Also collects the globals and attributes that the code names."""
    names += code.co_names
    yield code.co_code, code.co_names, code.co_varnames
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code(constant, names)
        else:
            yield sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant


def _value(value: Any, names: list[str], seen: set[Any]) -> Iterator[Any]:
    if isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, tuple):
        yield type(value), getattr(value, "_fields", len(value))
        for item in value:
            yield from _value(item, names, seen)
    elif isinstance(value, FunctionType) and value in HELPERS and value not in seen:
        yield from _function(value, seen)
    elif isinstance(value, ModuleType | type):
        yield value.__name__, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
        if value.__name__.partition(".")[0] not in _LIBRARIES:
            for name in sorted(vars(value).keys() & names):
                yield from _value(getattr(value, name), [other for other in names if other != name], seen)
    elif callable(value):
        yield getattr(value, "__module__", None), getattr(value, "__name__", None)
    elif " at 0x" not in repr(value):  # Numba cannot compile in an object that has only an address.
        yield value
