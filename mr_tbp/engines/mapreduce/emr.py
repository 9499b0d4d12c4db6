"""Amazon EMR: every job is a step on one cluster, the user's or our own."""

import logging
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from mrjob.emr import EMRJobRunner

from mr_tbp.engines.mapreduce.runner import Submission
from mr_tbp.engines.mapreduce.streaming import Staged, Streaming
from mr_tbp.engines.mapreduce.wheel import WHEEL_NAME, write_wheel
from mr_tbp.errors import InputError, RunError
from mr_tbp.io.remote.stores import S3, aws_errors

_log = logging.getLogger("mr_tbp")

NODE_PYTHON = "/opt/mr-tbp/bin/python"  # Where bootstrap.sh installs.
_DEFAULTS = {
    "release_label": "emr-7.13.0",
    "applications": ["Hadoop"],
    "instance_type": "m6i.xlarge",
    "master_instance_type": "m6i.xlarge",
    "num_core_instances": 2,
    # Those of `aws emr create-default-roles`. No role or bucket is ever made here.
    "iam_service_role": "EMR_DefaultRole",
    "iam_instance_profile": "EMR_EC2_DefaultRole",
    "max_mins_idle": 15,
    "check_cluster_every": 3,
    "emr_action_on_failure": "CONTINUE",
}
_TAGS = {"for-use-with-amazon-emr-managed-policies": "true", "made-by": "mr-tbp"}


class _Requests(Staged, EMRJobRunner):
    """mrjob turns the settings into requests. We send them, so as to hold every id from the start."""

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        # mrjob would take us-west-2, whatever the user's AWS settings say.
        region = os.environ.get("AWS_REGION") or boto3.Session().region_name
        return dict(super()._default_opts(), **_DEFAULTS, region=region)

    def get_image_version(self) -> str:
        return "7"  # Any from 4 on have command-runner.jar.

    def cluster(self, install: str) -> dict[str, Any]:
        self._add_bootstrap_files_for_upload()
        request: dict[str, Any] = self._cluster_kwargs()
        script = {"Path": f"{install}/bootstrap.sh", "Args": [f"{install}/{WHEEL_NAME}"]}
        request["BootstrapActions"].append({"Name": "install mr-tbp", "ScriptBootstrapAction": script})
        request["Instances"] |= {"KeepJobFlowAliveWhenNoSteps": True, "TerminationProtected": False}
        # The net for a driver that dies.
        request["AutoTerminationPolicy"] = {"IdleTimeout": int(60 * self._opts["max_mins_idle"])}
        tags = [{"Key": key, "Value": value} for key, value in (_TAGS | self._opts["tags"]).items()]
        return request | {"Tags": request.get("Tags", []) + tags}

    def step(self) -> dict[str, Any]:
        self._create_dir_archives()
        self._create_setup_wrapper_scripts()
        self._add_job_files_for_upload()
        self._upload_local_files()
        return dict(self._build_step(0))


