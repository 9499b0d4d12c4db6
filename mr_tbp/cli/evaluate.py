import json
from typing import Any

import click

from mr_tbp.cli.options import option_group
from mr_tbp.cli.read_options import spelling_options


@click.command("evaluate")
@click.argument("folder", metavar="DIR")
@click.argument("truth", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@option_group("spelling", *spelling_options)
def command(folder: str, truth: str | None, as_json: bool, spelling: dict[str, Any]) -> None:
    """Score the results against known truths, given as task,truth, or else against the fit's gold."""
    from mr_tbp.io.remote.mirror import Mirror
    from mr_tbp.report.analysis import analysis_of
    from mr_tbp.report.evaluation import as_text
    from mr_tbp.report.folder import Folder

    with Mirror() as mirror:
        evaluation = analysis_of(Folder(folder)).evaluate(mirror.copy(truth), **spelling)
    click.echo(json.dumps(evaluation, indent=2) if as_json else as_text(evaluation))
