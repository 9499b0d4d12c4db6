"""What Hadoop and EMR share: a streaming job whose files are put in the work folder in one call."""

import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mr_tbp.engines.mapreduce.runner import Runner, Submission, as_uri, failure
from mr_tbp.io.remote.stores import store_for


class Staged:
    """Mixed into mrjob's runner, to spare the calls that it would make for every job."""

    def get_hadoop_version(self) -> str:
        return "3.0"  # It only picks the settings' names, which have not changed since 2.0.

    def _upload_args(self) -> list[str]:
        arguments: list[str] = super()._upload_args()  # type: ignore[misc]
        # `-files` fails on a space in a URI, and on HDFS without YARN. The setting behind it does not.
        if "%" in arguments[1] or "hdfs://" in arguments[1]:
            return ["-D", f"mapreduce.job.cache.files={arguments[1]}", *arguments[2:]]
        return arguments

    def _upload_local_files(self) -> None:
        """Only the user's own mrjob settings can leave anything to upload."""
        this: Any = self
        if any(
            "://" not in path for path in (*this._working_dir_mgr.paths(), *this._upload_mgr.path_to_uri())
        ):
            super()._upload_local_files()  # type: ignore[misc]


class Streaming(Runner):
    names_files = True

    def __init__(self, conf: Sequence[str], python: str) -> None:
        super().__init__(conf)
        self._python = python

    def _staged(self, kind: Any, submission: Submission, **options: Any) -> Any:
        settings = {"python": self._python, "errors": f"{submission.folder}/errors"}
        (submission.files / "launch.sh").write_text(
            "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items())
            + Path(__file__).with_name("launch.sh").read_text()
        )
        (submission.files / "errors").mkdir()
        shutil.copy(submission.script, submission.files)
        store_for(submission.folder).upload(submission.files, submission.folder)
        files = as_uri(submission.folder)
        options |= {
            "mr_job_script": f"{files}/{submission.script.name}",
            "upload_files": [f"{files}/launch.sh#launch.sh"],
            "task_python_bin": ["/bin/sh", "launch.sh"],
            "python_bin": [self._python],
        }
        return self._mrjob(kind, submission, files, **options)

    def _failure(self, submission: Submission, otherwise: str) -> Exception:
        """With the last error that a task left, if one did."""
        store = store_for(submission.folder)
        for file in store.files(f"{submission.folder}/errors")[-1:]:
            with store.open(file.path) as stream:
                return failure(submission, stream.read().decode(errors="replace"))
        return failure(submission, otherwise)
