"""On a machine's first run, a second process compiles the slow kernels while this one compiles the rest.

Numba compiles one function at a time in a process, so threads would not help. The two meet only in the cache.
"""

import atexit
import subprocess
import sys
from contextlib import suppress

only_slow = False  # Set by the second process, which runs the other kernels as plain Python.

_command: list[str] = []
_process: subprocess.Popen[bytes] | None = None


def offer(module: str, *arguments: str) -> None:
    """Name a module to run if anything must be compiled. It calls the slow kernels on a tiny input."""
    if not only_slow:
        _command[:] = sys.executable, "-P", "-m", module, *arguments


def start() -> None:
    global _process
    if _command and not _process:
        quiet = subprocess.DEVNULL
        with suppress(OSError):  # Whatever the second process leaves undone, this one compiles.
            _process = subprocess.Popen(_command, stdin=quiet, stdout=quiet, stderr=quiet)
            atexit.register(_stop, _process)


def wait() -> None:
    if _process:
        _process.wait()


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