class Emr(Streaming):
    def __init__(
        self,
        conf: Sequence[str] = (),
        python: str | None = None,
        cluster_id: str | None = None,
        instance_type: str | None = None,
        instances: int | None = None,
    ) -> None:
        super().__init__(conf, python or NODE_PYTHON)
        self._options = {
            "instance_type": instance_type,
            "num_core_instances": instances,
            "cluster_id": cluster_id,
        }
        self._ours: str | None = None
        with self._requests("s3://unused") as requests:
            self._settings = requests._opts
        self._cluster, self._region = self._settings["cluster_id"], self._settings["region"]
        if not self._region:
            raise InputError("no AWS region is set; set AWS_DEFAULT_REGION, or `region` in a --conf file")
        if self._cluster and (instance_type or instances):
            raise InputError("--instance-type and --instances are for a new cluster, not with --cluster-id")
        self.unchecked = bool(self._cluster or python)
        self.least_reducers = max(2, self._settings["num_core_instances"])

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
    def _client(self) -> Any:
        retries = Config(retries={"mode": "standard", "max_attempts": 10})
        return boto3.Session().client("emr", self._region, config=retries)

    def work_dir(self, given: str | None, output: str | None) -> str:
        work = given or (f"{output.removesuffix('/')}/_work" if output else "")
        if not work.startswith("s3://"):
            raise InputError("--runner emr needs an s3:// --work-dir, or an s3:// output folder")
        return work

    def describe(self, work: str) -> dict[str, Any]:
        folder = f"{work.removesuffix('/')}/mr-tbp-RUN"
        plan = {"region": self._region, "work_folder": folder}
        if self._cluster:
            return plan | {"existing_cluster": self._cluster}
        with self._new_cluster(folder) as (_, request):
            return plan | {"new_cluster": request}

    @contextmanager
    def _new_cluster(self, folder: str) -> Iterator[tuple[_Requests, dict[str, Any]]]:
        with self._requests(folder) as requests:
            # EMR writes logs until after the run has removed its folder.
            requests._opts["cloud_log_dir"] = self._log_dir(folder)
            yield requests, requests.cluster(f"{folder}/install")

    def _log_dir(self, folder: str) -> str:
        given = self._settings["cloud_log_dir"]
        return f"{folder.rpartition('/')[0]}/mr-tbp-logs/" if given.startswith("s3://unused/") else str(given)

    def _start(self, folder: str) -> None:
        with tempfile.TemporaryDirectory() as install, self._new_cluster(folder) as (requests, request):
            write_wheel(Path(install))
            shutil.copy(Path(__file__).with_name("bootstrap.sh"), install)
            S3().upload(Path(install), f"{folder}/install")
            requests._upload_local_files()
            with _uninterrupted():
                self._cluster = self._ours = self._client.run_job_flow(**request)["JobFlowId"]
        _log.info("Started cluster %s in %s, which takes some minutes to be ready", self._ours, self._region)

    def run(self, submission: Submission) -> dict[str, Any]:
        with aws_errors("EMR"):
            if not self._cluster:
                self._start(submission.folder.rpartition("/")[0])
            with self._staged(_Requests, submission, cloud_tmp_dir=f"{submission.folder}/") as requests:
                step = requests.step() | {"Name": f"mr-tbp {submission.name}"}
            step_id = None
            try:
                with _uninterrupted():
                    step_id = self._client.add_job_flow_steps(JobFlowId=self._cluster, Steps=[step])[
                        "StepIds"
                    ][0]
                status = self._wait(step_id)
            except BaseException:
                if step_id and not self._ours:
                    _log.info("Cancelling step %s", step_id)
                    self._client.cancel_steps(ClusterId=self._cluster, StepIds=[step_id])
                raise
            if status["State"] != "COMPLETED":
                raise self._failure(submission, self._explain(step_id, status))
        return {"id": step_id}

    def _wait(self, step_id: str) -> dict[str, Any]:
        while True:
            time.sleep(self._settings["check_cluster_every"])
            status = self._client.describe_step(ClusterId=self._cluster, StepId=step_id)["Step"]["Status"]
            if status["State"] not in ("PENDING", "RUNNING", "CANCEL_PENDING"):
                return dict(status)

    def _explain(self, step_id: str, status: dict[str, Any]) -> str:
        cluster = self._client.describe_cluster(ClusterId=self._cluster)["Cluster"]
        lines = [
            f"step {step_id} is {status['State']}; cluster {self._cluster} is {cluster['Status']['State']}",
            *status.get("FailureDetails", {}).values(),
            cluster["Status"].get("StateChangeReason", {}).get("Message"),
            cluster.get("LogUri") and f"Logs arrive within minutes in {cluster['LogUri']}{self._cluster}/",
        ]
        return "\n".join(filter(None, lines))

    def close(self) -> None:
        if self._ours:
            try:
                with _uninterrupted(), aws_errors("EMR"):
                    self._client.terminate_job_flows(JobFlowIds=[self._ours])
            except (InputError, RunError) as error:
                raise RunError(
                    f"could not terminate cluster {self._ours}, which costs money until it has been "
                    f"idle for {self._settings['max_mins_idle']:g} minutes. {error}"
                ) from error
            _log.info("Terminated cluster %s", self._ours)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """An interrupt waits until the request is answered, or what it made would be lost to us."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard: list[int] = []
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    handlers = {number: signal.signal(number, lambda number, _: heard.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if heard:
        signal.raise_signal(heard[0])
