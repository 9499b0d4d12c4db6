from typing import Any

import click

from mr_tbp.cli.options import option_group
from mr_tbp.cli.read_options import spelling_options


@click.command("report")
@click.argument("folder", metavar="DIR")
@click.option("-o", "--output", metavar="FILE", help="Default: DIR/report.html.")
@click.option("--truth", metavar="FILE", help="Known truths to score against, as task,truth.")
@click.option("--since", metavar="OLD", help="The folder of an earlier run, to show what changed.")
@option_group("spelling", *spelling_options)
def command(
    folder: str, output: str | None, truth: str | None, since: str | None, spelling: dict[str, Any]
) -> None:
    """Write one offline HTML page of findings, and print its path."""
    from mr_tbp.io.remote.mirror import Mirror
    from mr_tbp.report.analysis import analysis_of
    from mr_tbp.report.folder import Folder
    from mr_tbp.report.page import page

    results = Folder(folder)
    with Mirror() as mirror:
        evaluation = analysis_of(results).evaluate(mirror.copy(truth), **spelling) if truth else None
    click.echo(results.save_report(page(results, evaluation, Folder(since) if since else None), output))
