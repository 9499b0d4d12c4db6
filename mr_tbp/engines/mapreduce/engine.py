"""The driver's side of the jobs. It holds what grows with the workers, and never the claims."""

import logging
import shutil
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mr_tbp import __version__
from mr_tbp.core.block import Block
from mr_tbp.core.contract import Tables, Totals
from mr_tbp.core.summary import ClaimSummary, Counts
from mr_tbp.engines.engine import Claims, Engine
from mr_tbp.engines.mapreduce import wire
from mr_tbp.engines.mapreduce.feeds import Feed, feed_for, write_records
from mr_tbp.engines.mapreduce.job import Job, receipt
from mr_tbp.engines.mapreduce.look_job import LookJob
from mr_tbp.engines.mapreduce.round_job import TOTALS, RoundJob
from mr_tbp.engines.mapreduce.runner import Runner, Submission
from mr_tbp.engines.mapreduce.sizing import Sizing, Tasks
from mr_tbp.engines.mapreduce.summary_job import SummaryJob, merged
from mr_tbp.engines.mapreduce.table_job import TableJob
from mr_tbp.engines.mapreduce.truths_job import TruthsJob
from mr_tbp.engines.mapreduce.work import Prepared, heads
from mr_tbp.errors import InputError, RunError
from mr_tbp.io.remote.samples import FEW_FILES, Sample, TooLarge, samples
from mr_tbp.io.remote.stores import File, is_remote, same_store, store_for
from mr_tbp.results.tables import truth_columns
from mr_tbp.storage.fit import FILE_NAME, Fit

_log = logging.getLogger("mr_tbp")

FILE_TASKS = 5_000_000  # More truths than one task should write become a folder of parts.
SAMPLE_BYTES = 1 << 25  # To sample more Parquet than this is a node's work.
DRIVER_HEADS = 8  # The summaries of more parts than this are merged by a job.
_CHUNK_WORKERS = 65_536


