import logging

import click

_COUNT = click.IntRange(1, 10**12)


@click.command("next")
@click.argument("folder", metavar="DIR")
@click.option("--budget", type=_COUNT, metavar="N", help="Share out N more claims, the most urgent first.")
@click.option("--check", type=_COUNT, metavar="N", help="Draw N tasks for an expert to settle as gold.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="For another draw of --check.")
def command(folder: str, budget: int | None, check: int | None, seed: int) -> None:
    """Print as CSV which tasks should get more claims, or an expert's answer."""
    from mr_tbp.io.write.encode import encode
    from mr_tbp.report.analysis import analysis_of
    from mr_tbp.report.folder import Folder

    if budget and not check:
        advice = analysis_of(Folder(folder)).advise(budget)
        tasks, lines = advice.tasks, advice.expectations
    elif check and not budget:
        tasks = analysis_of(Folder(folder)).to_check(check, seed)
        lines = [
            "Fill in the column `truth`, without looking at the answers, and give the file to fit --gold."
        ]
    else:
        raise click.UsageError("give either --budget N or --check N.")
    logging.getLogger("mr_tbp").info("\n".join(lines))
    click.echo(encode(tasks, "csv"), nl=False)
