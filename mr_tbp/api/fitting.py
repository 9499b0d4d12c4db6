"""A whole run, as the command and the estimators both make it."""

import logging
import math
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp import __version__, catalog
from mr_tbp.api import checkpoints, items
from mr_tbp.api.anonymous import model_without_workers
from mr_tbp.api.checkpoints import load_fit as load_fit
from mr_tbp.api.inputs import check_gold, check_prior, digest, read_facts
from mr_tbp.api.platforms import require_posix
from mr_tbp.api.publishing import check_remote, publish
from mr_tbp.api.reading import as_fitted, as_planned, with_tag_columns
from mr_tbp.api.runners import open_engine
from mr_tbp.api.spark import distributed
from mr_tbp.core import loop
from mr_tbp.core.block import leading
from mr_tbp.core.contract import ItemModel, Model, Parameters
from mr_tbp.core.experts import check_experts
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.engines.engine import Engine
from mr_tbp.engines.start import first_fit
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.io.read.remarks import warn_of_overlap
from mr_tbp.io.remote.claims import reachable
from mr_tbp.io.remote.mirror import Mirror
from mr_tbp.io.remote.stores import is_remote
from mr_tbp.io.write.outputs import check_folder, write_outputs
from mr_tbp.results.tables import JUDGED, item_results, truth_columns, worker_results
from mr_tbp.storage.fit import Fit

_log = logging.getLogger("mr_tbp")


@dataclass(frozen=True)
class Plan:
    """What the user asked for. None leaves the choice to the data or the model."""

    model: str | None = None
    kind: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    gold: Any = None
    task_text: Any = None
    prior: Any = None
    max_rounds: int | None = None
    tol: float | None = None
    round: bool | None = None
    runner: str = "embedded"
    runner_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.runner != "embedded":
            require_posix(f"--runner {self.runner}")


@dataclass
class Run:
    """A finished fit whose engine still holds the claims."""

    plan: Plan
    claims: ClaimSource
    engine: Engine
    summary: ClaimSummary
    fit: Fit
    began: float

    def results(self, detailed: bool = True) -> Iterator[pl.DataFrame]:
        if (by_item := item_results(self.fit)) is not None:
            yield by_item
            return
        tasks, rows = self.summary.counts.tasks, 0
        for frame in self.engine.results(self.fit, detailed):
            rows += len(frame)
            _log.debug("Finding the truths", extra={"done": rows / tasks})
            yield frame

    def record(self) -> dict[str, Any]:
        """The content of `run.json`."""
        fit, counts = self.fit, self.summary.counts
        limits = {name: fit.notes.get(name) for name in ("max_rounds", "tol")}
        return {
            "version": __version__,
            "model": catalog.name_of(fit.model),
            "type": fit.kind,
            "runner": self.plan.runner,
            "settings": asdict(fit.model) | limits | {"round": fit.round_truths},
            "rounds": len(fit.notes.get("objective", ())),
            "sample_rounds": fit.notes.get("sample_rounds", 0),
            **self.engine.record(),
            "converged": fit.notes.get("converged"),
            "objective": list(fit.notes.get("objective", ())),
            "rows_read": self.claims.tally.rows_read,
            "rows_left_out": dict(self.claims.tally.left_out),
            "repeats_merged": counts.rows - counts.claims,
            "claims": counts.claims,
            "tasks": counts.tasks + counts.unclaimed,
            "tasks_without_claims": counts.unclaimed,
            "gold_tasks": counts.gold,
            "workers": len(self.summary.workers),
            **({"anonymous": True} if self.claims.anonymous else {}),
            "learned": fit.model.describe(fit.parameters, fit.labels),
            "seconds": round(time.monotonic() - self.began, 3),
        }

    def write(self, output: Path | str, form: str = "csv") -> None:
        fit, folder = self.fit, _folder(output)
        tables = fit.model.tables(fit.parameters, fit.workers, fit.labels) | self.claims.tables()
        if not is_remote(folder):
            inputs = [*self.claims.paths, *_fact_files(self.plan)]
            write_outputs(Path(folder), fit, self.results(), tables, self.record, form, inputs)
            Path(folder, checkpoints.CHECKPOINT).unlink(missing_ok=True)
            return
        by_item = isinstance(fit.model, ItemModel)  # Then this machine has the results already.
        written = None if by_item else self.engine.write_tables(fit, folder, form)
        nothing = pl.DataFrame(schema=dict.fromkeys([*truth_columns(fit.kind), "row"], pl.String))
        with tempfile.TemporaryDirectory(prefix="mr-tbp-outputs-") as local:
            write_outputs(
                Path(local), fit, [nothing] if written else self.results(), tables, self.record, form
            )
            publish(Path(local), folder, written or [])


