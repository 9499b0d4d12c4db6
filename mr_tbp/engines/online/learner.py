"""When to learn what. Only counts of claims decide, so timing and restarts cannot change the result.

A stream begins with a warm-up: its first tasks are kept, and fitted from scratch each time they
have doubled, since a model chooses its scale, levels and priors at the start. Between refits, and
ever after, it learns by mini-batches.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from threading import Thread

import numpy as np
import polars as pl

from mr_tbp import kinds
from mr_tbp.core.contract import Model, Parameters
from mr_tbp.core.names import NameIndex, keys_of
from mr_tbp.core.numbering import renumber
from mr_tbp.core.online import Recursive
from mr_tbp.core.texts import distinct_rows
from mr_tbp.engines.online.closed import ClosedTasks, Names
from mr_tbp.engines.online.refit import refit
from mr_tbp.engines.online.state import OnlineState
from mr_tbp.grouping.encoder import NameEncoder
from mr_tbp.results.tables import task_results
from mr_tbp.storage.fit import Fit

WARM_UP_CLAIMS = 1 << 17
# While the tasks have too few claims each to tell much, the warm-up goes on, up to a limit.
_THIN_TASK, _LONGEST_WARM_UP = 3, 1 << 21

# The earlier claims on some tasks, leaving out this many of the latest closings.
Recall = Callable[[np.ndarray, int], ClosedTasks]


class Learner:
    def __init__(self, model: Model, kind: str, half_life: float | None, round_truths: bool) -> None:
        self.model, self.kind, self.half_life, self.round_truths = model, kind, half_life, round_truths
        self.workers, self.labels = NameEncoder(), NameEncoder()
        self.recall: Recall = lambda keys, latest: ClosedTasks.none()
        self.learned: OnlineState | None = None
        self._waiting = self._sample = ClosedTasks.none()
        self._warm_up = WARM_UP_CLAIMS if model.max_rounds else 1  # Where it ends, or 0 once it has.
        self._fitted = 0  # Claims in the last refit.
        self._unnamed = 0  # Tasks that came through `whole_tasks`.
        self._refit: Future[OnlineState] | None = None
        self._refit_count = 0

    @classmethod
    def of(cls, fit: Fit, half_life: float | None) -> "Learner":
        """Go on from `as_fit`, or start from a batch fit."""
        self = cls(fit.model, fit.kind, half_life, fit.round_truths)
        self.workers, self._warm_up = NameEncoder(fit.workers), 0
        if "learner" in fit.notes:
            self._warm_up, self._fitted, self._unnamed = fit.notes["learner"]
            self.labels = NameEncoder(NameIndex.of(fit.state["labels"]))
            self._waiting, self._sample = (
                ClosedTasks.stored(name, fit.state) for name in ("waiting", "sample")
            )
        if "learner" not in fit.notes or "knowledge" in fit.notes:
            self.learned = OnlineState.of(fit, half_life)
        return self

    def as_fit(self) -> Fit:
        """A copy. It has no parameters until a task with a claim has closed."""
        workers = self.workers.index
        fit = self.learned.as_fit(self.kind, workers) if self.learned else self._unfitted(workers)
        state = fit.state | self._waiting.items("waiting") | self._sample.items("sample")
        notes = fit.notes | {
            "learner": [self._warm_up, self._fitted, self._unnamed],
            "half_life": self.half_life,
        }
        state["labels"] = self.labels.index.names
        return replace(fit, round_truths=self.round_truths, notes=notes, state=state)

    def numbered(
        self, rows: pl.DataFrame, workers: tuple[np.ndarray, np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The workers and values of a reader's batch, as `ClosedTasks` hold them."""
        worker, label = self.workers.number(rows["worker"], workers), rows["label"]
        if kinds.named(self.kind).stored_as_numbers:
            return worker, label.to_numpy()
        value = np.full(len(label), np.nan)
        value[label.is_not_null().to_numpy()] = self.labels.number(label.drop_nulls())
        return worker, value

    def whole_tasks(self, rows: pl.DataFrame) -> tuple[ClosedTasks, pl.Series]:
        """A reader's rows as new tasks, even if their names were used before, and those names."""
        task, first = distinct_rows(rows["task"])
        order = np.argsort(task, kind="stable")
        numbers = pl.int_range(self._unnamed, self._unnamed + len(first), eager=True)
        self._unnamed += len(first)
        worker, value = self.numbered(rows)
        keys = keys_of("\0" + numbers.cast(pl.String))
        tasks = ClosedTasks.of(keys, np.bincount(task), worker[order], value[order])
        names = rows["task"].gather(first).cast(pl.String)
        return tasks.without_blanks().named(names), names

    def pieces(self, count: int) -> Iterator[tuple[int, int]]:
        """Ranges of tasks to learn from and then judge. Workers who drift are judged as they were."""
        start = 0
        while start < count:
            size = count if not self.half_life else self.learned.drift_tasks() if self.learned else 1
            yield start, (start := min(count, start + size))

    def judge(self, tasks: ClosedTasks, task_names: pl.Series) -> Callable[[], pl.DataFrame]:
        """`task_results` for whole tasks, in their order, by what is known now. Call it in any thread."""
        names, known = self._names(), self.learned
        rows, _ = renumber(tasks.worker, len(names.workers))
        workers = names.of_workers(rows)
        fit = known.view(self.kind, workers, rows) if known else self._unfitted(workers)

        def results() -> pl.DataFrame:
            block, _ = names.block(tasks, task_names)
            frame = task_results(replace(fit, round_truths=self.round_truths), block, detailed=False)
            return frame.sort("row", maintain_order=True) if len(block.unclaimed) else frame

        return results

    def learn(self, tasks: ClosedTasks, urgent: bool = False) -> None:
        """If `urgent`, a refit is left to run in the background, and learning pauses until it is done."""
        self._waiting = ClosedTasks.join([self._waiting, tasks])
        while True:
            if self._refit:
                if urgent and self.learned and not self._refit.done():
                    return
                self._adopt(self._refit.result())
            elif count := self._refit_size():
                self._start_refit(count)
            elif self.learned and (count := self.learned.step_size(self._waiting)):
                self._step(self.learned, count)
            else:
                return

    def flush(self, growth: float = 1.0) -> None:
        """Learn from all that waits: in the warm-up by a refit, if the claims have grown by this factor."""
        self.learn(ClosedTasks.none())
        if self._warm_up and self._sample.claims + self._waiting.claims > growth * self._fitted:
            self._start_refit(len(self._waiting))
            self.learn(ClosedTasks.none())
        elif self.learned and len(self._waiting):
            self._step(self.learned, len(self._waiting))
        if self.learned and self.learned.counts["unfinished"]:
            self.learned.finish()

    def _refit_size(self) -> int:
        """How many waiting closings the next refit takes, or 0. If several are due, only the last runs."""
        sample, waiting = self._sample, self._waiting
        if not self._warm_up or not sample.claims + waiting.claims:
            return 0
        if isinstance(self.model, Recursive):
            opening = min(len(waiting), self.model.opening_tasks - len(sample))
            return opening if sample.claims else max(opening, waiting.reaching(1))
        due = 1 << min(sample.claims + waiting.claims, self._warm_up).bit_length() - 1
        return waiting.reaching(due - sample.claims) if due > sample.claims else 0

    def _start_refit(self, count: int) -> None:
        sample, names = ClosedTasks.join([self._sample, self._waiting.part(0, count)]), self._names()
        future: Future[OnlineState] = Future()

        def run() -> None:
            try:
                future.set_result(refit(self.model, self.kind, self.half_life, sample, names))
            except BaseException as error:
                future.set_exception(error)

        self._refit, self._refit_count = future, count
        Thread(target=run).start()

    def _adopt(self, learned: OnlineState) -> None:
        self.learned, self._refit = learned, None
        self._take(self._refit_count)
        sample, self._fitted = self._sample, self._sample.claims
        if isinstance(self.model, Recursive):
            over = len(sample) >= self.model.opening_tasks
        elif over := sample.claims >= self._warm_up:
            thin = self.model.max_rounds and sample.claims < _THIN_TASK * len(np.unique(sample.keys))
            if thin and sample.claims < _LONGEST_WARM_UP:
                over, self._warm_up = False, 1 << sample.claims.bit_length()
        if over:
            self._warm_up, self._sample = 0, ClosedTasks.none()

    def _step(self, learned: OnlineState, count: int) -> None:
        latest, tasks = len(self._waiting), self._take(count)
        earlier = self.recall(tasks.keys[tasks.late], latest) if tasks.late.any() else ClosedTasks.none()
        learned.step(tasks, earlier, self._names())

    def _take(self, count: int) -> ClosedTasks:
        tasks, self._waiting = self._waiting.part(0, count), self._waiting.part(count)
        if self._warm_up:
            self._sample = ClosedTasks.join([self._sample, tasks])
        return tasks

    def _names(self) -> Names:
        return Names(
            self.workers.index, None if kinds.named(self.kind).stored_as_numbers else self.labels.index
        )

    def _unfitted(self, workers: NameIndex) -> Fit:
        return Fit(
            self.model, self.kind, Parameters({}, {}), workers, np.zeros(len(workers)), NameIndex.of([])
        )
