"""The `mr-tbp` command. Its modules import nothing numerical until a command runs."""

import atexit
import gc
import logging
import os
import sys
from importlib import import_module

import click

from mr_tbp import __version__
from mr_tbp.api.platforms import require_posix
from mr_tbp.cli.checks import check_flags
from mr_tbp.cli.messages import Messages
from mr_tbp.errors import InputError, RunError

_COMMANDS = (
    "fit",
    "predict",
    "stream",
    "report",
    "next",
    "evaluate",
    "compare",
    "simulate",
    "models",
    "hadoop",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"mr_tbp.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if name in ("stream", "hadoop"):
            require_posix(f"mr-tbp {name}")
        if command:
            check_flags(command, ctx, arguments)
        return name, command, arguments


@click.group("mr-tbp", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Turn conflicting claims from many people into one truth per task, and see whom to trust."""


def main() -> None:
    if sys.stderr is None:
        # Else the next file to be opened would take its number, and get the libraries' messages.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.stderr = os.fdopen(2, "w")
    # The engines own the threads; idle BLAS threads would only spin and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage. Searching them, then and at exit, slows a small fit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("mr_tbp")
    log.handlers, log.propagate = [Messages()], False
    log.setLevel(logging.INFO)
    try:
        cli()
    except (InputError, RunError) as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        mistake = isinstance(
            error, FileNotFoundError | FileExistsError | PermissionError | NotADirectoryError
        )
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2 if mistake else 1)


def _fail(message: str, status: int) -> None:
    logging.getLogger("mr_tbp").info("Error: %s", message)
    sys.exit(status)
