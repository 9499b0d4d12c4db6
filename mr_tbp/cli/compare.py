import json
from typing import Any

import click

from mr_tbp import catalog
from mr_tbp.cli.read_options import read_options


@click.command("compare")
@click.argument("claims", nargs=-1, required=True)
@click.option("--gold", required=True, metavar="FILE", help="Known truths, as task,truth.")
@click.option("--type", "kind", type=click.Choice(list(catalog.DEFAULTS)), help="What the labels are.")
@click.option(
    "--model",
    "models",
    multiple=True,
    type=click.Choice(list(catalog.MODELS)),
    metavar="NAME",
    help="Try only this model. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@read_options
def command(
    claims: tuple[str, ...],
    gold: str,
    kind: str | None,
    models: tuple[str, ...],
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Score the models that fit these claims, on gold that they did not see."""
    from mr_tbp.api.comparing import compare
    from mr_tbp.io.read.claims import ReadOptions
    from mr_tbp.report.comparison import as_text

    comparison = compare(list(claims), ReadOptions(**reading), gold, kind, models)
    click.echo(json.dumps(comparison, indent=2) if as_json else as_text(comparison))