def check_output(output: Path | str, form: str, claims: ClaimSource, plan: Plan) -> None:
    """Refuse before the work what `Run.write` should not do after it."""
    folder = _folder(output)
    if is_remote(folder):
        check_remote(
            folder, form, list(filter(is_remote, [*claims.source, plan.gold, plan.task_text, plan.prior]))
        )
    elif "://" in folder:
        raise InputError(f"{folder} is neither a folder on this machine, nor s3:// or hdfs://")
    elif Path(folder, "stream.lock").exists():
        raise InputError(f"{folder} holds a stream's state, which this would replace; give another -o")
    else:
        local = [source for source in claims.source if not is_remote(source)]
        check_folder(Path(folder), form, [*local, *_fact_files(plan)])


def _folder(output: Path | str) -> str:
    return str(output).removesuffix("/") if is_remote(output) else str(output)


def _fact_files(plan: Plan) -> list[str | os.PathLike[str]]:
    return [
        given for given in (plan.gold, plan.task_text, plan.prior) if isinstance(given, str | os.PathLike)
    ]


def choose(claims: ClaimSource, model: str | None, kind: str | None) -> tuple[str, str]:
    """The model and the kind of label, from whichever the user gave."""
    allowed = catalog.entry(model).kinds if model else tuple(catalog.DEFAULTS)
    if kind and kind not in allowed:
        raise InputError(f"{model} does not take {kind} labels; use --model {catalog.DEFAULTS[kind]}")
    kind = kind or claims.kind(allowed, model)
    if claims.anonymous:
        return model_without_workers(model, kind), kind
    return model or catalog.DEFAULTS[kind], kind


@contextmanager
def fitting(
    claims: ClaimSource, plan: Plan, output: Path | str | None = None, resume: bool = False
) -> Iterator[Run]:
    """Fit, with checkpoints in the `output` folder if there is one."""
    began, folder = time.monotonic(), _folder(output) if output else None
    fit = checkpoints.latest(folder) if folder and resume else None
    earlier = fit.notes.get("work") if fit else None
    claims, kind, settings = as_planned(claims, plan.model, plan.kind, plan.settings)
    claims, runner = distributed(claims, plan.runner)
    plan = replace(plan, runner=runner, kind=kind, settings=settings)
    with Mirror() as mirror, open_engine(plan.runner, plan.runner_options, folder, earlier) as engine:
        claims = reachable(claims, mirror, engine.look if engine.remote else None)
        claims = with_tag_columns(claims, plan.kind)
        # A classifier's columns show that the labels are classes, even where they are numbers.
        of_classes = plan.prior is not None and not plan.model
        name, kind = choose(claims, plan.model, plan.kind or ("categorical" if of_classes else None))
        model = catalog.create(name, plan.settings)
        facts = read_facts(claims, *_fact_sources(plan, mirror), model, kind)
        settings = asdict(model)
        identity = {"model": name, "settings": settings, "type": kind, "gold or text": digest(facts)}
        if fit:
            # Its model has its settings in today's terms, which the stored notes may not.
            stored = fit.notes.get("identity", {}) | {"settings": asdict(fit.model)}
            fit = replace(fit, notes=fit.notes | {"identity": stored})
            checkpoints.require_same(fit, identity, folder)
        item_gold, facts = (facts, None) if isinstance(model, ItemModel) else (None, facts)
        summary = _group(engine, claims, kind, facts)
        if isinstance(model, ItemModel):
            items.check_items(summary)
        else:
            warn_of_overlap(summary, model.several_truths)
        if facts is not None and plan.prior is not None:
            check_prior(facts, summary, leading(engine.blocks(), model.sample_claims), summary.labels)
        if facts is not None and plan.gold is not None:
            check_gold(facts, summary.counts)
        check_experts(settings.get("experts", ()), summary.workers)
        identity["claims"] = summary.counts.fingerprint
        if fit:
            checkpoints.require_same(fit, identity, folder)
        fit = _converge(engine, plan, model, kind, summary, identity, fit, folder, item_gold)
        yield Run(plan, claims, engine, summary, with_types(fit, claims), began)


