"""What a stream has learned, and the step of online EM by which it learns more."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from mr_tbp.core.block import Block, sorted_labels
from mr_tbp.core.contract import Model, Parameters, Statistics, Totals, take
from mr_tbp.core.names import NameIndex
from mr_tbp.core.numbering import grown
from mr_tbp.core.online import DetectsDrift, GrowsClasses, Recursive, Rescales
from mr_tbp.core.summary import MAX_LABELS
from mr_tbp.engines.online.closed import ClosedTasks, Names
from mr_tbp.engines.online.tables import Sums, decay, plain, put, spread
from mr_tbp.storage import archive
from mr_tbp.storage.fit import Fit

_STEP_CLAIMS = 1 << 15  # The most in a mini-batch.
_FINISH_CLAIMS = 256  # Per worker between calls of `finish`, at most.
_WELL_KNOWN = 64  # Claims.
_RESCALINGS = 8  # In one mini-batch, at most.
_RECENT = 1 / 4  # The half-life of the `recent` sums, as a share of the user's.


@dataclass
class OnlineState:
    """Tables have a row per worker, or more, and change in place. A worker with no claims is a newcomer."""

    model: Model
    half_life: float | None
    parameters: Parameters
    classes: NameIndex
    claims: np.ndarray
    sums: Sums
    totals: Totals
    # With a half-life, new claims are judged by these sums of each worker's last few claims.
    # Judged by `sums`, a worker's new habit would look like a run of outliers to a heavy-tailed model.
    recent: Sums | None = None
    counts: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        claims = float(self.claims.sum())
        self.counts = {
            "claims": claims,
            "weight": claims,  # That the totals amount to.
            "workers": int(np.count_nonzero(self.claims)),
            "unfinished": 0,  # Claims since the last `finish`.
            "busiest": 1.0,  # The greatest share of the last mini-batch's tasks that one worker answered.
        } | self.counts
        drifting = self.half_life and not isinstance(self.model, Recursive)
        self.recent = (self.recent or self.sums.copy()) if drifting else None

    @classmethod
    def of(cls, fit: Fit, half_life: float | None) -> "OnlineState":
        """The state that goes on from a stream's fit, or a batch fit. The fit is left as it is."""
        claims, state = fit.worker_claims.astype(np.float64), fit.state
        known = fit.model, half_life, fit.parameters.take(np.arange(len(claims))), fit.labels, claims
        if "knowledge" not in fit.notes:
            sums = fit.model.statistics(fit.parameters, claims) if fit.model.max_rounds else Statistics({})
            return cls(*known, Sums(sums.workers, claims).copy(), sums.totals)
        recent = Sums.stored("recent", state) if "recent_weight" in state else None
        totals = archive.section("totals", state)
        return cls(*known, Sums.stored("sums", state), totals, recent, fit.notes["knowledge"])

    def as_fit(self, kind: str, workers: NameIndex) -> Fit:
        """A copy, which `of` takes back."""
        rows = np.arange(len(workers))
        fit = self.view(kind, workers, rows)
        state = self.sums.items("sums", rows) | (self.recent.items("recent", rows) if self.recent else {})
        state |= archive.prefixed("totals", {name: np.asarray(total) for name, total in self.totals.items()})
        return replace(fit, notes={"knowledge": dict(self.counts)}, state=state)

    def view(self, kind: str, workers: NameIndex, rows: np.ndarray) -> Fit:
        """A fit that holds only these workers."""
        parameters = self._parameters_at(rows)
        return Fit(self.model, kind, parameters, workers, self.claims[rows], self.classes)

    def step_size(self, waiting: ClosedTasks) -> int:
        """How many of these closings make the next mini-batch, or 0 if they are too few."""
        claims = min(_STEP_CLAIMS, max(1, int(self.counts["claims"]) // 16))
        sizes = [waiting.reaching(claims)] if waiting.claims >= claims else []
        if self.half_life and len(waiting) >= (tasks := self.drift_tasks()):
            sizes.append(tasks)
        return min(sizes, default=0)

    def drift_tasks(self) -> int:
        """Order is lost within a mini-batch, so it spans only a part of the busiest worker's half-life."""
        return max(1, int(min(_STEP_CLAIMS, (self.half_life or np.inf) * _RECENT / self.counts["busiest"])))

    def step(self, tasks: ClosedTasks, earlier: ClosedTasks, names: Names, finish: bool = True) -> None:
        """Learn from new claims. `earlier` ones on the same tasks help to judge them, but count no more."""
        whole = ClosedTasks.join([tasks, earlier]).merged()[0] if tasks.late.any() else tasks
        block, rows = names.block(whole)
        own = len(rows)
        if earlier.claims:
            # The old claims go to a copy of each worker, whose sums are thrown away.
            keys = whole.keys[block.tasks["row"].to_numpy()][block.task]
            pairs = _pairs(np.repeat(earlier.keys, earlier.sizes), earlier.worker)
            old = np.isin(_pairs(keys, rows[block.worker]), pairs)
            rows, worker = np.tile(rows, 2), (block.worker + own * old).astype(np.int32)
            block = replace(block, worker=worker, workers=names.workers[rows])
        added = np.rint(block.claims_by_worker)
        if not len(active := np.flatnonzero(added[:own])):
            return
        self._add_classes(block.labels)
        block.bind(block.workers, self.classes)
        parameters, counts = self._parameters_at(rows), self.counts
        counts["workers"] += int(np.count_nonzero(self.claims[rows[active]] == 0))
        if isinstance(self.model, Recursive):
            self._recur(self.model, parameters, block, rows, active)
        else:
            self._blend(parameters, block, rows, active, added[active])
        self.claims[rows[active]] += added[active]
        counts["claims"] += float(added[active].sum())
        counts["busiest"] = float(added[active].max() / len(block))
        # `finish` sees every worker, so it waits for enough claims to pay for that.
        each = min(_FINISH_CLAIMS, (self.half_life or np.inf) * _RECENT)
        if finish and counts["unfinished"] >= min(counts["claims"] / 16, each * counts["workers"]):
            self.finish()

    def _blend(
        self, parameters: Parameters, block: Block, rows: np.ndarray, active: np.ndarray, added: np.ndarray
    ) -> None:
        model, counts, judging = self.model, self.counts, parameters
        if self.recent:
            judging = replace(parameters, workers=model.m_step(take(self.recent.tables, rows), parameters))
            if isinstance(model, DetectsDrift):
                # Workers who have clearly changed drop their older sums at once.
                self.sums.adopt(self.recent, rows[model.changed(parameters, judging)])
        new = self._e_step(judging, block)
        rows, tables = rows[active], take(new.workers, active)
        self.sums.add(rows, tables, added, self.half_life)
        if self.recent and self.half_life:
            self.recent.add(rows, tables, added, self.half_life * _RECENT)
        # Well-known workers wait for `finish`, whose corrections an M-step alone would undo.
        moving = np.flatnonzero(self.claims[rows] < (np.inf if self.half_life else _WELL_KNOWN))
        if len(moving):
            tables = model.m_step(take(self.sums.tables, rows[moving]), parameters.take(active[moving]))
            put(self.parameters.workers, rows[moving], tables)

        # The crowd's half-life is that of an average worker.
        keep, gain = decay(
            counts["weight"], added.sum(), self.half_life and self.half_life * counts["workers"]
        )
        self.totals = {
            name: keep * self.totals.get(name, 0.0) + gain * x for name, x in plain(new.totals).items()
        }
        counts["weight"] = float(keep * counts["weight"] + gain * added.sum())
        counts["unfinished"] += block.claims

    def _e_step(self, parameters: Parameters, block: Block) -> Statistics:
        """The E-step, after the model has followed any change in the scale of the claims."""
        model, statistics = self.model, self.model.e_step(parameters, block)
        for _ in range(_RESCALINGS):
            new = isinstance(model, Rescales) and model.rescaled(parameters, block, statistics.totals)
            if not new:
                break
            self.parameters = replace(self.parameters, shared=self.parameters.shared | new)
            parameters = replace(parameters, shared=self.parameters.shared)
            statistics = model.e_step(parameters, block)
        return statistics

    def _recur(
        self, model: Recursive, parameters: Parameters, block: Block, rows: np.ndarray, active: np.ndarray
    ) -> None:
        before = Statistics(take(self.sums.tables, rows), self.totals)
        least_step = 1 - 0.5 ** (1 / self.half_life) if self.half_life else 0.0
        parameters, sums = model.recur(parameters, before, self.claims[rows], block, least_step)
        self.parameters, self.totals = replace(self.parameters, shared=parameters.shared), sums.totals
        put(self.parameters.workers, rows[active], take(parameters.workers, active))
        put(self.sums.tables, rows[active], take(sums.workers, active))

    def finish(self) -> None:
        known = np.flatnonzero(self.claims)
        rows = slice(len(known)) if self.claims[: len(known)].all() else known  # A slice needs no copy.
        before = self.parameters.take(rows)
        tables = self.model.reduce(take(self.sums.tables, rows), before)
        after = self.model.finish(Parameters(tables, before.shared), self.totals)
        self.parameters = replace(self.parameters, shared=after.shared)
        put(self.parameters.workers, rows, after.workers)
        self.counts["unfinished"] = 0

    def _add_classes(self, labels: NameIndex) -> None:
        """Make room for new classes. If there are none at all, the answers are open."""
        if not len(labels):
            return
        new, known = labels.names.filter(self.classes.find(labels) < 0), len(self.classes)
        if not (len(new) and known and known + len(new) <= MAX_LABELS):
            return
        self.classes, places = sorted_labels(pl.concat([self.classes.names, new]))
        if isinstance(self.model, GrowsClasses):
            rows, size = np.flatnonzero(self.claims), len(self.claims)
            before = self.parameters.take(rows), Statistics(take(self.sums.tables, rows), self.totals)
            parameters, sums = self.model.with_labels(*before, places[:known], len(self.classes))
            self.parameters = replace(parameters, workers=spread(parameters.workers, rows, size))
            self.sums.tables, self.totals = spread(sums.workers, rows, size), sums.totals
            self.recent = self.recent and self.sums.copy()

    def _parameters_at(self, rows: np.ndarray) -> Parameters:
        if (size := int(rows.max(initial=0)) + 1) > len(self.claims):
            self.claims, tables = grown(self.claims, size), self.parameters.workers
            tables |= {name: grown(table, size) for name, table in tables.items()}
            for sums in filter(None, (self.sums, self.recent)):
                sums.grow(size)
        return self.model.adopt(self.parameters, np.where(self.claims[rows] > 0, rows, -1))


def _pairs(task_keys: np.ndarray, worker: np.ndarray) -> np.ndarray:
    return task_keys + worker.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
