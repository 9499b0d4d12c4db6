"""Calling kernels: find the object code for these argument types, or have it compiled."""

import ctypes
import getpass
import hashlib
import logging
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mr_tbp.core.files import replacing

Function = TypeVar("Function", bound=Callable[..., Any])
# Per argument: ("array", dtype, dimensions), ("int",), ("float",) or ("constant", tuple).
Signature = tuple[tuple[Any, ...], ...]

HELPERS: list[Callable[..., Any]] = []
_LOCK = threading.Lock()
_log = logging.getLogger("mr_tbp")


def inline(function: Function) -> Function:
    """Let kernels call this function. From Python it stays an ordinary function."""
    HELPERS.append(function)
    return function


def kernel(function: Callable[..., Any]) -> Callable[..., float]:
    """Compile a serial loop that releases the GIL and returns a number or nothing.

    It takes C-contiguous arrays, ints, floats, and tuples of ints, which are compiled in.
    Outputs and scratch space are passed in. NUMBA_BOUNDSCHECK=1 runs it with checked indexing.
    """
    loaded: dict[Signature, Callable[..., float]] = {}

    @wraps(function)
    def call(*arguments: Any) -> float:
        signature, flat = _flatten(arguments)
        if signature not in loaded:
            with _LOCK:
                loaded[signature] = loaded.get(signature) or _load(function, signature)
        return loaded[signature](*(arguments if _checked() else flat))

    return call


@cache
def _checked() -> bool:
    return os.environ.get("NUMBA_BOUNDSCHECK") == "1"


def _flatten(arguments: tuple[Any, ...]) -> tuple[Signature, list[Any]]:
    signature: list[tuple[Any, ...]] = []
    flat: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if not argument.flags.c_contiguous:
                raise TypeError("kernels take C-contiguous arrays")
            signature.append(("array", argument.dtype, argument.ndim))
            flat += [argument.ctypes.data, *argument.shape]
        elif isinstance(argument, tuple):
            signature.append(("constant", argument))
        elif isinstance(argument, float | np.floating):
            signature.append(("float",))
            flat.append(float(argument))
        else:
            signature.append(("int",))
            flat.append(int(argument))
    return tuple(signature), flat


def _load(function: Callable[..., Any], signature: Signature) -> Callable[..., float]:
    if _checked():
        from mr_tbp.native.compiler import checked

        return checked(function)
    import llvmlite.binding as llvm

    machine, host = _machine()
    digest = hashlib.sha256(repr((host, function.__name__, signature)).encode())
    for part in sorted({*_sources(function), *_own_sources()}):
        digest.update(part)
    symbol = f"{function.__name__.strip('_')}_{digest.hexdigest()[:24]}"
    path = _cache_folder() / f"{symbol}.o"
    code = path.read_bytes() if path.exists() else b""
    # The checksum keeps a damaged file from being run.
    if hashlib.sha256(code[32:]).digest() != code[:32]:
        _announce()
        from mr_tbp.native.compiler import object_code

        body = object_code(function, signature, symbol, machine)
        code = hashlib.sha256(body).digest() + body
        with replacing(path) as draft:
            draft.write_bytes(code)
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code[32:]))
    _engine().finalize_object()
    types: list[Any] = []
    for kind, *detail in signature:
        if kind == "array":
            types += [ctypes.c_void_p, *[ctypes.c_int64] * detail[1]]
        elif kind != "constant":
            types.append(ctypes.c_double if kind == "float" else ctypes.c_int64)
    return ctypes.CFUNCTYPE(ctypes.c_double, *types)(_engine().get_function_address(symbol))


@cache
def _announce() -> None:
    _log.info("Compiling what this run needs. That takes some seconds, once per machine")


@cache
def _read(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _own_sources() -> list[bytes]:
    return [path.read_bytes() for path in Path(__file__).parent.glob("*.py")]


def _sources(function: Callable[..., Any]) -> Iterator[bytes]:
    """All that the compiled code depends on: its file, and the helpers and constants it names."""
    yield _read(Path(function.__code__.co_filename))
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, int | float | np.generic):
            yield f"{name}={value!r}".encode()
        elif callable(value) and value in HELPERS:
            yield from _sources(value)


def _cache_folder() -> Path:
    """The user's cache, or a private temporary folder where there is no home, as under YARN."""
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    for folder in Path(home, "mr_tbp"), Path(tempfile.gettempdir(), f"mr_tbp-kernels-{user}"):
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        # The files are run, so nobody else may have written them.
        private = os.name == "nt" or (folder.lstat().st_uid == user and not folder.lstat().st_mode & 0o022)
        if private and os.access(folder, os.W_OK):
            return folder
    return Path(tempfile.mkdtemp(prefix="mr_tbp-kernels-"))


def _new_machine() -> tuple[Any, str]:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = target.create_target_machine(cpu, features, opt=3, codemodel="jitdefault", jit=True)
    return machine, f"{target.triple} {cpu} {features}"


_machine = cache(_new_machine)


@cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_machine()[0])
