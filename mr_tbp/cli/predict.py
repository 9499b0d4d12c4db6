from pathlib import Path
from typing import Any

import click

from mr_tbp.cli.fit import summarise
from mr_tbp.cli.messages import showing_progress
from mr_tbp.cli.options import Sectioned, input_options, option_group
from mr_tbp.cli.read_options import format_option, read_options
from mr_tbp.cli.runner_options import only_described, runner_options


@click.command("predict", cls=Sectioned)
@click.argument("claims", nargs=-1, required=True)
@click.option("--from", "saved", required=True, metavar="DIR", help="The folder of a fit or a stream.")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder for the results.")
@option_group("known", *input_options)
@click.option("--round/--no-round", default=None, help="Round the truths to whole numbers.")
@read_options
@format_option
@runner_options
def command(
    claims: tuple[str, ...],
    saved: str,
    output: str,
    known: dict[str, Any],
    reading: dict[str, Any],
    form: str,
    running: dict[str, Any],
    **plan: Any,
) -> None:
    """Find the truths of new claims under saved parameters."""
    if only_described(running, output):
        return
    from mr_tbp.api.checkpoints import load_fit
    from mr_tbp.api.fitting import predicting
    from mr_tbp.api.plan import Plan
    from mr_tbp.api.run import check_output
    from mr_tbp.errors import InputError
    from mr_tbp.io.read.claims import ClaimSource, ReadOptions

    if Path(saved).resolve() in (Path(output).resolve(), Path(output, "parameters.npz").resolve()):
        raise InputError("-o is the folder of --from, whose results it would replace; give another")
    source = ClaimSource(list(claims), ReadOptions(**reading))
    wanted = Plan(**plan, **known, runner=running.pop("runner"), runner_options=running)
    check_output(output, form, source, wanted)
    with showing_progress(), predicting(source, load_fit(saved), wanted, output) as run:
        run.write(output, form)
    summarise(output)
