"""mrjob's two runners that need no Hadoop: `inline` in this process, and `local` in subprocesses."""

import os
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mrjob.inline import InlineMRJobRunner
from mrjob.local import LocalMRJobRunner

from mr_tbp.engines.mapreduce.runner import Runner, Submission, failure
from mr_tbp.errors import InputError
from mr_tbp.io.remote.stores import is_remote

# An inline task borrows the process's working directory and standard streams.
_INLINE = threading.Lock()


class _Simulated(Runner):
    def __init__(self, threads: int | None = None, conf: Sequence[str] = ()) -> None:
        super().__init__(conf)
        self._threads = self.least_reducers = threads or os.cpu_count() or 1

    def work_dir(self, given: str | None, output: str | None) -> str:
        if given and is_remote(given):
            raise InputError(f"this runner needs a --work-dir on this machine, not {given}")
        return given or tempfile.gettempdir()

    def _run(self, kind: Any, submission: Submission, **options: Any) -> None:
        class Sized(kind):
            """mrjob makes twice as many tasks as these say, and each pays Python's start."""

            def _num_mappers(self, step: int) -> int:
                return (int(self._opts["num_cores"]) + 1) // 2

            def _num_reducers(self, step: int) -> int:
                return (submission.reducers + 1) // 2

        options |= {"num_cores": self._threads, "local_tmp_dir": submission.folder}
        with self._mrjob(Sized, submission, str(submission.files), **options) as runner:
            runner.run()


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
                        raise failure(submission, log or f"a {task_type} ended with status {task.returncode}")

                return invoke

        self._run(Threaded, submission, python_bin=[self._python])
        return {}
