"""Numba compiles a kernel for one set of argument types, or finds it in its cache."""

import logging
import os
import pickle
import shutil
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import llvmlite.binding
import numba
import numpy as np
from numba.extending import register_jitable

from mr_tbp.native import ahead, lanes_ir
from mr_tbp.native.cache import cache_folder, digest, reached
from mr_tbp.native.decorators import HELPERS
from mr_tbp.native.lanes import Lanes

# Sums may be reordered, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_OWN_SOURCES = [Path(file).read_bytes() for file in (__file__, lanes_ir.__file__)]
_SLOW_FUNCTIONS = 7  # A kernel with its helpers. So many take seconds to compile.
_config: Any = numba.config
_registered: set[Callable[..., Any]] = set()


def compiled(function: Callable[..., Any], arguments: tuple[Any, ...], kinds: Hashable) -> Callable[..., Any]:
    slow = len(reached(function)) >= _SLOW_FUNCTIONS
    if _config.DISABLE_JIT or (ahead.only_slow and not slow):
        return np.errstate(all="ignore")(function)  # Compiled code overflows and divides in silence too.
    for helper in set(HELPERS) - _registered:
        _register(helper)
    # Numba watches only the kernel's own file, and two processes that add different versions to one of
    # its indexes can mix them up. So each version of a kernel has a folder of its own.
    folder = cache_folder() / f"{function.__name__.strip('_')}-{digest(function, kinds, _toolchain())}"
    if not any(folder.glob("*/*.nbc")):
        _announce()
        if slow:
            ahead.wait()
        else:
            ahead.start()
    signature = tuple(map(numba.typeof, arguments))
    try:
        return _cached(function, signature, folder)
    except (EOFError, pickle.UnpicklingError, OSError):  # A file was cut short, or the disk is full.
        shutil.rmtree(folder, ignore_errors=True)
        return numba.njit(nogil=True, **_OPTIONS)(function)


def _register(helper: Callable[..., Any]) -> None:
    """Counting references to a helper's arrays at each call can double a loop's time.

    Where no array can be returned, `_nrt` turns that off, as in the documentation of `register_jitable`.
    """
    results = [get_type_hints(each, include_extras=True).get("return", Any) for each in reached(helper)]
    register_jitable(_nrt=not all(map(_only_numbers, results)), forceinline=True, **_OPTIONS)(helper)
    _registered.add(helper)


def _only_numbers(kind: Any) -> bool:
    if get_origin(kind) is tuple:
        return all(_only_numbers(part) for part in get_args(kind) if part is not ...)
    if hasattr(kind, "_fields"):
        return all(map(_only_numbers, get_type_hints(kind, include_extras=True).values()))
    return kind in (type(None), bool, int, float, np.int64, np.uint64, np.float64, Lanes)


def _cached(function: Callable[..., Any], signature: tuple[Any, ...], folder: Path) -> Callable[..., Any]:
    folder.mkdir(mode=0o700, exist_ok=True)
    # The folder is read when a function is decorated. The caller's own Numba code keeps its setting.
    usual, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    finally:
        _config.CACHE_DIR = usual
    own = Path(dispatcher.stats.cache_path)
    if own.parent != folder:  # Numba fell back on a folder that knows nothing of the digest.
        raise OSError(f"cannot write to {folder}")
    if not any(own.iterdir()):
        # Numba has a subfolder for each place of install, and a shipped Python is in a new one every run.
        for file in sorted(folder.glob("*/*.nb[ci]"), key=lambda file: file.suffix):
            with suppress(OSError):
                os.link(file, own / file.name)
    dispatcher.compile(signature)
    return dispatcher


@cache
def _toolchain() -> tuple[Any, ...]:
    """All that shapes the machine code, apart from the kernel."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    return (
        _OWN_SOURCES,
        numba.__version__,
        np.__version__,
        llvmlite.binding.get_host_cpu_name(),
        _config.BOUNDSCHECK,
        [(name, value) for name, value in settings if "CACHE" not in name],
    )


@cache
def _announce() -> None:
    logging.getLogger("mr_tbp").info(
        "Compiling what this run needs. That takes some seconds, once per machine"
    )
