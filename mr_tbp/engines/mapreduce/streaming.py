"""What Hadoop and EMR share: the settings and files of a streaming job."""

import math
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mr_tbp.engines.mapreduce import environment
from mr_tbp.engines.mapreduce.runner import Defines, Runner, Submission, as_uri, defined, failure
from mr_tbp.io.remote.stores import store_for

_CONTAINER_MB, _MOST_MB = 3072, 8192  # Stock YARN grants no more than that.
# Python shares the container. YARN also limits its address space, of which a JVM would reserve gigabytes.
_JAVA = "-Xmx1g -XX:CompressedClassSpaceSize=128m -XX:ReservedCodeCacheSize=96m"
_DEFAULTS = {
    "mapreduce.map.java.opts": _JAVA,
    "mapreduce.reduce.java.opts": _JAVA,
    "mapreduce.task.io.sort.mb": 200,
    "stream.jobconf.truncate.limit": 20_000,  # Every setting is copied into a task's environment.
    # By default the client learns of a job's end up to 5 s late.
    "mapreduce.client.completion.pollinterval": 200,
    "mapreduce.client.progressmonitor.pollinterval": 200,
}


class Staged:
    """Mixed into mrjob's runner, to spare the calls that it would make for every job."""

    def get_hadoop_version(self) -> str:
        return "3.0"  # It only picks the settings' names, which have not changed since 2.0.

    def _upload_args(self) -> list[str]:
        _, files, *rest = super()._upload_args()  # type: ignore[misc]
        remote = [uri for uri in files.split(",") if not uri.startswith("file:")]
        # `-files` fails on a space in a URI, and on HDFS without YARN. The setting behind it does not.
        arguments = ["-D", f"mapreduce.job.cache.files={','.join(remote)}"] if remote else []
        # The client runs in a folder among its own files.
        local = [f"../{uri.rpartition('#')[2]}" for uri in files.split(",") if uri not in remote]
        return [*arguments, *(["-files", ",".join(local)] if local else []), *rest]

    def _upload_local_files(self) -> None:
        """Only the user's own mrjob settings can leave anything to upload."""
        this: Any = self
        if any(
            "://" not in path for path in (*this._working_dir_mgr.paths(), *this._upload_mgr.path_to_uri())
        ):
            super()._upload_local_files()  # type: ignore[misc]


class Streaming(Runner):
    _tools = ""  # Where a node may find the `hadoop` command, if not in its own settings.

    def __init__(
        self,
        section: str,
        conf: Sequence[str],
        python: str | None,
        ship_env: bool,
        queue: str | None,
        define: Defines,
    ) -> None:
        super().__init__(conf)
        if ship_env:
            environment.check_shippable(python)
        self._python, self._ships, self._shipped = environment.PYTHON if ship_env else python, ship_env, False
        self._jobconf = self._configured(section, "jobconf") | defined(define)
        if queue:
            self._jobconf["mapreduce.job.queuename"] = queue

    def _settings(self, submission: Submission) -> dict[str, Any]:
        """Our defaults, then the user's settings, then what the job cannot do without."""
        tasks = submission.tasks
        memory = min(_CONTAINER_MB + 1024 * (5 * tasks.held_bytes >> 30), _MOST_MB)
        settings = _DEFAULTS | {f"mapreduce.{kind}.memory.mb": memory for kind in ("map", "reduce")}
        settings |= {"mapreduce.job.name": f"mr-tbp-{submission.name}", "mapreduce.job.maps": 1}
        settings |= self._jobconf
        settings |= {
            "mapreduce.job.reduces": tasks.reducers,
            "mapreduce.output.fileoutputformat.compress": "false",
        }
        if tasks.mappers:
            # What a node or a rack has left over is pooled, so one mapper means exactly one.
            split = "mapreduce.input.fileinputformat.split"
            settings[f"{split}.maxsize"] = math.ceil(tasks.input_bytes / tasks.mappers) + 1
            settings |= {f"{split}.minsize.per.{place}": 0 for place in ("node", "rack")}
            settings["stream.map.input.ignoreKey"] = "true"
        if submission.job.WRITES_FILES:
            settings |= {f"mapreduce.{kind}.speculative": "false" for kind in ("map", "reduce")}
        if self._ships:
            settings["mapreduce.job.cache.archives"] = f"{as_uri(_archive(submission))}#{environment.FOLDER}"
        return settings

    def _write_files(self, submission: Submission) -> None:
        settings = {"python": self._python, "errors": f"{submission.folder}/errors", "tools": self._tools}
        (submission.files / "launch.sh").write_text(
            "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in settings.items())
            + Path(__file__).with_name("launch.sh").read_text()
        )
        shutil.copy(submission.script, submission.files)
        if self._ships and not self._shipped:
            # Once for the run, so that each node also unpacks it once.
            archive = environment.pack(submission.files)
            store_for(submission.folder).upload(archive, _archive(submission))
            archive.unlink()
            self._shipped = True

    def _streaming(self, kind: Any, submission: Submission, files: str, **options: Any) -> Any:
        """mrjob's runner. `files` is the URI of the folder with the job's files."""
        options |= {
            "mr_job_script": f"{files}/{submission.script.name}",
            "upload_files": [f"{files}/launch.sh#launch.sh"],
            "task_python_bin": ["/bin/sh", "launch.sh"],
            "python_bin": [self._python],
            "jobconf": options.get("jobconf") or self._settings(submission),
        }
        if submission.tasks.mappers:
            options["hadoop_input_format"] = "org.apache.hadoop.mapred.lib.CombineTextInputFormat"
        return self._mrjob(kind, submission, files, **options)

    def _left_error(self, submission: Submission) -> Exception | None:
        """The last error that a task left, if one did."""
        store = store_for(submission.folder)
        left = [file for file in store.files(f"{submission.folder}/errors") if "_COPYING_" not in file.path]
        for file in left[-1:]:
            with store.open(file.path) as stream:
                return failure(submission.name, stream.read().decode(errors="replace"))
        return None


def _archive(submission: Submission) -> str:
    return f"{submission.folder.rpartition('/')[0]}/{environment.ARCHIVE}"