class MapReduce(Engine):
    """`earlier` is the `bookmark` of the run that this one resumes."""

    remote = True

    def __init__(
        self,
        runner: Runner,
        output: str | None = None,
        earlier: dict[str, Any] | None = None,
        work_dir: str | None = None,
        block_size: int | None = None,
        reducers: int | None = None,
    ) -> None:
        self._log: list[dict[str, Any]] = []  # Of each job.
        self.runner, self._earlier = runner, earlier or {"runs": []}
        self._output = output if is_remote(output) else None
        self._nodes_write = runner.here
        try:
            self.work = runner.open_work(work_dir, output)
        except BaseException:
            runner.close()
            raise
        self._sizing = Sizing(lambda: runner.least_tasks, reducers, block_size)
        self._specimen: Block | None = None
        self._resumable = False
        self._exit = ExitStack()
        self._exit.callback(runner.close)
        if threading.current_thread() is threading.main_thread():
            # Polars' handler has a blocked read go on after Ctrl-C, which would wait for the job.
            signal.siginterrupt(signal.SIGINT, True)
            # Being told to stop, or losing the terminal, must cancel the job as Ctrl-C does.
            for number in signal.SIGTERM, signal.SIGHUP:
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, signal.default_int_handler)
                    self._exit.callback(signal.signal, number, signal.SIG_DFL)

    def __exit__(self, *error: object) -> None:
        runs = [self.work.name] if error[0] else self._runs()
        if error[0] and self._resumable and self.work.durable:
            runs = []
            _log.info("The blocks are kept in %s/%s for --resume", self.work.root, self._blocks.job)
        with self._exit:
            try:
                self.runner.stop()
            finally:
                try:
                    self.work.close(runs)
                except (OSError, RunError, ValueError) as problem:
                    _log.warning("could not remove %s/%s: %s", self.work.root, self.work.name, problem)

    def _runs(self) -> list[str]:
        return [*self._earlier["runs"], self.work.name]

    def record(self) -> dict[str, Any]:
        return super().record() | {"job_log": self._log}

    def bookmark(self) -> dict[str, Any]:
        """From now on a failure leaves the blocks where they are."""
        self._resumable = True
        blocks = self._blocks
        return {"runs": self._runs(), "job": blocks.job, "sizes": blocks.sizes, "claims": self._stamp}

    def _run(
        self,
        job: type[Job],
        word: str,
        inputs: Sequence[str],
        order: dict[str, Any],
        tasks: Tasks,
        fit: Fit | None = None,
    ) -> tuple[str, str]:
        """Gives the job's name, which marks all that it reads and writes, and its output folder."""
        began, name = time.monotonic(), self.work.new_name(word)
        files = self.work.scratch / Path(name).name
        files.mkdir()
        (files / "order").write_bytes(wire.encode(order | {"job": name, "version": __version__}))
        if fit:
            notes = {"job": name, "claims": fit.notes.get("claims")}
            replace(fit.at(fit.needed), notes=notes, state={}).write(files / FILE_NAME)
        submission = Submission(job, files.name, files, self.work.path(name), inputs, tasks)
        self.jobs += 1
        figures = self.runner.run(submission)
        shutil.rmtree(files)
        self._log.append({"job": word, "seconds": round(time.monotonic() - began, 2), **figures})
        return name, submission.output

    def look(self, files: Sequence[File]) -> dict[str, Sample] | None:
        reach = {self.runner.reaches(file.path) for file in files}
        if False in reach:
            return None
        # The framework itself reads what it cuts, whether or not Python on the nodes could.
        cut = len(files) <= FEW_FILES and all(self.runner.cuts(file.path) for file in files)
        if reach == {True} or cut:
            with suppress(TooLarge):
                found = samples(files, SAMPLE_BYTES)
                if reach == {True} or not any(sample.data.startswith(b"PAR1") for sample in found.values()):
                    return found
        _log.info("Having a node look at the claims")
        probe = self.work.put(write_records(self.work.scratch / "look", [None]))
        unsure = self._output and not self._nodes_write and not same_store(self.work.root, self._output)
        order = {"files": files, "output": self._output if unsure else None}
        name, output = self._run(LookJob, "look", [probe], order, Tasks(None))
        ((_, answer),) = self.work.records(output, name)
        self._nodes_write |= answer["writes"]
        if answer["refusal"]:
            _log.info("A node says: %s", answer["refusal"])
            return None
        return {path: Sample(data.tobytes(), rows) for path, (data, rows) in answer["samples"].items()}

    def group(self, claims: Claims, kind: str, facts: pl.DataFrame | None) -> ClaimSummary:
        feed = feed_for(claims, kind, self.runner, self.work, self._sizing)
        self._stamp = feed.stamp
        self._blocks = blocks = self._earlier_blocks() or self._group(feed, facts)
        if blocks.rows != (rows := feed.settle(blocks.tallies)):
            raise RunError(f"{blocks.folder} holds {blocks.rows:,} of {rows:,} rows: a part file is missing")
        return blocks.summary

    def _group(self, feed: Feed, facts: pl.DataFrame | None) -> Prepared:
        _log.info("Grouping the claims by task")
        inputs, tasks = feed.inputs()
        order = feed.order | self._sizing.hash_bits(feed.rows) | {"facts": facts}
        tasks = tasks._replace(reducers=self._sizing.group_reducers(feed.rows))
        name, output = self._run(feed.job, "group", inputs, order, tasks)
        if feed.temporary:
            self.work.discard(inputs[0])
        return self._prepared(name, self.work.sizes(output))

    def _prepared(self, job: str, sizes: dict[str, int]) -> Prepared:
        folder, parts = f"{self.work.path(job)}/output", [part for part, size in sizes.items() if size]
        if len(parts) <= DRIVER_HEADS:
            head = merged(heads(self.work, folder, parts), job)
        else:
            tasks = Tasks(len(parts) // DRIVER_HEADS, 1, sum(sizes.values()))
            name, output = self._run(SummaryJob, "summary", [folder], {"group": job}, tasks)
            ((_, record),) = self.work.records(output, name)
            head = record["head"]
        if not head["survey"]:
            if head["tallies"]:
                raise InputError("there is no claim to work with")
            raise RunError(f"{folder} is empty: a part file is missing")
        homes = dict(zip(head["blocks"], head["parts"], strict=True))
        return Prepared(self.work, job, folder, sizes, head["survey"], head["rows"], homes, head["tallies"])

    def _earlier_blocks(self) -> Prepared | None:
        """If they are of the same claims, and as that run left them."""
        earlier, work = self._earlier, self.work
        if earlier.get("claims") != self._stamp or not work.durable:
            return None
        if work.sizes(f"{work.path(earlier['job'])}/output") == earlier["sizes"]:
            try:
                return self._prepared(earlier["job"], earlier["sizes"])
            except RunError as error:
                _log.info("%s", error)
        _log.info("The earlier run's blocks are gone or changed")
        return None

    def blocks(self) -> Iterator[Block]:
        for block in self._blocks.blocks():
            if not self._specimen and len(block):
                self._specimen = block.part(0, min(len(block), 10))
            yield block

    def verify(self, seen: np.ndarray, output: str) -> None:
        counts = self._blocks.summary.counts
        if not np.array_equal(seen, receipt(counts)):
            # So that a resumed run groups the claims again.
            self.work.discard(self._blocks.folder, now=True)
            self._resumable = False
            raise RunError(
                f"{output} covers {Counts(*seen.tolist()).claims:,} claims that are not this run's "
                f"{counts.claims:,}: a part file is missing, repeated or stale. Go on with --resume."
            )

    def _statistics_bytes(self, fit: Fit) -> int:
        """Of all the workers, as lines. A few tasks show how large one worker's are."""
        if not self._specimen:
            next(block for block in self.blocks() if len(block))
        assert self._specimen
        tables = fit.e_step(self._specimen).workers.values()
        return len(fit.workers) * (4 + sum(table[:1].nbytes for table in tables)) * 4 // 3

    def round(self, fit: Fit) -> tuple[Tables, Totals]:
        blocks, count = self._blocks, len(fit.workers)
        size = sum(blocks.sizes.values())
        tasks = self._sizing.round(blocks.summary.counts.claims, size, self._statistics_bytes(fit))
        chunks = min(count, max(1, 4 * tasks.reducers, count // _CHUNK_WORKERS))
        order = {
            "chunks": np.linspace(0, count, chunks + 1).astype(int).tolist(),
            "alone": not tasks.reducers,
        }
        name, output = self._run(RoundJob, "round", [blocks.folder], order, tasks, fit)
        keys = [TOTALS, *(f"workers-{chunk}" for chunk in range(chunks))]
        found = list(self.work.records(output, name))
        if sorted(key for key, _ in found) != sorted(keys):
            raise RunError(f"a part file of {output} is missing or repeated. Go on with --resume.")
        totals, *records = map(dict(found).__getitem__, keys)
        for record in totals, *records:
            self.verify(record["receipt"], output)
        self.work.discard(self.work.path(name))
        tables = [record["workers"] for record in records]
        return {name: np.concatenate([part[name] for part in tables]) for name in tables[0]}, totals["totals"]

    def _over_blocks(self, fit: Fit) -> Tasks:
        blocks, held = self._blocks, sum(table.nbytes for table in fit.needed.workers.values())
        return Tasks(self._sizing.mappers(blocks.summary.counts.claims), 0, sum(blocks.sizes.values()), held)

    def run_truths(self, fit: Fit, detailed: bool) -> tuple[str, str]:
        order = {"workers": self._blocks.summary.workers, "detailed": detailed}
        return self._run(TruthsJob, "truths", [self._blocks.folder], order, self._over_blocks(fit), fit)

    def results(self, fit: Fit, detailed: bool = True) -> Iterator[pl.DataFrame]:
        name, output = self.run_truths(fit, detailed)
        seen = receipt(Counts())
        for _, record in self.work.records(output, name):
            seen += record["receipt"]
            yield record["truths"]
        self.verify(seen, output)

    def write_tables(self, fit: Fit, folder: str, form: str) -> list[str] | None:
        work, summary, store = self.work, self._blocks.summary, store_for(folder)
        if same_store(work.root, folder):
            tables = work.path(work.new_name("tables"))
        elif self._nodes_write:
            tables = f"{folder}/_{work.name}"
            self._exit.callback(store.remove, [tables])
        else:
            return None
        store.make_folder(tables)
        tasks, whole = self._over_blocks(fit), summary.counts.tasks + summary.counts.unclaimed <= FILE_TASKS
        gathered = whole and tasks.mappers != 1
        order = {
            "workers": summary.workers,
            "detailed": True,
            "columns": truth_columns(fit.kind),
            "form": form,
        }
        order |= {"tables": tables, "whole": whole, "gathered": gathered}
        tasks = tasks._replace(reducers=int(gathered))
        name, output = self._run(TableJob, "truths", [self._blocks.folder], order, tasks, fit)
        records = [record for _, record in work.records(output, name)]
        self.verify(sum((record["receipt"] for record in records), receipt(Counts())), output)
        written = [(f"{tables}/{path}", size) for record in records for path, size in record["sizes"].items()]
        present = {file.path: file.size for file in store.files(tables)}
        if len(dict(written)) < len(written) or not present.items() >= set(written):
            raise RunError(f"a part file in {tables} is missing or cut off. Go on with --resume.")
        store.remove(sorted(present.keys() - dict(written).keys()))  # What a failed attempt left.
        return sorted({f"{tables}/{path.split('/')[0]}" for record in records for path in record["sizes"]})