@contextmanager
def predicting(claims: ClaimSource, fit: Fit, plan: Plan, output: Path | str | None = None) -> Iterator[Run]:
    began, folder = time.monotonic(), _folder(output) if output else None
    round_truths = fit.round_truths if plan.round is None else plan.round
    fit = replace(fit, notes={}, state={}, round_truths=round_truths)
    claims, runner = distributed(as_fitted(claims, fit), plan.runner)
    plan = replace(plan, runner=runner)
    with Mirror() as mirror, open_engine(plan.runner, plan.runner_options, folder) as engine:
        claims = reachable(claims, mirror, engine.look if engine.remote else None)
        claims = with_tag_columns(claims, fit.kind)
        claims.pseudonyms.recognise(fit.workers.names)
        facts = read_facts(claims, *_fact_sources(plan, mirror), fit.model, fit.kind)
        summary = _group(engine, claims, fit.kind, facts)
        if facts is not None and plan.prior is not None:
            check_prior(facts, summary, leading(engine.blocks(), fit.model.sample_claims), fit.labels)
        fit = replace(fit, notes=fit.notes | {"claims": summary.counts.claims})
        if isinstance(fit.model, ItemModel):
            fit = items.scored_anew(engine, fit, summary)
        elif folder and fit.model.judges_anew:
            fit = _judged(engine, fit, summary)
        yield Run(plan, claims, engine, summary, with_types(fit, claims), began)


def with_types(fit: Fit, claims: ClaimSource) -> Fit:
    """Inside, ids and labels are text. This note lets Python give them back as they came."""
    return replace(fit, notes=fit.notes | {"types": claims.types or {}})


def _judged(engine: Engine, fit: Fit, summary: ClaimSummary) -> Fit:
    """With what one round on these claims says of their workers. The truths keep the saved parameters."""
    model = fit.model
    parameters = model.for_judging(model.adopt(fit.parameters, fit.workers.find(summary.workers)))
    theirs = replace(fit, parameters=parameters, workers=summary.workers, worker_claims=summary.worker_claims)
    tables, _ = engine.round(theirs)
    judged = theirs.at(Parameters(parameters.workers | tables, fit.parameters.shared))
    return replace(fit, state={JUDGED: worker_results(judged, by_name=False)})


def _fact_sources(plan: Plan, mirror: Mirror) -> tuple[Any, Any, Any]:
    return mirror.copy(plan.gold), mirror.copy(plan.task_text), mirror.copy(plan.prior)


def _group(engine: Engine, claims: ClaimSource, kind: str, facts: pl.DataFrame | None) -> ClaimSummary:
    summary = engine.group(claims, kind, facts)
    counts = summary.counts
    if not counts.claims:
        raise InputError("there is no claim to work with: every label is blank")
    _log.info(f"Read {counts.claims:,} claims on {counts.tasks:,} tasks by {len(summary.workers):,} workers")
    return summary


def _converge(
    engine: Engine,
    plan: Plan,
    model: Model,
    kind: str,
    summary: ClaimSummary,
    identity: dict[str, Any],
    resumed: Fit | None,
    folder: str | None,
    item_gold: pl.DataFrame | None,
) -> Fit:
    max_rounds = model.max_rounds if plan.max_rounds is None else plan.max_rounds
    tol = model.tol if plan.tol is None else plan.tol
    fit = resumed or first_fit(model, kind, summary, leading(engine.blocks(), model.sample_claims))
    if item_gold is not None and not resumed:
        fit = items.with_gold(fit, engine, item_gold)
    progress = fit.progress if resumed else loop.Progress(fit.parameters)
    progress = replace(progress, converged=progress.change < tol or not model.max_rounds)
    if resumed:
        _log.info("Resuming after round %d", progress.rounds)
    notes = {name: value for name, value in fit.notes.items() if name != "work"}
    notes |= {"max_rounds": max_rounds, "tol": tol, "identity": identity}
    round_truths = model.rounds_truths if plan.round is None else plan.round
    # From here the parameters are in `progress` alone, so that the first ones are let go.
    fit = replace(fit, parameters=Parameters({}, {}), round_truths=round_truths, notes=notes)
    steps = loop.rounds(
        fit.model, lambda parameters: engine.round(fit.at(parameters)), progress, max_rounds, tol
    )

    def save(progress: loop.Progress) -> float:
        if folder:
            work = {"work": bookmark} if (bookmark := engine.bookmark()) else {}
            checkpoints.save(folder, replace(fit, notes=fit.notes | work).with_progress(progress))
        return time.monotonic()

    # Every job is worth a checkpoint, even grouping. Elsewhere saving should be a small part of the run.
    jobs = engine.remote
    saved = save(progress) if jobs else time.monotonic()
    first_change = 0.0
    for progress in steps:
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
    concluded = model.conclude(
        progress.parameters, summary, lambda parameters: engine.round(fit.at(parameters))
    )
    return fit.with_progress(progress).at(concluded)


def _share_done(progress: loop.Progress, first_change: float, max_rounds: int, tol: float) -> float:
    """For the progress bar. The change falls by about the same factor each round, until it meets `tol`."""
    by_rounds = 1 if progress.converged else progress.rounds / max_rounds
    if not 0 < tol < first_change < math.inf:
        return by_rounds
    return max(by_rounds, math.log(first_change / max(progress.change, tol), first_change / tol))
