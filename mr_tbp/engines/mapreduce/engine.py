"""The driver's side of the jobs. It holds what grows with the workers, and never the claims."""

import logging
import math
import shutil
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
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
from mr_tbp.engines.mapreduce.group_job import GroupJob
from mr_tbp.engines.mapreduce.job import CheckJob, Job, receipt
from mr_tbp.engines.mapreduce.parse_job import ParseJob
from mr_tbp.engines.mapreduce.round_job import TOTALS, RoundJob
from mr_tbp.engines.mapreduce.runner import Runner, Submission
from mr_tbp.engines.mapreduce.staging import stage
from mr_tbp.engines.mapreduce.table_job import TableJob
from mr_tbp.engines.mapreduce.truths_job import TruthsJob
from mr_tbp.engines.mapreduce.work import Prepared, Work, part_sizes, records
from mr_tbp.errors import RunError
from mr_tbp.io.remote.claims import InPlace
from mr_tbp.io.remote.stores import is_remote
from mr_tbp.results.tables import truth_columns
from mr_tbp.storage.fit import FILE_NAME, Fit

_log = logging.getLogger("mr_tbp")

_BLOCK_CLAIMS = 250_000
_BUCKET_ROWS = 2_000_000  # A reducer of the first job holds one bucket at a time.
_REDUCER_ROWS = 20_000_000
_REDUCER_WORKERS = 100_000
FILE_TASKS = 5_000_000  # More truths than one reducer should sort become a folder of parts.
_SPENT_JOBS = 8  # Finished jobs' folders are removed this many at a time, as that starts a JVM.


