import runpy
import shutil
from pathlib import Path

import click

from mr_tbp.engines.mapreduce.samples import SAMPLES
from mr_tbp.errors import InputError

_home = click.option("--home", type=Path, metavar="DIR", help="For its settings, data and logs.")


def _cluster(action: str, home: Path | None, *flags: str) -> None:
    runpy.run_path(str(SAMPLES / "cluster.py"))["main"](
        [action, *flags, *([f"--home={home}"] if home else [])]
    )


@click.group("hadoop")
def command() -> None:
    """Start or stop a Hadoop on this machine, or copy the sample settings."""


@command.command()
@_home
@click.option("--yarn", is_flag=True, help="Run YARN too, in a network namespace (Linux).")
@click.option("--port", default=9000, show_default=True, help="The name node's.")
def start(home: Path | None, yarn: bool, port: int) -> None:
    """Start a single node that listens on loopback only: eval "$(mr-tbp hadoop start)"."""
    _cluster("start", home, f"--port={port}", *["--yarn"] * yarn)


@command.command()
@_home
def stop(home: Path | None) -> None:
    """Stop it. HDFS keeps its files."""
    _cluster("stop", home)


@command.command()
@click.argument("folder", metavar="DIR", type=Path)
def settings(folder: Path) -> None:
    """Copy the sample settings and EMR's bootstrap action to a new folder, to edit."""
    if folder.exists():
        raise InputError(f"{folder} exists; name a new folder")
    shutil.copytree(SAMPLES, folder, ignore=shutil.ignore_patterns("__pycache__"))
