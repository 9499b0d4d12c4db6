"""What a run does differently when its results are by item: its gold, its limit, and prediction."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from mr_tbp.core import loop
from mr_tbp.core.contract import ItemModel, Parameters, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import MAX_LABELS, ClaimSummary
from mr_tbp.engines.engine import Engine
from mr_tbp.errors import InputError
from mr_tbp.storage.fit import Fit

_SURE = 2.0  # Standard errors by which gold must oppose the claims to be taken as upside down.
_log = logging.getLogger("mr_tbp")


def check_items(summary: ClaimSummary) -> None:
    if summary.open_answers:
        raise InputError(f"more than {MAX_LABELS:,} items are compared, which is the limit")


def with_gold(fit: Fit, engine: Engine, facts: pl.DataFrame) -> Fit:
    """`facts` has the items as its tasks."""
    rows = fit.labels.find(NameIndex.of(facts["task"]))
    if rows.max() < 0:
        raise InputError(f"no gold item is compared; is {facts['task'][0]!r} spelled as in the claims?")
    if rows.min() < 0:
        _log.warning(f"{(rows < 0).sum():,} of the {len(rows):,} gold items are not compared")
    gold = np.full(len(fit.labels), np.nan)
    gold[rows[rows >= 0]] = facts["gold"].to_numpy()[rows >= 0]

    _, totals = engine.round(fit)
    known = np.isfinite(gold) & (totals["claims"] > 0)
    items = pl.DataFrame({"gold": gold[known], "won": totals["wins"][known] / totals["claims"][known]})
    correlation = items.select(pl.corr("gold", "won", method="spearman")).item() or 0.0
    if correlation * np.sqrt(len(items)) < -_SURE:
        raise InputError("the items with higher gold lose more often; if 1 is the best, negate the gold")
    return fit.at(Parameters(fit.parameters.workers, fit.parameters.shared | {"gold": gold}))


def scored_anew(engine: Engine, fit: Fit, summary: ClaimSummary) -> Fit:
    """The scores that these claims alone give, with the judges held as the fit knows them."""
    assert isinstance(fit.model, ItemModel)
    check_items(summary)
    model, judges = (
        fit.model.for_scoring(),
        fit.model.adopt(fit.parameters, fit.workers.find(summary.workers)),
    )
    start = Parameters(judges.workers, judges.shared | model.unscored(len(summary.labels)))
    fit = replace(fit, workers=summary.workers, worker_claims=summary.worker_claims, labels=summary.labels)

    def run(parameters: Parameters) -> tuple[Tables, Totals]:
        return engine.round(replace(fit, model=model, parameters=parameters))

    progress = loop.Progress(start)
    for progress in loop.rounds(model, run, loop.Progress(start), model.max_rounds, model.tol):  # noqa: B007
        pass
    if not progress.converged:
        _log.warning(f"The scores did not converge in {progress.rounds} rounds")
    return fit.at(model.conclude(progress.parameters, summary, run))
