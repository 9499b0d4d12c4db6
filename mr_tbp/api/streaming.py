"""Learning as claims arrive: a whole `mr-tbp stream`, and `partial_fit`."""

import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mr_tbp import catalog, kinds
from mr_tbp.api.checkpoints import load_fit
from mr_tbp.api.choosing import choose, likely_choice
from mr_tbp.api.plan import Plan
from mr_tbp.core.contract import Model
from mr_tbp.core.online import can_stream
from mr_tbp.engines.online.engine import dry_run
from mr_tbp.engines.online.learner import Learner
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.remarks import check_case
from mr_tbp.storage.fit import Fit

# `partial_fit` may be called for each task, so it refits only when the claims have grown this much.
_REFIT_GROWTH = 1.25
_log = logging.getLogger("mr_tbp")


@dataclass(frozen=True)
class StreamRequest:
    """What the user asked of a stream."""

    claims: str  # A path, or - for standard input.
    output: Path
    plan: Plan = field(default_factory=Plan)
    reading: ReadOptions = field(default_factory=ReadOptions)
    tuning: dict[str, Any] = field(default_factory=dict)  # half_life, and the fields of `Closing`.
    follow: bool = False
    start: Path | None = None
    new_input: bool = False
    checkpoint_seconds: float | None = None


def stream(request: StreamRequest, descriptor: int | None, stopping: Callable[[], bool]) -> None:
    """Print truths to a file descriptor until the input ends, the output closes, or `stopping()`."""
    # These need POSIX, and `partial_fit` does not.
    from mr_tbp.api.session import Session
    from mr_tbp.io.stream.arrivals import Arrivals
    from mr_tbp.io.stream.feed import Feed
    from mr_tbp.io.stream.folder import StreamFolder

    _check_half_life(request.tuning.get("half_life"))
    if request.plan.model:
        _new_learner(
            request.plan, *likely_choice(request.plan), None
        )  # Refuse a wrong model before any wait.
    with closing(Feed(request.claims, request.follow)) as feed, StreamFolder(request.output) as folder:
        folder.undo_half_line(feed)
        saved, arrivals = folder.saved, Arrivals(feed, request.reading, stopping)
        tuning = (saved.notes["stream"]["tuning"] if saved else {}) | request.tuning
        half_life, learner = tuning.get("half_life"), None
        if saved:
            learner = _resumed_learner(saved, request.plan, half_life, request.output)
            arrivals.resume(saved.notes["stream"]["positions"], request.new_input)
            if request.start:
                _log.info(
                    f"Going on from the state in {request.output}; --from counts only at the first start"
                )
        elif request.start:
            learner = _resumed_learner(load_fit(request.start), request.plan, half_life, request.start)
            learner.flush()
        if feed.live:
            dry_run(learner or _new_learner(request.plan, *likely_choice(request.plan), None))
        if not (readable := arrivals.wait()) and not saved:
            if stopping():
                return
            raise InputError(f"{feed.name} is empty")
        if not learner:
            name, kind = choose(arrivals, request.plan.model, request.plan.kind)  # type: ignore[arg-type]
            learner = _new_learner(request.plan, name, kind, half_life)
            _log.info(f"Streaming {kind} labels through {name}")
        Session(learner, tuning, folder, arrivals, descriptor, stopping).run(
            readable, request.checkpoint_seconds
        )


def partial_fit(
    fit: Fit | None, claims: ClaimSource, plan: Plan, half_life: float | None
) -> tuple[Fit, pl.DataFrame]:
    """Learn from some whole tasks, in order of their first claims. Gives the new fit, and their truths."""
    _check_half_life(half_life)
    if fit:
        half_life = half_life or fit.notes.get("half_life")
        learner = _resumed_learner(fit, plan, half_life, "this model")
    else:
        learner = _new_learner(plan, *choose(claims, plan.model, plan.kind), half_life)
    batches = list(claims.batches(learner.kind))
    if not sum(map(len, batches)):
        raise InputError("there is no claim to work with")
    batch = pl.concat(batches, rechunk=True)
    if not learner.model.joins_spellings:
        check_case(learner.kind, batch["label"], claims.options, fit.labels.names if fit else None)
    tasks, names = learner.whole_tasks(batch)
    frames = []
    for start, stop in learner.pieces(len(tasks)):
        learner.learn(tasks.part(start, stop))
        if stop == len(tasks):
            learner.flush(_REFIT_GROWTH)
        frames.append(learner.judge(tasks.part(start, stop), names[start:stop])())
    if not learner.learned:
        raise InputError("there is no claim to work with: every label is blank")
    return learner.as_fit(), pl.concat(frames)


def _check_half_life(half_life: float | None) -> None:
    if half_life is not None and not 1 <= half_life < np.inf:
        raise InputError(f"the half-life is a number of claims, at least 1, and not {half_life}")


def _new_learner(plan: Plan, name: str, kind: str, half_life: float | None) -> Learner:
    model = catalog.create(name, plan.settings)
    _check_streams(model, kind)
    return Learner(model, kind, half_life, plan.rounds_truths(model.rounds_truths))


def _resumed_learner(fit: Fit, plan: Plan, half_life: float | None, where: object) -> Learner:
    held = {"model": catalog.name_of(fit.model), "type": fit.kind} | asdict(fit.model)
    for name, value in ({"model": plan.model, "type": plan.kind} | plan.settings).items():
        if value is not None and value != held.get(name):
            raise InputError(
                f"{where} has {name} {held.get(name) or 'unset'}, so it cannot go on with {value}"
            )
    _check_streams(fit.model, fit.kind)
    return Learner.of(replace(fit, round_truths=plan.rounds_truths(fit.round_truths)), half_life)


def _check_streams(model: Model, kind: str) -> None:
    if not can_stream(model) or not kinds.named(kind).streams:
        *others, last = (name for name in catalog.MODELS if can_stream(catalog.create(name, {})))
        raise InputError(
            f"{catalog.name_of(model)} needs all the claims at once, so use `fit`. "
            f"The models that can stream are {', '.join(others)} and {last}"
        )
