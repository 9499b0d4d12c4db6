"""Hadoop streaming, through the `hadoop` command of this machine."""

import getpass
import logging
import re
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mrjob.hadoop import HadoopJobRunner
from mrjob.step import StepFailedException

from mr_tbp.engines.mapreduce.client import follow
from mr_tbp.engines.mapreduce.runner import Submission
from mr_tbp.engines.mapreduce.streaming import Staged, Streaming
from mr_tbp.errors import InputError
from mr_tbp.io.remote.stores import hadoop_command

_log = logging.getLogger("mr_tbp")

_COUNTERS = {
    "Launched map tasks": "mappers",
    "Launched reduce tasks": "reducers",
    "Reduce shuffle bytes": "shuffled_bytes",
}
# By default the client learns of a job's end up to 5 s late.
_POLLING = {
    "mapreduce.client.completion.pollinterval": 200,
    "mapreduce.client.progressmonitor.pollinterval": 200,
}


def hdfs_work_dir() -> str:
    return f"hdfs:///user/{getpass.getuser()}/tmp"


class _Progress:
    """What the client has printed of one job."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.job_id: str | None = None
        self.figures: dict[str, Any] = {}
        self.notable: deque[str] = deque(maxlen=200)
        self._began = time.monotonic()

    def __call__(self, line: str) -> None:
        if found := re.search(r"Submitting tokens for job: (job_\w+)", line):
            self.job_id, self._began = found[1], time.monotonic()
        elif re.search(r"Job job_\w+ completed successfully", line):
            self.figures |= {"id": self.job_id, "hadoop_seconds": round(time.monotonic() - self._began, 2)}
        elif found := re.search(r"map \d+% reduce \d+%", line):
            if sys.stderr.isatty():
                _log.info("%s: %s", self.name, found[0], extra={"transient": True})
        elif found := re.fullmatch(r"\s+(\w[^=]*)=(\d+)\s*", line):
            if found[1] in _COUNTERS:
                self.figures[_COUNTERS[found[1]]] = int(found[2])
        elif not re.search(r" (INFO|WARN) ", line) or "failed" in line:
            self.notable.append(line)


class _Client(Staged, HadoopJobRunner):
    progress: _Progress

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        return dict(super()._default_opts(), jobconf=_POLLING, hadoop_bin=[hadoop_command()])

    def _run_hadoop(self, command: list[str], env: dict[str, str], record_callback: Any) -> tuple[int, dict]:
        # Without YARN, Hadoop links the job's files into its working directory.
        cwd = Path(self._get_local_tmp_dir())
        return follow(command, env | {"HADOOP_ROOT_LOGGER": "INFO,console"}, self.progress, cwd), {}


class Hadoop(Streaming):
    def __init__(self, conf: Sequence[str] = (), python: str | None = None) -> None:
        super().__init__(conf, python or sys.executable)
        self.unchecked = True
        with _Client(conf_paths=self._conf, stdin=iter((b"",)), cleanup=["LOCAL_TMP"]) as client:
            self._jar = client.get_hadoop_streaming_jar()
        if not self._jar:
            raise InputError("hadoop-streaming*.jar is not under HADOOP_HOME; name it in a --conf file")

    def work_dir(self, given: str | None, output: str | None) -> str:
        if given and not given.startswith("hdfs://"):
            raise InputError(f"--runner hadoop needs an hdfs:// --work-dir, not {given}")
        return given or hdfs_work_dir()

    def run(self, submission: Submission) -> dict[str, Any]:
        options = {
            "hadoop_streaming_jar": Path(self._jar).absolute().as_posix(),
            "hadoop_tmp_dir": submission.folder,
        }
        with self._staged(_Client, submission, **options) as client:
            client.progress = progress = _Progress(submission.name)
            try:
                client.run()
            except StepFailedException:
                raise self._failure(submission, "".join(progress.notable)) from None
            except KeyboardInterrupt:
                # A job on YARN outlives its client.
                if progress.job_id and not progress.job_id.startswith("job_local"):
                    _log.info("Cancelling %s", progress.job_id)
                    command = [*client.get_hadoop_bin(), "job", "-kill", progress.job_id]
                    if subprocess.run(command, capture_output=True).returncode:
                        _log.warning("could not cancel it; try `mapred job -kill %s`", progress.job_id)
                raise
        return progress.figures
