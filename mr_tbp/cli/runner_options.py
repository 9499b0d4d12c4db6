"""Flags that say where a run happens."""

import json
from typing import Any

import click

from mr_tbp.cli.options import option_group

_RUNNERS = ["embedded", "inline", "local", "hadoop", "emr", "spark"]
_COUNT = click.IntRange(1)

runner_options = option_group(
    "running",
    click.option("--runner", type=click.Choice(_RUNNERS), default="embedded", show_default=True),
    click.option("--threads", type=_COUNT, metavar="N", help="Cores to use on this machine. Default: all."),
    click.option("--block-size", type=_COUNT, metavar="CLAIMS", help="About how large a block is."),
    click.option("--work-dir", metavar="DIR", help="Where jobs keep their files while the run lasts."),
    click.option("--reducers", type=_COUNT, metavar="N", help="Default: chosen from the data."),
    click.option("--python", metavar="PATH", help="The nodes' Python, which has mr-tbp installed."),
    click.option("--ship-env", flag_value=True, default=None, help="Send this Python to the nodes."),
    click.option("--queue", metavar="NAME", help="The YARN queue."),
    click.option("-D", "--define", multiple=True, metavar="KEY=VALUE", help="A Hadoop or Spark setting."),
    click.option(
        "--conf", multiple=True, metavar="FILE", help="mrjob settings: see `mr-tbp hadoop settings`."
    ),
    click.option("--spark-master", metavar="URL", help="Default: local[*]."),
    click.option("--cluster-id", metavar="ID", help="Your own EMR cluster, which is never terminated."),
    click.option("--instance-type", metavar="TYPE", help="For a new EMR cluster."),
    click.option("--instances", type=_COUNT, metavar="N", help="A new EMR cluster's core nodes."),
    click.option("--dry-run", flag_value=True, default=None, help="Print what EMR would create, and stop."),
)


def only_described(running: dict[str, Any], output: str) -> bool:
    """Does `--dry-run`'s work, if it was given."""
    from mr_tbp.api.runners import dry_run, use_region

    options = {name: value for name, value in running.items() if name not in ("runner", "dry_run")}
    if not running.pop("dry_run", False):
        use_region(running["runner"], options)
        return False
    click.echo(json.dumps(dry_run(running["runner"], options, output), indent=2))
    return True
