import signal
import sys
from pathlib import Path
from threading import Event
from typing import Any

import click

from mr_tbp.cli.options import Sectioned, model_options, option_group, plan_fields
from mr_tbp.cli.read_options import read_options

_POSITIVE = click.FloatRange(0, 10**9, min_open=True)
# A stream refuses these with a reason, so they are accepted but not offered.
_FOR_FIT = "wide", "sheet", "order", "worker_per", "ignore_gold"

_stream_options = option_group(
    "tuning",
    click.option(
        "--claims-per-task", type=click.IntRange(1, 10**9), metavar="N", help="Close a task at its Nth claim."
    ),
    click.option(
        "--quiet-time",
        type=_POSITIVE,
        metavar="SECONDS",
        help="On a pipe or with --follow, close a task that has had no claim for this long. "
        "Default: 10, or 600 with --claims-per-task.",
    ),
    click.option(
        "--max-open",
        type=click.IntRange(1, 10**9),
        metavar="CLAIMS",
        help="Past this many open claims, close the longest idle tasks. Default: 2,000,000.",
    ),
    click.option(
        "--half-life",
        type=float,
        metavar="CLAIMS",
        help="Follow workers who drift: a claim counts half once its worker has made this many more.",
    ),
)


@click.command("stream", cls=Sectioned)
@click.argument("claims")
@click.option("-o", "--output", required=True, type=Path, metavar="DIR", help="The folder for the state.")
@click.option("--follow", is_flag=True, help="At the end of the file, wait for more.")
@click.option("--from", "start", type=Path, metavar="DIR", help="Start from this fit or stream.")
@click.option(
    "--new-input", is_flag=True, help="Accept a file other than the one that the stream was reading."
)
@_stream_options
@click.option(
    "--checkpoint-seconds",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="The time between checkpoints. Default: 1, or more when the state is large.",
)
@model_options
@read_options
def command(modelling: dict[str, Any], reading: dict[str, Any], **request: Any) -> None:
    """Learn as claims arrive, and print each truth as a JSON line when its task closes.

    CLAIMS is a file of CSV, TSV or JSON Lines, or - for standard input. Run it again to resume.
    """
    stop = Event()

    def ask_to_stop(number: int, frame: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    signal.signal(signal.SIGTERM, ask_to_stop)
    signal.signal(signal.SIGINT, ask_to_stop)
    # Refits and checkpoints run in threads, and must not hold a truth up for the usual 5 ms at a time.
    sys.setswitchinterval(0.0001)

    from mr_tbp.api.plan import Plan
    from mr_tbp.api.streaming import StreamRequest, stream
    from mr_tbp.io.read.options import ReadOptions

    wanted = StreamRequest(plan=Plan(**plan_fields(modelling)), reading=ReadOptions(**reading), **request)
    stream(wanted, sys.stdout.fileno() if sys.stdout else None, stop.is_set)


for _option in command.params:
    if isinstance(_option, click.Option) and _option.name in _FOR_FIT:
        _option.hidden = True
