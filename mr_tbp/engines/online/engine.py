"""Rows of claims in, truths out, as their tasks close."""

import contextlib
import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from mr_tbp import kinds
from mr_tbp.core.names import keys_of
from mr_tbp.core.numbering import starts_of
from mr_tbp.core.texts import distinct_rows
from mr_tbp.engines.online.closed import ClosedTasks
from mr_tbp.engines.online.learner import Learner
from mr_tbp.engines.online.ledger import Ledger
from mr_tbp.engines.online.open_tasks import Named, OpenTasks
from mr_tbp.errors import InputError
from mr_tbp.results.tables import truth_columns
from mr_tbp.storage.fit import Fit

# Gives the truths of some closed tasks. That is much of the work, and another thread may do it.
Truths = Callable[[], pl.DataFrame]

_PIECE_CLAIMS = 1 << 18  # Settled at a time, to bound memory.
_URGENT_CLAIMS = 1000  # More than this at once is a backlog, for which a refit is worth the wait.
_REOPENED_SECONDS = 1.0  # A task that has closed before closes again after this quiet time.
_log = logging.getLogger("mr_tbp")


@dataclass(frozen=True)
class Closing:
    """When a task closes, besides at the end of the input."""

    claims_per_task: int | None = None
    quiet_time: float | None = None
    max_open: int = 2_000_000


class Batch(NamedTuple):
    """A reader's rows, with the work on them that needs no state, and so may run in another thread."""

    rows: pl.DataFrame
    keys: np.ndarray  # Of the tasks.
    workers: tuple[np.ndarray, np.ndarray]  # As `distinct_rows` gives them.

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Batch":
        return cls(rows, keys_of(rows["task"]), distinct_rows(rows["worker"]))


class Online:
    def __init__(
        self, learner: Learner, closing: Closing, folder: Path, saved: Fit | None, now: float
    ) -> None:
        """`saved` is the `as_fit` to go on from, if any. The ledger lives in `folder`."""
        self.learner, self.closing = learner, closing
        self._open = OpenTasks(closing.max_open, closing.claims_per_task)
        self.counts = Counter(saved.notes["counts"] if saved else {})
        self.ledger = Ledger(folder, self.counts["closings"], self.counts["claims"])
        learner.recall = lambda keys, latest: self.ledger.recall(keys, len(self.ledger) - latest)
        self._swept, self._warned = -np.inf, False
        if saved:
            self._open.restore((ClosedTasks.stored("open", saved.state), saved.state["open_names"]), now)

    @property
    def open_claims(self) -> int:
        return self._open.claims

    def as_fit(self) -> Fit:
        """A copy of the whole state. It holds once the ledger's logs are synced."""
        fit, (tasks, names) = self.learner.as_fit(), self._open.peek(self._open.open())
        state = fit.state | tasks.items("open") | {"open_names": names}
        return replace(fit, notes=fit.notes | {"counts": dict(sorted(self.counts.items()))}, state=state)

    def add(self, batch: Batch, now: float, live: bool = False) -> Iterator[Truths]:
        worker, value = self.learner.numbered(batch.rows, batch.workers)
        for closed in self._open.admit(batch.rows["task"], batch.keys, worker, value, now):
            yield from self._settle(closed, live)
        if self._open.forced and self.counts["late_claims"] and not self._warned:
            self._warned = True
            _log.warning(
                f"More than {self.closing.max_open:,} claims were open, so the longest idle tasks were "
                'closed. Those that get more claims are printed again, with "revised": true. '
                "Raise --max-open, or use `mr-tbp fit` on a finished file."
            )

    def close_quiet(self, now: float) -> Iterator[Truths]:
        # With --claims-per-task, tasks wait longer for their claims, but not for ever.
        quiet = now - (self.closing.quiet_time or (600 if self.closing.claims_per_task else 10))
        yield from self._close(self._open.open(until=quiet), True)
        after, self._swept = self._swept, now - _REOPENED_SECONDS
        slots = self._open.open(after, self._swept)
        if len(slots):
            yield from self._close(slots[self.ledger.knows(self._open.keys(slots))], True)
        self.learner.learn(ClosedTasks.none(), urgent=True)

    def end(self) -> Iterator[Truths]:
        yield from self._close(self._open.open(), False, last=True)
        self.learner.flush()

    def _close(self, slots: np.ndarray, live: bool, last: bool = False) -> Iterator[Truths]:
        starts, start = starts_of(self._open.sizes(slots)), 0
        while start < len(slots):
            stop = min(len(slots), int(starts.searchsorted(starts[start] + _PIECE_CLAIMS)))
            yield from self._settle(self._open.close(slots[start:stop]), live, last and stop == len(slots))
            start = stop

    def _settle(self, closed: Named, live: bool, last: bool = False) -> Iterator[Truths]:
        """Tasks that close together are learned from first, so that each truth has all that is known."""
        tasks, names = closed[0].without_blanks().named(closed[1]), closed[1]
        urgent, learner = live and tasks.claims <= _URGENT_CLAIMS, self.learner
        for start, stop in learner.pieces(len(tasks)):
            before, piece = len(self.ledger), self.ledger.append(tasks.part(start, stop))
            learner.learn(piece, urgent)
            if last and stop == len(tasks):
                learner.flush()
            yield self._results(piece, names[start:stop], before)

    def _results(self, tasks: ClosedTasks, names: pl.Series, before: int) -> Truths:
        late = tasks.late
        self.counts.update(closings=len(tasks), claims=tasks.claims, tasks=int((~late).sum()))
        self.counts["late_claims"] += int(tasks.sizes[late].sum())
        if late.any():
            tasks, first = ClosedTasks.join([tasks, self.ledger.recall(tasks.keys[late], before)]).merged()
            names, late = names.gather(first), late[first]
        results, columns = self.learner.judge(tasks, names), truth_columns(self.learner.kind)
        return lambda: results()[columns].hstack([pl.Series("revised", late)])


def dry_run(like: Learner) -> None:
    """Load the code and kernels on made-up claims, so that a live stream's first truths need not wait."""
    learner = Learner(like.model, like.kind, None, like.round_truths)
    label = pl.Series([11.0, 12, 14, 17]).cast(kinds.named(like.kind).dtype)
    rows = pl.DataFrame({"task": list("aaaa"), "worker": list("wxyz"), "label": label})
    # The user's settings may not suit these claims.
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(InputError):
        engine = Online(learner, Closing(4, max_open=8), Path(folder), None, 0.0)
        with contextlib.closing(engine.ledger):
            for truths in engine.add(Batch.of(rows), 0.0):
                truths()
