"""What a runner is: it has one job run, and says why if that fails."""

import inspect
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mrjob.conf import combine_dicts, load_opts_from_mrjob_confs
from mrjob.runner import MRJobRunner

from mr_tbp.engines.mapreduce.job import Job
from mr_tbp.engines.mapreduce.sizing import Tasks
from mr_tbp.engines.mapreduce.work import FileWork, Work
from mr_tbp.errors import InputError, RunError

# Failures are told in our own message, which has what mrjob would print.
logging.getLogger("mrjob").addHandler(logging.NullHandler())

_FILE_FLAGS = {"order": "--order", "parameters.npz": "--parameters"}
PATH_BYTES = 4000  # The most that a job's input paths take together, as EMR limits a step's text.
# The framework owns the cores, a task to each. Each further arena of malloc's takes 64 MB of addresses.
TASK_ENV = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1", "MALLOC_ARENA_MAX": "1"}

Defines = Mapping[str, Any] | Sequence[str]  # Settings, or texts of the form key=value.


@dataclass(frozen=True)
class Submission:
    job: type[Job]
    name: str
    files: Path  # On the driver: `order`, and `parameters.npz` for the jobs that take it.
    folder: str  # New, in the work folder. The files go here.
    inputs: Sequence[str]
    tasks: Tasks

    @property
    def output(self) -> str:
        return f"{self.folder}/output"

    @property
    def script(self) -> Path:
        return Path(inspect.getfile(self.job))


class Runner(ABC):
    least_tasks = 1
    here = False  # The tasks run on this machine, with the driver's rights.

    def __init__(self, conf: Sequence[str] = ()) -> None:
        # Never ~/.mrjob.conf, which would apply unasked.
        self._conf = [str(Path(path).resolve(strict=True)) for path in conf]

    @abstractmethod
    def work_dir(self, given: str | None, output: str | None) -> str:
        """Where the run makes its own folder."""

    def open_work(self, given: str | None, output: str | None) -> Work:
        return FileWork(self.work_dir(given, output))

    def reaches(self, path: str) -> bool | None:
        """Whether the tasks can read this remote file. None if only trying can tell."""
        return True if self.here else None

    def cuts(self, path: str) -> bool:
        """Whether the framework can cut this remote file into splits of lines."""
        return False

    @abstractmethod
    def run(self, submission: Submission) -> dict[str, Any]:
        """Gives what the framework measured, when the job has succeeded. An interrupt cancels it."""

    def stop(self) -> None:  # noqa: B027
        """No job follows. What costs money ends here, before the work folder is cleared."""

    def close(self) -> None:  # noqa: B027
        """Release all else that the runner made."""

    def _configured(self, section: str, name: str) -> dict[str, Any]:
        """A mapping such as `jobconf`, from the --conf files."""
        found = load_opts_from_mrjob_confs(section, self._conf)
        return dict(combine_dicts(*(options.get(name) for _, options in found)))

    def _mrjob(self, kind: type[MRJobRunner], submission: Submission, files: str, **options: Any) -> Any:
        """mrjob's runner for this job, whose files are in the folder `files`."""
        arguments: list[Any] = []
        for name, flag in _FILE_FLAGS.items():
            if (submission.files / name).exists():
                arguments += [flag, {"type": "file", "path": f"{files}/{name}", "name": name}]
        (step,) = submission.job([])._steps_desc()
        if not submission.tasks.reducers:
            step.pop("reducer", None)
        defaults = {
            "mr_job_script": str(submission.script),
            "steps": [step],
            "extra_args": arguments,
            "input_paths": list(submission.inputs),
            "output_dir": submission.output,
            "conf_paths": self._conf,
            "stdin": iter((b"",)),
            "label": "mr-tbp",
            "bootstrap_mrjob": False,
            "check_input_paths": False,
            "read_logs": False,
            "cleanup": ["LOCAL_TMP"],
            "cleanup_on_failure": ["LOCAL_TMP"],
            "cmdenv": TASK_ENV,
        }
        return kind(**defaults | options)


def defined(defines: Defines) -> dict[str, Any]:
    if isinstance(defines, Mapping):
        return dict(defines)
    pairs = [text.partition("=") for text in defines]
    for key, equals, value in pairs:
        if not (key and equals):
            raise InputError(f"-D takes key=value, not {key + equals + value!r}")
    return {key: value for key, _, value in pairs}


def as_uri(path: str) -> str:
    """Hadoop takes a job's files as URIs, though its input and output as plain text."""
    return quote(path, safe="/:")


def failure(job: str, log: str) -> Exception:
    """From what a failed task or client printed. Our own errors keep their kind and their one line."""
    if found := re.search(r"^mr_tbp\.errors\.(InputError|RunError): (.*)", log, re.MULTILINE):
        if found[1] == "InputError":
            return InputError(found[2].strip())
        log = found[2]
    lines = [line for line in log.strip().splitlines() if not line.lstrip().startswith(("at ", "Traceback"))]
    return RunError(f"job {job} failed: " + "\n".join(lines[-25:]))
