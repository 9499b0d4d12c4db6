"""What the operating system does not allow is refused in words, before it can crash or hang."""

import os
import sys

from mr_tbp.errors import InputError, RunError

_process: int | None = None  # The one that started the threads of Polars.


def require_posix(what: str) -> None:
    if sys.platform == "win32":
        raise InputError(f"{what} needs Linux or macOS; on Windows, run it inside WSL")


def refuse_forked() -> None:
    """A fork copies a thread pool without its threads, so work that is sent to it would wait for ever."""
    global _process
    _process = _process or os.getpid()
    if _process != os.getpid():
        raise RunError(
            "mr_tbp cannot run in a process that was forked after mr_tbp was used, as Polars would hang. "
            'Start the processes with multiprocessing.get_context("spawn"), or use threads'
        )
