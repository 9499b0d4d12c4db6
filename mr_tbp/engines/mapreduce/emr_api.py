"""Calls to EMR. Those that make something have no idempotency token, and so are never sent twice in doubt."""

import logging
import random
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError, HTTPClientError

from mr_tbp.errors import RunError

_log = logging.getLogger("mr_tbp")
_LOOKS = 6  # For what an unanswered request may have made.
_THROTTLED_TRIES = 20
_ACTIVE = ["STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING"]


class EmrApi:
    def __init__(self, region: str, pause: float) -> None:
        session, self._pause = boto3.Session(), pause
        self._patient, self._once = (
            session.client(
                "emr", region, config=Config(retries={"mode": "standard", "total_max_attempts": tries})
            )
            for tries in (10, 1)
        )

    def _sleep(self) -> None:
        """An account's runs share one allowance of calls, so they should not fall into step."""
        time.sleep(self._pause * random.uniform(0.8, 1.2))

    def start_cluster(self, request: dict[str, Any]) -> str:
        def find() -> Iterator[dict[str, Any]]:
            return (
                self._patient.get_paginator("list_clusters")
                .paginate(ClusterStates=_ACTIVE)
                .search("Clusters")
            )

        return self._make(lambda: self._once.run_job_flow(**request)["JobFlowId"], request["Name"], find)

    def add_step(self, cluster: str, step: dict[str, Any]) -> str:
        def send() -> str:
            return self._once.add_job_flow_steps(JobFlowId=cluster, Steps=[step])["StepIds"][0]

        return self._make(send, step["Name"], lambda: self._patient.list_steps(ClusterId=cluster)["Steps"])

    def _make(self, send: Callable[[], str], name: str, listing: Callable[[], Any]) -> str:
        """Gives the id. `name` is unique, and finds what a request made whose answer was lost."""
        for tries in range(1, _THROTTLED_TRIES + 1):
            try:
                return send()
            except ClientError as error:
                if _throttled(error) and tries < _THROTTLED_TRIES:
                    self._sleep()
                    continue
                if error.response["ResponseMetadata"]["HTTPStatusCode"] < 500:
                    raise
                fault: Exception = error
            except HTTPClientError as error:  # It was sent, and no answer came.
                fault = error
            break
        for _ in range(_LOOKS):
            self._sleep()
            for item in listing():
                if item["Name"] == name:
                    return str(item["Id"])
        raise RunError(f"EMR: {fault}. {name!r} has not appeared; if it does, end it yourself")

    def wait(self, cluster: str, step: str, name: str) -> dict[str, Any]:
        """Gives the step's last status."""
        state = None
        while True:
            self._sleep()
            try:
                status = self._patient.describe_step(ClusterId=cluster, StepId=step)["Step"]["Status"]
            except ClientError as error:
                if _throttled(error):
                    continue
                raise
            if status["State"] not in ("PENDING", "RUNNING", "CANCEL_PENDING"):
                return dict(status)
            if state != (state := status["State"]):
                _log.info("%s: %s", name, state.lower(), extra={"transient": True})

    def describe(self, cluster: str) -> list[str]:
        """Its state, why, and where its logs are."""
        found = self._patient.describe_cluster(ClusterId=cluster)["Cluster"]
        logs = found.get("LogUri", "").replace("s3n://", "s3://", 1)
        lines = [
            f"cluster {cluster} is {found['Status']['State']}",
            found["Status"].get("StateChangeReason", {}).get("Message"),
            logs and f"Logs arrive within minutes in {logs.removesuffix('/')}/{cluster}/",
        ]
        return list(filter(None, lines))

    def cancel(self, cluster: str, step: str) -> None:
        self._patient.cancel_steps(ClusterId=cluster, StepIds=[step])

    def terminate(self, cluster: str) -> None:
        self._patient.terminate_job_flows(JobFlowIds=[cluster])


def _throttled(error: ClientError) -> bool:
    return "Throttl" in error.response["Error"].get("Code", "")


@contextmanager
def uninterrupted() -> Iterator[None]:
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
