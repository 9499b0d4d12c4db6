"""The rounds of a fit, with their checkpoints and progress messages."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace

from mr_tbp.api import checkpoints
from mr_tbp.api.plan import Plan
from mr_tbp.core import loop
from mr_tbp.core.contract import Parameters, Tables, Totals
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.engines.engine import Engine
from mr_tbp.storage.fit import Fit

_log = logging.getLogger("mr_tbp")


def converged(
    engine: Engine, start: Callable[[], Fit], summary: ClaimSummary, plan: Plan, folder: str | None
) -> Fit:
    """`start` gives the first fit, or a checkpoint. It is called here so that its parameters can be freed."""
    fit = start()
    model, progress = fit.model, fit.progress if "objective" in fit.notes else loop.Progress(fit.parameters)
    max_rounds = model.max_rounds if plan.max_rounds is None else plan.max_rounds
    tol = model.tol if plan.tol is None else plan.tol
    progress = replace(progress, converged=progress.change < tol or not model.max_rounds)
    notes = {name: value for name, value in fit.notes.items() if name != "work"}
    notes |= {"max_rounds": max_rounds, "tol": tol}
    round_truths = plan.rounds_truths(model.rounds_truths)
    # From here the parameters are in `progress` alone.
    fit = replace(fit, parameters=Parameters({}, {}), round_truths=round_truths, notes=notes)

    def run(parameters: Parameters) -> tuple[Tables, Totals]:
        return engine.round(fit.at(parameters))

    def save(progress: loop.Progress) -> float:
        if folder:
            work = {"work": bookmark} if (bookmark := engine.bookmark()) else {}
            checkpoints.save(folder, replace(fit, notes=fit.notes | work).with_progress(progress))
        return time.monotonic()

    # On a cluster every job is worth a checkpoint. On this machine, saving must not slow the run.
    jobs = engine.remote
    saved = save(progress) if jobs else time.monotonic()
    first_change = 0.0
    for progress in loop.rounds(model, run, progress, max_rounds, tol):  # noqa: B020
        if jobs or time.monotonic() - saved >= checkpoints.pause(progress.parameters):
            saved = save(progress)
        first_change = first_change or progress.change
        done = _share_done(progress, first_change, max_rounds, tol)
        _log.info("Round %d: change %.2g", progress.rounds, progress.change, extra={"done": done})
    if not progress.converged:
        advice = "Go on with --resume and a larger --max-rounds." if tol else "That runs every round."
        _log.log(
            logging.WARNING if tol else logging.INFO,
            f"The fit did not converge in {progress.rounds} rounds: the last moved it by "
            f"{progress.change:.2g}, and --tol is {tol:g}. {advice}",
        )
    return fit.with_progress(progress).at(model.conclude(progress.parameters, summary, run))


def _share_done(progress: loop.Progress, first_change: float, max_rounds: int, tol: float) -> float:
    """The share of the fit that is done, if the change keeps falling by the same factor each round."""
    by_rounds = 1 if progress.converged else progress.rounds / max_rounds
    if not 0 < tol < first_change < math.inf:
        return by_rounds
    return max(by_rounds, math.log(first_change / max(progress.change, tol), first_change / tol))
