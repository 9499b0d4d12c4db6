"""The steps of a fit and of a prediction, for the command and the estimators alike."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp import catalog, kinds
from mr_tbp.api import checkpoints
from mr_tbp.api.choosing import choose, with_implied_kind
from mr_tbp.api.converging import converged
from mr_tbp.api.inputs import check_gold, check_prior, digest, read_facts
from mr_tbp.api.plan import Plan
from mr_tbp.api.reading import for_kind, with_tag_columns
from mr_tbp.api.run import Run, folder_of
from mr_tbp.api.runners import open_engine
from mr_tbp.api.spark import distributed
from mr_tbp.api.subjects import subject_of
from mr_tbp.core.block import leading
from mr_tbp.core.experts import check_experts
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.engines.engine import Engine
from mr_tbp.engines.start import first_fit
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.io.read.remarks import check_case, check_one_label_each
from mr_tbp.io.remote.claims import reachable
from mr_tbp.io.remote.mirror import Mirror
from mr_tbp.native import ahead
from mr_tbp.storage.fit import Fit

_log = logging.getLogger("mr_tbp")


@contextmanager
def fitting(
    claims: ClaimSource, plan: Plan, output: Path | str | None = None, resume: bool = False
) -> Iterator[Run]:
    """Fit, with checkpoints in the `output` folder if there is one."""
    began, folder = time.monotonic(), folder_of(output) if output else None
    earlier = checkpoints.latest(folder) if folder and resume else None
    if order := plan.settings.get("order"):
        claims = claims.with_options(order=order)
    plan = with_implied_kind(plan, claims.options.order)
    bookmark = earlier.notes.get("work") if earlier else None
    with _opened(claims, plan, folder, bookmark) as (claims, plan, engine, given):
        name, kind = choose(claims, plan.model, plan.kind)
        ahead.offer("mr_tbp.api.dry_run", name, kind)
        model, subject = catalog.create(name, plan.settings), subject_of(kind)
        facts, settings = read_facts(claims, *given, model, kind), asdict(model)
        identity = {"model": name, "settings": settings, "type": kind, "gold or text": digest(facts)}
        checkpoints.require_same(earlier, identity, folder)  # What can be checked before the claims are read.
        summary = _group(engine, claims, kind, facts if subject.in_blocks else None)
        if not model.joins_spellings:
            check_case(kind, summary.labels.names, claims.options, claims=summary.label_claims)
        if not (plan.kind or plan.model) and kinds.named(kind).several_known and not model.several_truths:
            check_one_label_each(summary)
        subject.check(summary, model)
        if facts is not None and plan.prior is not None:
            check_prior(facts, summary, leading(engine.blocks(), model.sample_claims), summary.labels)
        if facts is not None and plan.gold is not None and subject.in_blocks:
            check_gold(facts, summary, kind)
        check_experts(settings.get("experts", ()), summary.workers)
        identity["claims"] = summary.counts.fingerprint
        checkpoints.require_same(earlier, identity, folder)

        def start() -> Fit:
            if fit := earlier:
                _log.info("Resuming after round %d", fit.progress.rounds)
            else:
                fit = first_fit(model, kind, summary, leading(engine.blocks(), model.sample_claims))
                fit = subject.started(engine, fit, facts)
            return replace(fit, notes=fit.notes | {"identity": identity})

        fit = converged(engine, start, summary, plan, folder)
        earlier = None  # Frees the checkpoint's parameters.
        yield Run(plan, claims, engine, summary, with_types(fit, claims), began)


@contextmanager
def predicting(claims: ClaimSource, fit: Fit, plan: Plan, output: Path | str | None = None) -> Iterator[Run]:
    began, folder = time.monotonic(), folder_of(output) if output else None
    if options := fit.model.read_options(fit.parameters.shared):
        claims = claims.with_options(**options)
    with _opened(claims, replace(plan, kind=fit.kind), folder) as (claims, plan, engine, given):
        claims.pseudonyms.recognise(fit.workers.names)
        facts = read_facts(claims, *given, fit.model, fit.kind)
        summary = _group(engine, claims, fit.kind, facts)
        if not fit.model.joins_spellings:
            check_case(fit.kind, summary.labels.names, claims.options, fit.labels.names, summary.label_claims)
        if facts is not None and plan.prior is not None:
            check_prior(facts, summary, leading(engine.blocks(), fit.model.sample_claims), fit.labels)
        notes = {"claims": summary.counts.claims}
        fit = replace(fit, notes=notes, state={}, round_truths=plan.rounds_truths(fit.round_truths))
        fit = subject_of(fit.kind).predicted(engine, fit, summary, with_workers=bool(folder))
        yield Run(plan, claims, engine, summary, with_types(fit, claims), began)


@contextmanager
def _opened(
    claims: ClaimSource, plan: Plan, folder: str | None, bookmark: Any = None
) -> Iterator[tuple[ClaimSource, Plan, Engine, tuple[Any, Any, Any]]]:
    """Gives the claims as the engine reads them, the plan with its runner, the engine, and the facts."""
    claims, runner = distributed(for_kind(claims, plan.kind), plan.runner)
    with Mirror() as mirror, open_engine(runner, plan.runner_options, folder, bookmark) as engine:
        claims = reachable(claims, mirror, engine.look if engine.remote else None)
        gold, task_text, prior = map(mirror.copy, plan.facts)
        yield (
            with_tag_columns(claims, plan.kind),
            replace(plan, runner=runner),
            engine,
            (gold, task_text, prior),
        )


def with_types(fit: Fit, claims: ClaimSource) -> Fit:
    """Inside, ids and labels are text. This note lets Python give them back as they came."""
    return replace(fit, notes=fit.notes | {"types": claims.types or {}})


def _group(engine: Engine, claims: ClaimSource, kind: str, facts: pl.DataFrame | None) -> ClaimSummary:
    summary = engine.group(claims, kind, facts)
    counts = summary.counts
    if not counts.claims:
        raise InputError("there is no claim to work with: every label is blank")
    tasks = "tasks" if subject_of(kind).in_blocks else "pairs"
    _log.info(
        f"Read {counts.claims:,} claims on {counts.tasks:,} {tasks} by {len(summary.workers):,} workers"
    )
    return summary
