"""A running stream: read, print, and now and then save."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mr_tbp import __version__, catalog
from mr_tbp.engines.online.engine import Batch, Closing, Online, Truths
from mr_tbp.engines.online.learner import Learner
from mr_tbp.io.read.chunks import Rejected
from mr_tbp.io.read.remarks import warn_if_alone
from mr_tbp.io.stream.arrivals import Arrival, Arrivals
from mr_tbp.io.stream.feed import Replaced
from mr_tbp.io.stream.folder import LEDGER, REJECTED, StreamFolder
from mr_tbp.io.stream.printer import Printer
from mr_tbp.io.write.encode import encode
from mr_tbp.storage.fit import Fit

_TICK_SECONDS = 0.05  # How often an idle stream looks for quiet tasks and for a signal.
_log = logging.getLogger("mr_tbp")


class Session:
    def __init__(
        self,
        learner: Learner,
        tuning: dict[str, Any],
        folder: StreamFolder,
        arrivals: Arrivals,
        descriptor: int | None,
        stopping: Callable[[], bool],
    ) -> None:
        saved = folder.saved
        self._tuning, self._folder, self._arrivals, self._stopping = tuning, folder, arrivals, stopping
        closing = Closing(**{name: value for name, value in tuning.items() if name != "half_life"})
        self._engine = Online(learner, closing, folder.path / LEDGER, saved, time.monotonic())
        self._printer = Printer(descriptor, stopping, saved.state["unprinted"].tobytes() if saved else b"")
        self._tally = Counter(saved.notes["stream"]["tally"] if saved else {})
        self._rejected_before = self._tally["rejected"]
        self._last = arrivals.start()
        self._printing: deque[Future[None]] = deque()
        self._print_thread = ThreadPoolExecutor(1)
        self._unsaved = False
        self._pause = 1.0  # Between checkpoints.
        folder.saved = None

    def run(self, readable: bool, checkpoint_seconds: float | None) -> None:
        """Stream until the input ends or a stop is asked for. `readable` is False for an empty input."""
        try:
            self._printer.write(b"")
            with ThreadPoolExecutor(2) as threads:
                if readable:
                    self._pump(threads, checkpoint_seconds)
                elif not self._stopping():
                    self._print(self._engine.end())
            self._reject(self._arrivals.abandon(), read=True)
            self._save(*self._snapshot())
        except Replaced as error:
            self._save(*self._snapshot())
            raise Replaced(f"{error}. The state is saved; to go on with that file, add --new-input") from None
        finally:
            self._print_thread.shutdown()
            self._engine.ledger.close()
        self._sum_up()

    def _pump(self, threads: ThreadPoolExecutor, checkpoint_seconds: float | None) -> None:
        engine, live = self._engine, self._arrivals.feed.live
        coming: Future[tuple[Arrival, Batch | None]] | None = None
        saving: Future[None] | None = None
        saved = ticked = time.monotonic()
        # What has been read ahead is dealt with before a stop, since a pipe cannot give it again.
        while True:
            (arrival, batch), coming = coming.result() if coming else self._read(), None
            stop = self._stopping() or self._printer.closed
            if not arrival.caught_up and not stop:
                coming = threads.submit(self._read)
            if arrival.unfinished:
                self._folder.save_fallback(self._snapshot()[0], arrival.offset, arrival.digest)
            now = time.monotonic()
            self._take(arrival, batch, now, live and arrival.caught_up)
            if arrival.ended:
                self._print(engine.end())
            if arrival.ended or stop:
                break
            if live and arrival.caught_up and now - ticked >= _TICK_SECONDS:
                self._print(engine.close_quiet(now))
                ticked = now + 20 * (time.monotonic() - now)
            if arrival.caught_up:
                self._await_printing(0)
            if saving and saving.done():
                saving = saving.result()
            pause = self._pause if checkpoint_seconds is None else checkpoint_seconds
            if self._unsaved and not saving and now - saved >= pause:
                saving, saved = threads.submit(self._save, *self._snapshot()), now
        if saving:
            saving.result()

    def _read(self) -> tuple[Arrival, Batch | None]:
        arrival = self._arrivals.read(self._engine.learner.kind, _TICK_SECONDS)
        return arrival, Batch.of(arrival.parsed.batch) if arrival.parsed else None

    def _take(self, arrival: Arrival, batch: Batch | None, now: float, live: bool) -> None:
        if (parsed := arrival.parsed) and batch:
            self._tally.update(rows=parsed.rows, blank=parsed.blank)
            self._reject(parsed.rejected)
            self._print(self._engine.add(batch, now, live))
        self._unsaved |= bool(parsed) or arrival.caught_up != self._last.caught_up
        self._last = replace(arrival, parsed=None)

    def _reject(self, rows: list[Rejected], read: bool = False) -> None:
        if rows:
            if self._tally["rejected"] == self._rejected_before:
                where = self._folder.path / REJECTED
                _log.warning(
                    f"Line {rows[0].line}: {rows[0].reason}. It and any more such lines go to {where}"
                )
            self._folder.reject(self._arrivals.feed.name, rows)
            self._tally.update(rejected=len(rows), rows=len(rows) * read)

    def _print(self, pieces: Iterable[Truths]) -> None:
        def write(truths: Truths) -> None:
            self._printer.write(encode(truths(), "jsonl"))

        for truths in pieces:
            self._printing.append(self._print_thread.submit(write, truths))
            self._unsaved = True
            self._await_printing(2)

    def _await_printing(self, ahead: int) -> None:
        while self._printing and (len(self._printing) > ahead or self._printing[0].done()):
            self._printing.popleft().result()

    def _snapshot(self) -> tuple[Fit, dict[str, Any], float]:
        """Only what has been printed, or is kept as unprinted, is ever saved as closed."""
        self._await_printing(0)
        began, fit = time.thread_time(), self._engine.as_fit()
        notes = {
            "tuning": self._tuning,
            "tally": dict(self._tally),
            "positions": self._arrivals.positions(self._last),
            "rejected_bytes": self._folder.rejected_bytes,
        }
        state = fit.state | {"unprinted": np.frombuffer(self._printer.unprinted, np.uint8)}
        self._unsaved = False
        fit = replace(fit, notes=fit.notes | {"stream": notes}, state=state)
        return fit, self._record(fit), time.thread_time() - began

    def _save(self, fit: Fit, record: dict[str, Any], held_up: float) -> None:
        began = time.thread_time()
        self._engine.ledger.sync()
        self._folder.save(fit, record)
        # Checkpoints hold the stream up for half a percent of its time, and take 5% of a core, at most.
        self._pause = max(1.0, 200 * held_up, 20 * (time.thread_time() - began))

    def _record(self, fit: Fit) -> dict[str, Any]:
        """The content of `run.json`, over all runs of this stream."""
        engine, tally = self._engine, self._tally
        options = asdict(engine.closing) | {"half_life": engine.learner.half_life, "round": fit.round_truths}
        left_out = {"blank label": tally["blank"], "bad row": tally["rejected"]}
        return {
            "version": __version__,
            "model": catalog.name_of(fit.model),
            "type": fit.kind,
            "runner": "stream",
            "settings": asdict(fit.model) | options,
            "rounds": 1,
            "jobs": 0,
            "converged": None,
            "objective": [],
            "rows_read": tally["rows"],
            "rows_left_out": {reason: count for reason, count in left_out.items() if count},
            **{name: engine.counts[name] for name in ("claims", "tasks", "late_claims")},
            "open_claims": engine.open_claims,
            "workers": len(fit.workers),
        }

    def _sum_up(self) -> None:
        counts, unprinted = self._engine.counts, self._printer.unprinted.count(b"\n")
        if self._printer.closed:
            _log.info("The output was closed; run the stream again to go on")
        warn_if_alone(counts["claims"], counts["tasks"])
        figures = {
            f"late claim{'s' * (counts['late_claims'] != 1)} revised a task": counts["late_claims"],
            "claims are still open": self._engine.open_claims,
            f"lines were set aside in {REJECTED}": self._tally["rejected"],
            "truths wait to be printed": unprinted,
        }
        rest = "".join(f"; {count:,} {what}" for what, count in figures.items() if count)
        _log.info(
            f"Saved to {self._folder.path}: {counts['claims']:,} claims on {counts['tasks']:,} tasks{rest}"
        )
