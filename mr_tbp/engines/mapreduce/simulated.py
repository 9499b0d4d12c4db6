"""mrjob's two runners that need no Hadoop: `inline` in this process, and `local` in subprocesses."""

import os
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import IO, Any

from mrjob.inline import InlineMRJobRunner
from mrjob.local import LocalMRJobRunner

from mr_tbp.engines.mapreduce.runner import Runner, Submission, failure
from mr_tbp.errors import InputError
from mr_tbp.io.remote.stores import BUFFER, is_remote

# An inline task borrows the process's working directory and standard streams.
_INLINE = threading.Lock()


class _Simulated(Runner):
    here = True

    def __init__(self, threads: int | None = None, conf: Sequence[str] = ()) -> None:
        super().__init__(conf)
        self._threads = self.least_tasks = threads or os.cpu_count() or 1

    def work_dir(self, given: str | None, output: str | None) -> str:
        if given and is_remote(given):
            raise InputError(f"this runner needs a --work-dir on this machine, not {given}")
        return given or tempfile.gettempdir()

    def _run(self, kind: Any, submission: Submission, **options: Any) -> None:
        class Sized(kind):
            def _split_mapper_input(self, paths: Iterable[str], step: int) -> list[dict[str, Any]]:
                """mrjob would give every file a mapper, and each pays Python's start."""
                targets = self._yield_split_fileobjs("mapper", step)
                return _splits(sorted(map(Path, paths)), submission.tasks.mappers, targets)

            def _num_reducers(self, step: int) -> int:
                return (submission.tasks.reducers + 1) // 2  # mrjob makes twice as many.

        options |= {"num_cores": self._threads, "local_tmp_dir": submission.folder}
        with self._mrjob(Sized, submission, str(submission.files), **options) as runner:
            runner.run()


def _splits(paths: list[Path], count: int | None, targets: Iterator[IO[bytes]]) -> list[dict[str, Any]]:
    """Copy the lines to at most `count` targets in even shares, or each file to one."""
    total = sum(path.stat().st_size for path in paths)

    def numbered() -> Iterator[tuple[int, bytes]]:
        before = 0
        for place, path in enumerate(paths):
            with path.open("rb", BUFFER) as file:
                for line in file:
                    yield before * count // total if count else place, line
                    before += len(line)

    splits = []
    for _, lines in groupby(numbered(), lambda pair: pair[0]):
        with next(targets) as target:
            target.writelines(line for _, line in lines)
            splits.append({"file": target.name, "start": 0, "length": target.tell()})
    return splits


class Inline(_Simulated):
    def run(self, submission: Submission) -> dict[str, Any]:
        # A task's stderr is binary, and a warning printed there would raise. So they wait.
        with _INLINE, warnings.catch_warnings(record=True) as caught:
            self._run(InlineMRJobRunner, submission, mrjob_cls=submission.job, cmdenv={})
        for warning in caught:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
        return {}


class Local(_Simulated):
    def __init__(
        self, threads: int | None = None, conf: Sequence[str] = (), python: str | None = None
    ) -> None:
        super().__init__(threads, conf)
        self._python = python or sys.executable

    def run(self, submission: Submission) -> dict[str, Any]:
        tasks: list[subprocess.Popen[bytes]] = []
        stopped = threading.Event()

        class Threaded(LocalMRJobRunner):
            """mrjob would fork this process, which is unsafe once Polars has started its threads."""

            def _run_multiple(self, funcs: Iterable[Callable[[], None]], num_processes: Any = None) -> None:
                with ThreadPoolExecutor(self._opts["num_cores"]) as pool:
                    try:
                        list(pool.map(lambda function: function(), funcs))
                    except BaseException:
                        stopped.set()
                        for task in tasks:
                            task.kill()
                        raise

            def _invoke_task_func(self, task_type: str, step_num: int, task_num: int) -> Callable[..., None]:
                def invoke(stdin: Any, stdout: Any, stderr: Any, cwd: str, env: dict[str, str]) -> None:
                    command = self._substep_args(step_num, task_type)
                    task = subprocess.Popen(
                        command, stdin=stdin, stdout=stdout, stderr=stderr, cwd=cwd, env=env
                    )
                    tasks.append(task)
                    if stopped.is_set():
                        task.kill()
                    if task.wait():
                        log = Path(stderr.name).read_text(errors="replace")
                        raise failure(
                            submission.name, log or f"a {task_type} ended with status {task.returncode}"
                        )

                return invoke

        self._run(Threaded, submission, python_bin=[self._python])
        return {}
