import logging

import click


@click.command("next")
@click.argument("folder", metavar="DIR")
@click.option("--budget", required=True, type=click.IntRange(1, 10**12), metavar="N", help="Claims to buy.")
def command(folder: str, budget: int) -> None:
    """Print as CSV which tasks should get the next N claims, the most urgent first."""
    from mr_tbp.io.write.encode import encode
    from mr_tbp.report.allocation import advise
    from mr_tbp.report.folder import Folder

    advice = advise(Folder(folder), budget)
    logging.getLogger("mr_tbp").info("\n".join(advice.expectations))
    click.echo(encode(advice.tasks, "csv"), nl=False)
