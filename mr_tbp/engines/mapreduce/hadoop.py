"""Hadoop streaming, through the `hadoop` command of this machine."""

import logging
import re
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mrjob.hadoop import HadoopJobRunner
from mrjob.step import StepFailedException

from mr_tbp.engines.mapreduce.client import follow
from mr_tbp.engines.mapreduce.runner import Defines, Submission, failure
from mr_tbp.engines.mapreduce.streaming import Staged, Streaming
from mr_tbp.errors import InputError, RunError
from mr_tbp.io.remote.hdfs import QUICK_CLOSE, client_env, hadoop_command, hadoop_user
from mr_tbp.io.remote.stores import is_hdfs, store_for

_log = logging.getLogger("mr_tbp")

_UBER = "mapreduce.job.ubertask.enable"
_COUNTERS = {
    "Launched map tasks": "mappers",
    "Launched reduce tasks": "reducers",
    "Reduce shuffle bytes": "shuffled_bytes",
}


class _Progress:
    """What the client has printed of one job."""

    def __init__(self, name: str, left_error: Callable[[], Exception | None]) -> None:
        self.name, self._left_error = name, left_error
        self.job_id: str | None = None
        self.figures: dict[str, Any] = {}
        self.notable: deque[str] = deque(maxlen=200)
        self._began, self._failed = time.monotonic(), False

    def __call__(self, line: str) -> None:
        if found := re.search(r"Submitting tokens for job: (job_\w+)", line):
            self.job_id, self._began = found[1], time.monotonic()
        elif found := re.search(r"The url to track the job: (\S+)", line):
            self.figures["url"] = found[1]
            _log.info("%s is %s, at %s", self.name, self.job_id, found[1])
        elif re.search(r"Job job_\w+ completed successfully", line):
            self.figures |= {"id": self.job_id, "hadoop_seconds": round(time.monotonic() - self._began, 2)}
        elif found := re.search(r"map \d+% reduce \d+%", line):
            _log.info("%s: %s", self.name, found[0], extra={"transient": True})
        elif found := re.fullmatch(r"\s+(\w[^=]*)=(\d+)\s*", line):
            if found[1] in _COUNTERS:
                self.figures[_COUNTERS[found[1]]] = int(found[2])
        elif found := re.search(r"Task Id : (\w+), Status : FAILED", line):
            _log.info("%s: %s failed", self.name, found[1])
            first, self._failed = not self._failed, True
            # A mistake in the claims or the install would only come again.
            if first and isinstance(error := self._left_error(), InputError):
                raise error
        elif not re.search(r" (INFO|WARN) ", line) or "failed" in line:
            self.notable.append(line)


class _Client(Staged, HadoopJobRunner):
    progress: _Progress
    folder: Path

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        return dict(super()._default_opts(), hadoop_bin=[hadoop_command()])

    def _run_hadoop(self, command: list[str], env: dict[str, str], record_callback: Any) -> tuple[int, dict]:
        # Without YARN, Hadoop links the job's files into its working directory.
        self.folder.mkdir(exist_ok=True)
        return follow(
            command, client_env() | {"HADOOP_ROOT_LOGGER": "INFO,console"}, self.progress, self.folder
        ), {}


class Hadoop(Streaming):
    def __init__(
        self,
        conf: Sequence[str] = (),
        python: str | None = None,
        ship_env: bool = False,
        queue: str | None = None,
        define: Defines = (),
    ) -> None:
        super().__init__("hadoop", conf, python, ship_env, queue, define)
        self._python, self._tools = self._python or sys.executable, str(Path(hadoop_command()).parent)
        with _Client(conf_paths=self._conf, stdin=iter((b"",)), cleanup=["LOCAL_TMP"]) as client:
            self._jar = client.get_hadoop_streaming_jar()
        if not self._jar:
            raise InputError("hadoop-streaming*.jar is not under HADOOP_HOME; name it in a --conf file")

    def work_dir(self, given: str | None, output: str | None) -> str:
        if given and not is_hdfs(given):
            raise InputError(f"--runner hadoop needs an hdfs:// --work-dir, not {given}")
        return given or f"hdfs:///user/{hadoop_user()}/tmp"

    def reaches(self, path: str) -> bool | None:
        return True if is_hdfs(path) else None

    def cuts(self, path: str) -> bool:
        return is_hdfs(path)

    def run(self, submission: Submission) -> dict[str, Any]:
        self._write_files(submission)
        settings, tasks = QUICK_CLOSE | self._settings(submission), submission.tasks
        if tasks.mappers == 1 and tasks.reducers <= 1 and _UBER not in settings:
            # Such a job runs in its application master, which saves a container's start for each task.
            uber = {
                _UBER: "true",
                "mapreduce.job.ubertask.maxbytes": tasks.input_bytes + 1,
                "yarn.app.mapreduce.am.resource.mb": settings["mapreduce.map.memory.mb"],
                "yarn.app.mapreduce.am.command-opts": settings["mapreduce.map.java.opts"],
            }
            try:
                return self._submit(submission, uber | settings)
            except RunError:
                _log.info("%s failed, and is run again with Hadoop's usual attempts", submission.name)
                store_for(submission.output).remove([submission.output])
        return self._submit(submission, settings)

    def _submit(self, submission: Submission, settings: dict[str, Any]) -> dict[str, Any]:
        options = {
            "jobconf": settings,
            "hadoop_streaming_jar": Path(self._jar).absolute().as_posix(),
            "hadoop_tmp_dir": submission.folder,
        }
        # The client sends the files itself, which saves a JVM.
        with self._streaming(_Client, submission, submission.files.as_uri(), **options) as client:
            client.progress = progress = _Progress(submission.name, lambda: self._left_error(submission))
            client.folder = submission.files / "client"
            try:
                client.run()
            except StepFailedException:
                raise self._left_error(submission) or failure(
                    submission.name, "".join(progress.notable)
                ) from None
            except (KeyboardInterrupt, InputError):
                # A job on YARN outlives its client.
                if progress.job_id and not progress.job_id.startswith("job_local"):
                    _log.info("Cancelling %s", progress.job_id)
                    command = [*client.get_hadoop_bin(), "job", "-kill", progress.job_id]
                    if subprocess.run(command, capture_output=True).returncode:
                        _log.warning("could not cancel it; try `mapred job -kill %s`", progress.job_id)
                raise
        return progress.figures
