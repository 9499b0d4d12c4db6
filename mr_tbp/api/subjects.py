"""The steps of a run that depend on what its results are about: tasks, or the items of a ranking."""

import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from mr_tbp import kinds
from mr_tbp.core import loop
from mr_tbp.core.contract import ItemModel, Model, Parameters, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import MAX_LABELS, ClaimSummary
from mr_tbp.engines.engine import Engine
from mr_tbp.errors import InputError
from mr_tbp.io.read.remarks import warn_of_overlap
from mr_tbp.kinds.pairwise import PAIRWISE
from mr_tbp.results.tables import JUDGED, worker_results
from mr_tbp.storage.fit import Fit

_SURE = 2.0  # Standard errors by which gold must oppose the claims to be taken as upside down.
_log = logging.getLogger("mr_tbp")


class Subject(ABC):
    in_blocks: bool  # Whether gold and results travel with the blocks. If not, the driver holds them.

    @abstractmethod
    def check(self, summary: ClaimSummary, model: Model) -> None:
        """Refuse, or warn of, grouped claims that look wrong."""

    def started(self, engine: Engine, fit: Fit, facts: pl.DataFrame | None) -> Fit:
        """The first fit, with any facts that the blocks do not hold."""
        return fit

    @abstractmethod
    def predicted(self, engine: Engine, fit: Fit, summary: ClaimSummary, with_workers: bool) -> Fit:
        """A saved fit, ready to give the results of new claims, and if asked a table of their workers."""

    @abstractmethod
    def results(
        self, engine: Engine, fit: Fit, summary: ClaimSummary, detailed: bool
    ) -> Iterator[pl.DataFrame]:
        """The rows of the truths, some at a time."""


class Tasks(Subject):
    in_blocks = True

    def check(self, summary: ClaimSummary, model: Model) -> None:
        warn_of_overlap(summary, model.several_truths)

    def predicted(self, engine: Engine, fit: Fit, summary: ClaimSummary, with_workers: bool) -> Fit:
        """One round on the new claims measures their workers. The truths keep the saved parameters."""
        if not (with_workers and fit.model.judges_anew):
            return fit
        model = fit.model
        parameters = model.for_judging(model.adopt(fit.parameters, fit.workers.find(summary.workers)))
        theirs = replace(
            fit, parameters=parameters, workers=summary.workers, worker_claims=summary.worker_claims
        )
        tables, _ = engine.round(theirs)
        judged = theirs.at(Parameters(parameters.workers | tables, fit.parameters.shared))
        return replace(fit, state={JUDGED: worker_results(judged, by_name=False)})

    def results(
        self, engine: Engine, fit: Fit, summary: ClaimSummary, detailed: bool
    ) -> Iterator[pl.DataFrame]:
        rows = 0
        for frame in engine.results(fit, detailed):
            rows += len(frame)
            _log.debug("Finding the truths", extra={"done": rows / summary.counts.tasks})
            yield frame


class Items(Subject):
    """The items of a ranking, whose model is an `ItemModel`."""

    in_blocks = False

    def check(self, summary: ClaimSummary, model: Model) -> None:
        if summary.open_answers:
            raise InputError(f"more than {MAX_LABELS:,} items are compared, which is the limit")

    def started(self, engine: Engine, fit: Fit, facts: pl.DataFrame | None) -> Fit:
        """Gold goes into the shared tables. `facts` has the items as its tasks."""
        if facts is None:
            return fit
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

    def predicted(self, engine: Engine, fit: Fit, summary: ClaimSummary, with_workers: bool) -> Fit:
        """The scores that these claims alone give, with the judges held as the fit knows them."""
        self.check(summary, fit.model)
        model = cast(ItemModel, fit.model).for_scoring()
        judges = fit.model.adopt(fit.parameters, fit.workers.find(summary.workers))
        start = Parameters(judges.workers, judges.shared | model.unscored(len(summary.labels)))
        fit = replace(
            fit, workers=summary.workers, worker_claims=summary.worker_claims, labels=summary.labels
        )

        def run(parameters: Parameters) -> tuple[Tables, Totals]:
            return engine.round(replace(fit, model=model, parameters=parameters))

        (progress,) = deque(loop.rounds(model, run, loop.Progress(start), model.max_rounds, model.tol), 1)
        if not progress.converged:
            _log.warning(f"The scores did not converge in {progress.rounds} rounds")
        return fit.at(model.conclude(progress.parameters, summary, run))

    def results(
        self, engine: Engine, fit: Fit, summary: ClaimSummary, detailed: bool
    ) -> Iterator[pl.DataFrame]:
        yield PAIRWISE.ranked(fit.labels.names, cast(ItemModel, fit.model).items(fit.parameters))


def subject_of(kind: str) -> Subject:
    return {"task": Tasks, "item": Items}[kinds.named(kind).subject]()
