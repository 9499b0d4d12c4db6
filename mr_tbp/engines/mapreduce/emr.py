"""Amazon EMR: every job is a step on one cluster, the user's or our own."""

import logging
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from botocore.exceptions import ClientError
from mrjob.emr import EMRJobRunner

from mr_tbp.engines.mapreduce import environment
from mr_tbp.engines.mapreduce.emr_api import EmrApi, uninterrupted
from mr_tbp.engines.mapreduce.emr_limits import check_cluster, check_step
from mr_tbp.engines.mapreduce.runner import PATH_BYTES, Defines, Submission, as_uri, failure
from mr_tbp.engines.mapreduce.samples import SAMPLES
from mr_tbp.engines.mapreduce.sizing import Tasks
from mr_tbp.engines.mapreduce.streaming import Staged, Streaming
from mr_tbp.engines.mapreduce.table_job import TableJob
from mr_tbp.engines.mapreduce.wheel import WHEEL_NAME, write_wheel
from mr_tbp.engines.mapreduce.work import Work
from mr_tbp.errors import InputError, RunError
from mr_tbp.io.remote.s3 import S3, aws_errors, default_region
from mr_tbp.io.remote.samples import FEW_FILES
from mr_tbp.io.remote.stores import is_s3

_log = logging.getLogger("mr_tbp")

NODE_PYTHON = "/opt/mr-tbp/bin/python"  # Where emr-bootstrap.sh installs.
_DEFAULTS = {
    "release_label": "emr-7.13.0",
    "applications": ["Hadoop"],
    "instance_type": "m6i.xlarge",
    "num_core_instances": 2,
    # Those of `aws emr create-default-roles`. No role or bucket is ever made here.
    "iam_service_role": "EMR_DefaultRole",
    "iam_instance_profile": "EMR_EC2_DefaultRole",
    "max_mins_idle": 15,
    "check_cluster_every": 10,  # An account may ask about a step once in 2 s.
    "emr_action_on_failure": "CONTINUE",
}
_TAGS = {"for-use-with-amazon-emr-managed-policies": "true", "made-by": "mr-tbp"}
# mrjob's settings that only its own clients would read, and what to set in their place.
_ELSEWHERE = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID or AWS_PROFILE",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY or AWS_PROFILE",
    "aws_session_token": "AWS_SESSION_TOKEN or AWS_PROFILE",
    "s3_endpoint": "AWS_ENDPOINT_URL_S3",
    "emr_endpoint": "AWS_ENDPOINT_URL_EMR",
    "ec2_endpoint": "AWS_ENDPOINT_URL",
    "iam_endpoint": "AWS_ENDPOINT_URL",
}
_RUN = "mr-tbp-XXXXXXXXXXXX"  # In a dry run, for the run's random name.


class _Requests(Staged, EMRJobRunner):
    """mrjob turns the settings into requests. We send them, so as to hold every id from the start."""

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        # mrjob would take us-west-2, whatever the user's AWS settings say.
        return dict(super()._default_opts(), **_DEFAULTS, region=default_region())

    def get_image_version(self) -> str:
        return "7"  # Any from 4 on have command-runner.jar.

    def cluster(self) -> dict[str, Any]:
        # mrjob would give the primary node a type of its own choice.
        self._opts["master_instance_type"] = self._opts["master_instance_type"] or self._opts["instance_type"]
        self._add_bootstrap_files_for_upload()
        request: dict[str, Any] = self._cluster_kwargs()
        request["Instances"] |= {"KeepJobFlowAliveWhenNoSteps": True, "TerminationProtected": False}
        # The net for a driver that dies.
        request["AutoTerminationPolicy"] = {"IdleTimeout": int(60 * self._opts["max_mins_idle"])}
        tags = [
            {"Key": str(key), "Value": str(value or "")}
            for key, value in (_TAGS | self._opts["tags"]).items()
        ]
        return request | {"Tags": request.get("Tags", []) + tags}

    def step(self) -> dict[str, Any]:
        self._create_dir_archives()
        self._create_setup_wrapper_scripts()
        self._add_job_files_for_upload()
        return dict(self._build_step(0))


