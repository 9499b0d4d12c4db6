"""What the command says on standard error: plain lines and, on a terminal, a progress bar."""

import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

_BAR_WIDTH = 24


class Messages(logging.Handler):
    """A record may have `done`, the share of its step that is done, or be `transient`.

    On a terminal either gives way to the next line.
    """

    _erase = ""

    def emit(self, record: logging.LogRecord) -> None:
        text, done = record.getMessage(), getattr(record, "done", None)
        transient = (done is not None or getattr(record, "transient", False)) and sys.stderr.isatty()
        if transient and done is not None:
            text = bar(done, record.relativeCreated / 1000, text)
        if transient:
            # A line that wraps could not be erased.
            text = text[: shutil.get_terminal_size().columns - 1]
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        try:
            click.echo(f"{self._erase}{prefix}{text}", err=True, nl=not transient)
        except OSError:
            # Nobody is listening any more, which is no reason to lose the run.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        self._erase = "\r\x1b[K" if transient else ""


def bar(done: float, seconds: float, text: str) -> str:
    done = min(max(done, 0), 1)
    minutes, seconds = divmod(int(seconds), 60)
    return f"[{'#' * int(done * _BAR_WIDTH):-<{_BAR_WIDTH}}] {done:4.0%} {minutes}:{seconds:02} {text}"


@contextmanager
def showing_progress() -> Iterator[None]:
    """On a terminal, let through the debug records that only move the bar."""
    log = logging.getLogger("mr_tbp")
    level = log.level
    if sys.stderr.isatty():
        log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.setLevel(level)
