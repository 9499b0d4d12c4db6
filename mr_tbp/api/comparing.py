"""Fit many models to the same claims, and score each on gold that it did not see."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp import catalog, kinds
from mr_tbp.api.choosing import choose
from mr_tbp.api.fitting import fitting
from mr_tbp.api.plan import Plan
from mr_tbp.api.run import Run
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource, ReadOptions
from mr_tbp.io.remote.claims import reachable
from mr_tbp.io.remote.mirror import Mirror
from mr_tbp.io.write.encode import split_property
from mr_tbp.io.write.outputs import write_outputs
from mr_tbp.report.comparison import Trial, ranked, trial
from mr_tbp.report.folder import Folder
from mr_tbp.report.known import check_shares_a_label
from mr_tbp.report.words import count

FOLDS = 5
_log = logging.getLogger("mr_tbp")


def compare(
    source: Any, options: ReadOptions, gold: Any, kind: str | None = None, models: Sequence[str] = ()
) -> dict[str, Any]:
    """Every model is fitted without gold. The default is also fitted with it, a fifth at a time held out."""
    with Mirror() as mirror:
        claims = reachable(ClaimSource(source, options), mirror, None)
        default, kind = choose(claims, None, kind)
        if not kinds.named(kind).compares:
            raise InputError("compare does not take rankings yet; fit each model, and run evaluate")
        known = claims.gold(mirror.copy(gold), kind, kinds.named(kind).several_known)
        if known is None:
            raise InputError("there is no gold to score the models on")
        # An export's own gold must be hidden too.
        source, options = claims.source, replace(options, ignore_gold=True)
        several = known["task"].is_duplicated().any()
        names = list(dict.fromkeys(models)) or [
            name
            for name, entry in catalog.MODELS.items()
            if kind in entry.kinds and (several or not catalog.create(name, {}).several_truths)
        ]

        def tried(plan: Plan, hidden: pl.DataFrame) -> list[Trial]:
            with tempfile.TemporaryDirectory(prefix="mr-tbp-compare-") as scratch, _quiet():
                with fitting(ClaimSource(source, options), plan) as run:
                    _write_gold_tasks(run, known, Path(scratch))
                return trial(Folder(scratch), hidden)

        trials, failures = {}, {}
        for name in names:
            _log.info("Fitting %s", name, extra={"transient": True})
            try:
                trials[name] = tried(Plan(name, kind), known)
            except InputError as error:
                failures[name] = error
        if not trials:
            raise failures[names[0]]
        tasks = known.select("task").unique().sort("task")
        takes_gold = not several or catalog.create(default, {}).several_truths
        if default in trials and takes_gold and len(tasks) >= 2 * FOLDS:
            _log.info("Fitting %s with gold", default, extra={"transient": True})
            fold = known.join(tasks.with_columns(fold=pl.int_range(pl.len()).shuffle(0) % FOLDS), on="task")
            name = f"{default} --gold"
            try:
                trials[name] = [
                    each
                    for hidden in fold.partition_by("fold", include_key=False)
                    for each in tried(
                        Plan(default, kind, gold=split_property(known.join(hidden, on="task", how="anti"))),
                        hidden,
                    )
                ]
            except InputError as error:
                failures[name] = error
    _log.info("Scored %s", count(len(trials), "model"))
    skipped = {name: str(error) for name, error in failures.items()}
    return {"type": kind, "parts": ranked(trials, default), "skipped": skipped}


def _write_gold_tasks(run: Run, known: pl.DataFrame, folder: Path) -> None:
    """An output folder of only the tasks that are scored."""
    results = (each.join(known, on="task", how="semi").filter(pl.col("claims") > 0) for each in run.results())
    scored = pl.concat(results, how="diagonal_relaxed")
    if scored.is_empty():
        raise InputError(f"no gold task has a claim; is {known['task'][0]!r} spelled as in the claims?")
    if kinds.named(run.fit.kind).several_known:  # Classes and tags.
        check_shares_a_label(known["truth"], run.summary.labels.names, run.summary.counts.tasks, "the gold")
    write_outputs(folder, run.fit, [scored], {}, run.record, "parquet")


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the log, as each fit would repeat the same messages about the input."""
    level = _log.level
    _log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        _log.setLevel(level)