class MapReduce(Engine):
    """`earlier` is the `bookmark` of the run that this one resumes."""

    def __init__(
        self,
        runner: Runner,
        output: str | None = None,
        earlier: dict[str, Any] | None = None,
        work_dir: str | None = None,
        block_size: int | None = None,
        reducers: int | None = None,
    ) -> None:
        self.log: list[dict[str, Any]] = []  # Of each job, for run.json.
        self._runner, self._earlier = runner, earlier or {"runs": []}
        self._block_size, self._reducers = block_size or _BLOCK_CLAIMS, reducers
        self._work = Work(runner.work_dir(work_dir, output))
        self._spent: list[str] = []
        self._resumable = False
        self._exit = ExitStack()
        if threading.current_thread() is threading.main_thread():
            # Polars' handler has a blocked read go on after Ctrl-C, which would wait for the job.
            signal.siginterrupt(signal.SIGINT, True)
            # Being told to stop, or losing the terminal, must cancel the job as Ctrl-C does.
            for number in signal.SIGTERM, signal.SIGHUP:
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, signal.default_int_handler)
                    self._exit.callback(signal.signal, number, signal.SIG_DFL)

    def __exit__(self, *error: object) -> None:
        runs = [self._work.name] if error[0] else self._runs()
        if error[0] and self._resumable:
            runs = []
            _log.info("The blocks are kept in %s/%s for --resume", self._work.root, self._blocks.job)
        with self._exit:
            try:
                self._runner.close()
            finally:
                try:
                    self._work.close(runs)
                except (OSError, RunError, ValueError) as problem:
                    _log.warning("could not remove %s/%s: %s", self._work.root, self._work.name, problem)

    def _runs(self) -> list[str]:
        return [*self._earlier["runs"], self._work.name]

    def bookmark(self) -> dict[str, Any]:
        """For a checkpoint. From now on a failure leaves the blocks where they are."""
        self._resumable = True
        blocks = self._blocks
        return {"runs": self._runs(), "job": blocks.job, "sizes": blocks.sizes, "claims": self._stamp}

    def _run(
        self,
        job: type[Job],
        word: str,
        inputs: Sequence[str],
        order: dict[str, Any],
        reducers: int = 0,
        fit: Fit | None = None,
        jobconf: dict[str, Any] | None = None,
    ) -> tuple[str, str]:
        """Gives the job's name, which marks all that it reads and writes, and its output folder."""
        began, name = time.monotonic(), self._work.new_name(word)
        if len(self._spent) >= _SPENT_JOBS:
            self._work.store.remove(self._spent)
            self._spent = []
        files = self._work.scratch / Path(name).name
        files.mkdir()
        (files / "order").write_bytes(wire.encode(order | {"job": name, "version": __version__}))
        if fit:
            replace(fit.at(fit.needed), notes={"job": name}, state={}).write(files / FILE_NAME)
        submission = Submission(
            job, files.name, files, self._work.path(name), inputs, reducers, jobconf or {}
        )
        self.jobs += 1
        figures = self._runner.run(submission)
        shutil.rmtree(files)
        self.log.append({"job": word, "seconds": round(time.monotonic() - began, 2), **figures})
        return name, submission.output

    def _put(self, folder: Path) -> str:
        target = self._work.path(self._work.new_name(folder.name))
        if is_remote(target):
            self._work.store.upload(folder, target)
            shutil.rmtree(folder)
        else:
            shutil.move(folder, target)
        return target

    def _check_nodes(self) -> None:
        if self._runner.unchecked:
            (folder := self._work.scratch / "probe").mkdir()
            (folder / "part-00000").write_bytes(wire.Protocol().write("probe", None) + b"\n")
            _log.info("Checking that the nodes can run mr-tbp")
            once = {"mapreduce.job.maps": 1, "mapreduce.map.maxattempts": 1}
            self._run(CheckJob, "check", [self._put(folder)], {}, jobconf=once)

    def parses(self, layouts: dict[str, str]) -> bool:
        """Whether the mappers can read these files where they are."""
        scheme = self._work.root.partition("//")[0]
        reached = is_remote(self._work.root) and all(path.startswith(scheme) for path in layouts)
        return reached and (self._runner.names_files or len(set(layouts.values())) == 1)

    def group(self, claims: Claims, kind: str, facts: pl.DataFrame | None) -> ClaimSummary:
        if isinstance(claims, InPlace):
            blocks, rows = self._group_in_place(claims, kind, facts)
        else:
            blocks, rows = self._group_staged(claims, kind, facts)
        if blocks.rows != rows:
            raise RunError(f"{blocks.folder} holds {blocks.rows:,} of {rows:,} rows: a part file is missing")
        self._blocks = blocks
        return blocks.survey

    def _group_staged(self, claims: Claims, kind: str, facts: pl.DataFrame | None) -> tuple[Prepared, int]:
        staged = self._work.scratch / "claims"
        rows, self._stamp = stage(claims, kind, staged)
        if blocks := self._earlier_blocks():
            shutil.rmtree(staged)
            return blocks, rows
        self._check_nodes()
        inputs = self._put(staged)
        self._spent.append(inputs)
        return self._group(GroupJob, [inputs], rows, {"facts": facts}), rows

    def _group_in_place(self, claims: InPlace, kind: str, facts: pl.DataFrame | None) -> tuple[Prepared, int]:
        self._stamp, tally = claims.stamp, claims.tally
        if not (blocks := self._earlier_blocks()):
            self._check_nodes()
            order = {
                "facts": facts,
                "files": claims.files,
                "offsets": claims.offsets,
                "kind": kind,
                "skip_bad_rows": tally.skip_bad_rows,
            }
            blocks = self._group(ParseJob, claims.inputs, claims.rows, order)
        for part in blocks.tallies:
            tally.rows_read += part["read"]
            tally.left_out.update(part["left_out"])
            tally.rejected += part["rejected"]
        if tally.left_out:
            _log.info(f"Left out {tally.left_out.total():,} of {tally.rows_read:,} rows; run.json says why")
        return blocks, sum(part["kept"] for part in blocks.tallies)

    def _group(self, job: type[Job], inputs: list[str], rows: int, order: dict[str, Any]) -> Prepared:
        reducers = self._reducers or max(self._runner.least_reducers, math.ceil(rows / _REDUCER_ROWS))
        block_bits = min(_bits(max(rows / self._block_size, reducers)), 30)
        bucket_bits = min(block_bits, _bits(max(rows / _BUCKET_ROWS, 16 * reducers)))
        _log.info("Grouping the claims by task")
        order |= {"block_bits": block_bits, "bucket_bits": bucket_bits}
        return Prepared.read(self._work, self._run(job, "group", inputs, order, reducers)[0])

    def _earlier_blocks(self) -> Prepared | None:
        """If they are of the same claims, and as that run left them."""
        earlier, work = self._earlier, self._work
        if earlier.get("claims") != self._stamp:
            return None
        if part_sizes(work.store, f"{work.path(earlier['job'])}/output") == earlier["sizes"]:
            try:
                return Prepared.read(work, earlier["job"])
            except RunError as error:
                _log.info("%s", error)
        _log.info("The earlier run's blocks are gone or changed")
        return None

    def blocks(self) -> Iterator[Block]:
        return self._blocks.blocks()

    def _verify(self, seen: np.ndarray, output: str) -> None:
        counts = self._blocks.survey.counts
        if not np.array_equal(seen, receipt(counts)):
            # So that a resumed run groups the claims again.
            self._work.store.remove([self._blocks.folder])
            self._resumable = False
            raise RunError(
                f"{output} covers {Counts(*seen.tolist()).claims:,} claims that are not this run's "
                f"{counts.claims:,}: a part file is missing, repeated or stale. Go on with --resume."
            )

    def round(self, fit: Fit) -> tuple[Tables, Totals]:
        count = len(fit.workers)
        reducers = self._reducers or max(self._runner.least_reducers, min(count // _REDUCER_WORKERS, 16))
        bounds = (
            np.linspace(0, count, min(count, max(2 * reducers, count // 65_536)) + 1).astype(int).tolist()
        )
        name, output = self._run(RoundJob, "round", [self._blocks.folder], {"chunks": bounds}, reducers, fit)
        keys = [TOTALS, *(f"workers-{chunk}" for chunk in range(len(bounds) - 1))]
        found = list(records(self._work.store, output, name))
        if sorted(key for key, _ in found) != sorted(keys):
            raise RunError(f"a part file of {output} is missing or repeated. Go on with --resume.")
        totals, *chunks = map(dict(found).__getitem__, keys)
        for record in totals, *chunks:
            self._verify(record["receipt"], output)
        self._spent.append(self._work.path(name))
        tables = [chunk["workers"] for chunk in chunks]
        return {name: np.concatenate([part[name] for part in tables]) for name in tables[0]}, totals["totals"]

    def results(self, fit: Fit, detailed: bool = True) -> Iterator[pl.DataFrame]:
        order = {"workers": self._blocks.survey.workers, "detailed": detailed}
        name, output = self._run(TruthsJob, "truths", [self._blocks.folder], order, fit=fit)
        seen = receipt(Counts())
        for _, record in records(self._work.store, output, name):
            seen += record["receipt"]
            yield record["truths"]
        self._verify(seen, output)

    def write_truths(self, fit: Fit, folder: str, form: str) -> str | None:
        """Have the nodes write the truths, if they can be moved from there to `folder`. Gives where."""
        work, survey = self._work, self._blocks.survey
        depth = 1 if folder.startswith("s3://") else 3  # S3 copies between buckets by itself.
        if form == "parquet" or work.root.split("/")[:depth] != folder.split("/")[:depth]:
            return None
        self._blocks.check()
        reducers = math.ceil((survey.counts.tasks + survey.counts.unclaimed) / FILE_TASKS)
        order: dict[str, Any] = {"workers": survey.workers, "columns": truth_columns(fit.kind), "form": form}
        order["detailed"] = False
        order["whole"] = receipt(survey.counts) if reducers == 1 else None
        # Else Hadoop would end each line with a tab.
        plain = {"stream.reduce.output": "keyonlytext"}
        _, output = self._run(TableJob, "truths", [self._blocks.folder], order, reducers, fit, plain)
        parts = part_sizes(work.store, output)
        if len(parts) != reducers:
            raise RunError(f"{output} has {len(parts)} part files of {reducers}. Go on with --resume.")
        return output if reducers > 1 else f"{output}/{next(iter(parts))}"


def _bits(count: float) -> int:
    return max(0, math.ceil(math.log2(count)))
