import logging
from typing import Any

import click

from mr_tbp.cli.messages import showing_progress
from mr_tbp.cli.options import Sectioned, input_options, model_options, option_group, plan_fields
from mr_tbp.cli.read_options import format_option, read_options
from mr_tbp.cli.runner_options import only_described, runner_options


@click.command("fit", cls=Sectioned)
@click.argument("claims", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder for the results.")
@model_options
@option_group(
    "known", click.option("--gold", metavar="FILE", help="Known truths, as task,truth."), *input_options
)
@option_group(
    "rounds",
    click.option("--max-rounds", type=click.IntRange(0), metavar="N", help="Stop after this many rounds."),
    click.option(
        "--tol", type=click.FloatRange(0), metavar="X", help="Stop at a smaller change. 0 runs every round."
    ),
)
@click.option("--resume", is_flag=True, help="Go on from the last round that DIR holds.")
@read_options
@format_option
@runner_options
def command(
    claims: tuple[str, ...],
    output: str,
    modelling: dict[str, Any],
    known: dict[str, Any],
    rounds: dict[str, Any],
    resume: bool,
    reading: dict[str, Any],
    form: str,
    running: dict[str, Any],
) -> None:
    """Find the truths. CLAIMS are files, folders or globs with rows of task,worker,label."""
    if only_described(running, output):
        return
    from mr_tbp.api.fitting import fitting
    from mr_tbp.api.plan import Plan
    from mr_tbp.api.run import check_output
    from mr_tbp.io.read.claims import ClaimSource, ReadOptions

    source = ClaimSource(list(claims), ReadOptions(**reading))
    wanted = Plan(
        **plan_fields(modelling), **known, **rounds, runner=running.pop("runner"), runner_options=running
    )
    check_output(output, form, source, wanted)
    with showing_progress(), fitting(source, wanted, output, resume) as run:
        run.write(output, form)
    del run  # A large crowd's parameters should not stay in memory beside the summary's.
    summarise(output)


def summarise(output: str) -> None:
    from mr_tbp.report.summary import summary

    logging.getLogger("mr_tbp").info("%s", summary(output))