class Emr(Streaming):
    def __init__(
        self,
        conf: Sequence[str] = (),
        python: str | None = None,
        ship_env: bool = False,
        queue: str | None = None,
        define: Defines = (),
        cluster_id: str | None = None,
        instance_type: str | None = None,
        instances: int | None = None,
    ) -> None:
        super().__init__("emr", conf, python, ship_env, queue, define)
        self._python = self._python or NODE_PYTHON
        self._options = {
            "instance_type": instance_type,
            "num_core_instances": instances,
            "cluster_id": cluster_id,
        }
        self._ours: str | None = None
        with self._requests("s3://unused") as requests:
            self._given = requests._opts
        self._cluster, self._region = self._given["cluster_id"], self._given["region"]
        if not self._region:
            raise InputError("no AWS region is set; set AWS_REGION, or `region` in a --conf file")
        if self._cluster and (instance_type or instances):
            raise InputError("--instance-type and --instances are for a new cluster, not with --cluster-id")
        for name in filter(self._given.get, _ELSEWHERE):
            raise InputError(
                f"{name} in a --conf file would not be used; set {_ELSEWHERE[name]} in its place"
            )
        if not self._cluster and not re.match(r"emr-([7-9]|\d\d+)\.", self._given["release_label"] or ""):
            raise InputError("a new cluster needs a release_label from emr-7.0.0 on, for its Python")
        self.least_tasks = max(1, self._given["num_core_instances"])
        self._earlier_region, S3.region = S3.region, self._region

    def _requests(self, work: str) -> _Requests:
        return _Requests(
            conf_paths=self._conf,
            stdin=iter((b"",)),
            label="mr-tbp",
            cleanup=["LOCAL_TMP"],
            cloud_tmp_dir=f"{work}/",
            **self._options,
        )

    @cached_property
    def _api(self) -> EmrApi:
        return EmrApi(self._region, self._given["check_cluster_every"])

    def work_dir(self, given: str | None, output: str | None) -> str:
        work = given or (f"{output.removesuffix('/')}/_work" if output else "")
        if not is_s3(work):
            raise InputError("--runner emr needs an s3:// --work-dir, or an s3:// output folder")
        return "s3://" + work.partition("://")[2].removesuffix("/")  # EMR's API knows no other spelling.

    def open_work(self, given: str | None, output: str | None) -> Work:
        self.describe(self.work_dir(given, output))
        return super().open_work(given, output)

    def reaches(self, path: str) -> bool:
        return is_s3(path)

    def cuts(self, path: str) -> bool:
        return is_s3(path)

    def describe(self, work: str) -> dict[str, Any]:
        """What a run would ask for. Raises if that is past one of EMR's limits."""
        folder = f"{work}/{_RUN}"
        with tempfile.TemporaryDirectory() as files:
            for name in "order", "parameters.npz":
                Path(files, name).touch()
            job = "truths-XXXXXXXX"
            blocks = [f"{folder}/group-XXXXXXXX/output"]
            longest = Submission(
                TableJob, job, Path(files), f"{folder}/{job}", blocks, Tasks(2, 1000, 10**15)
            )
            with self._step(longest) as (_, step):
                size = check_step(step, PATH_BYTES + FEW_FILES * len("-input"))
        plan = {"region": self._region, "work_folder": folder, "most_characters_in_a_step": size}
        if self._cluster:
            return plan | {"existing_cluster": self._cluster}
        with self._new_cluster(folder) as (_, request):
            return plan | {"new_cluster": request}

    @contextmanager
    def _step(self, submission: Submission) -> Iterator[tuple[_Requests, dict[str, Any]]]:
        options = {"cloud_tmp_dir": f"{submission.folder}/"}
        with self._streaming(_Requests, submission, as_uri(submission.folder), **options) as requests:
            yield requests, requests.step() | {"Name": f"mr-tbp {submission.name}"}

    @contextmanager
    def _new_cluster(self, folder: str) -> Iterator[tuple[_Requests, dict[str, Any]]]:
        with self._requests(folder) as requests:
            # EMR writes logs until after the run has removed its folder.
            requests._opts["cloud_log_dir"] = self._log_dir(folder)
            request = requests.cluster() | {"Name": folder.rpartition("/")[2]}
            if not self._ships:
                request["BootstrapActions"].append(_installer(f"{folder}/install"))
            check_cluster(request)
            yield requests, request

    def _log_dir(self, folder: str) -> str:
        given = self._given["cloud_log_dir"]
        return f"{folder.rpartition('/')[0]}/mr-tbp-logs/" if given.startswith("s3://unused/") else str(given)

    def _start(self, folder: str) -> None:
        with tempfile.TemporaryDirectory() as install, self._new_cluster(folder) as (requests, request):
            write_wheel(Path(install))
            shutil.copy(SAMPLES / "emr-bootstrap.sh", install)
            S3().upload(Path(install), f"{folder}/install")
            requests._upload_local_files()
            with uninterrupted():
                self._cluster = self._ours = self._api.start_cluster(request)
        _log.info("Started cluster %s in %s, which takes some minutes to be ready", self._ours, self._region)
        _log.info("Its logs will be in %s/%s/", request["LogUri"].removesuffix("/"), self._ours)

    def run(self, submission: Submission) -> dict[str, Any]:
        self._write_files(submission)
        S3().upload(submission.files, submission.folder)
        with aws_errors("EMR"):
            with self._step(submission) as (requests, step):
                check_step(step)
                requests._upload_local_files()
            if not self._cluster:
                self._start(submission.folder.rpartition("/")[0])
            step_id = None
            try:
                with uninterrupted():
                    step_id = self._add(step)
                _log.info("%s is step %s of cluster %s", submission.name, step_id, self._cluster)
                status = self._api.wait(self._cluster, step_id, submission.name)
            except BaseException:
                if step_id and not self._ours:
                    _log.info("Cancelling step %s", step_id)
                    self._api.cancel(self._cluster, step_id)
                raise
            if status["State"] != "COMPLETED":
                lines = [f"step {step_id} is {status['State']}", *status.get("FailureDetails", {}).values()]
                lines += self._api.describe(self._cluster)
                raise self._left_error(submission) or failure(submission.name, "\n".join(lines))
        return {"id": step_id}

    def _add(self, step: dict[str, Any]) -> str:
        try:
            return self._api.add_step(self._cluster, step)
        except ClientError as error:
            if error.response["Error"].get("Code") != "ValidationException":
                raise
            # A cluster that has died refuses steps, and only it knows why.
            raise RunError("\n".join([*self._api.describe(self._cluster), f"EMR: {error}"])) from error

    def stop(self) -> None:
        if self._ours:
            try:
                with uninterrupted(), aws_errors("EMR"):
                    self._api.terminate(self._ours)
            except (InputError, RunError) as error:
                raise RunError(
                    f"could not terminate cluster {self._ours}, which costs money until it has been "
                    f"idle for {self._given['max_mins_idle']:g} minutes. {error}"
                ) from error
            _log.info("Terminated cluster %s", self._ours)

    def close(self) -> None:
        S3.region = self._earlier_region


def _installer(folder: str) -> dict[str, Any]:
    """The nodes get the driver's versions of Python and of every library."""
    pins = sorted(f"{library.name}=={library.version}" for library in environment.libraries())
    python = f"python{sys.version_info.major}.{sys.version_info.minor}"
    script = {"Path": f"{folder}/emr-bootstrap.sh", "Args": [f"{folder}/{WHEEL_NAME}", python, *pins]}
    return {"Name": "install mr-tbp", "ScriptBootstrapAction": script}
