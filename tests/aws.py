"""moto's S3 and EMR on loopback. moto runs no step, so `Cloud` plays the cluster's part."""

import io
import json
import logging
import threading
from contextlib import contextmanager

import boto3
from moto.core import DEFAULT_ACCOUNT_ID
from moto.emr.models import emr_backends
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.s3.models import s3_backends
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

REGION, BUCKET = "eu-west-1", "s3://crowd"


def _error(status, code, message=""):
    return Response(json.dumps({"__type": code, "Message": message}), status)


def _strings(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value


def _refusal(action, request, clusters):
    """The limits in EMR's API reference, none of which moto knows."""
    steps, tags = request.get("Steps", []), request.get("Tags", [])
    broken = {
        "a string's length": any(len(text) > 10_280 for text in _strings(request)),
        "a step's length": any(sum(map(len, _strings(step["HadoopJarStep"]))) > 10_240 for step in steps),
        "a name's length": any(len(item.get("Name", "")) > 256 for item in (request, *steps)),
        "the tags": len(tags) > 50 or any(len(tag["Key"]) > 128 or len(tag["Value"]) > 256 for tag in tags),
        "the bootstrap actions": len(request.get("BootstrapActions", ())) > 16,
        "the idle time": not 60 <= request.get("AutoTerminationPolicy", {}).get("IdleTimeout", 60) <= 604_800,
        "a cluster that is shutting down": action == "AddJobFlowSteps"
        and clusters[request["JobFlowId"]].state.startswith("TERMINAT"),
    }
    return next(((400, "ValidationException", name) for name, found in broken.items() if found), None)


class Cloud:
    def __init__(self):
        self.requests = []  # To EMR, as (action, body).
        self.s3_requests = []  # As (method, path, the region that it was signed for).
        self.described = None  # In place of moto's account of a cluster.
        self.read_only = False
        self.fault = lambda action: None  # Gives a status and an error code, to answer with.
        self.lose_answer = lambda action: False  # The request is carried out, and a 500 is sent.
        self.on_request = lambda action: None
        self.on_step = lambda arguments: None  # Gives the step's last state, or None to leave it running.
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._running = []

    def __call__(self, environ, respond):
        service, _, action = environ.get("HTTP_X_AMZ_TARGET", "").partition(".")
        if service != "ElasticMapReduce":
            return self._s3(environ, respond)
        body = Request(environ).get_data()
        environ["wsgi.input"] = io.BytesIO(body)
        self.requests.append((action, request := json.loads(body)))
        if fault := self.fault(action) or _refusal(action, request, self.clusters):
            return _error(*fault)(environ, respond)
        if action == "DescribeCluster" and self.described:
            return Response(json.dumps({"Cluster": self.described}))(environ, respond)
        if action == "CancelSteps":  # moto lacks it.
            return Response("{}")(environ, respond)
        lost = self.lose_answer(action)
        answer = list(self._moto(environ, (lambda *_: None) if lost else respond))
        if action == "AddJobFlowSteps":
            step = self.clusters[request["JobFlowId"]].steps[-1]
            self._running.append(threading.Thread(target=self._run, args=(step, request["Steps"][0])))
            self._running[-1].start()
        self.on_request(action)
        return _error(500, "InternalFailure")(environ, respond) if lost else answer

    def _s3(self, environ, respond):
        region = environ.get("HTTP_AUTHORIZATION", "///").split("/")[2]
        self.s3_requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"], region))
        if self.read_only and environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            denial = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
            return Response(denial, 403)(environ, respond)
        return self._moto(environ, respond)

    def _run(self, step, request):
        step.state = "RUNNING"
        try:
            step.state = self.on_step(request["HadoopJarStep"]["Args"]) or "RUNNING"
        except BaseException:
            step.state = "FAILED"
            raise

    @property
    def clusters(self):
        backends = emr_backends[DEFAULT_ACCOUNT_ID].values()
        return {name: cluster for backend in backends for name, cluster in backend.clusters.items()}

    def sent(self, action):
        return [body for name, body in self.requests if name == action]

    def keys(self, prefix=""):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket="crowd", Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", ())]

    def put(self, key, data):
        """Straight into the store, as a thousand requests would be slow."""
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object("crowd", key, data)

    def put_folder(self, folder, prefix):
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            self.put(f"{prefix}/{path.relative_to(folder).as_posix()}", path.read_bytes())

    def fetch(self, prefix, folder):
        for key in self.keys(f"{prefix}/"):
            (path := folder / key.removeprefix(f"{prefix}/")).parent.mkdir(parents=True, exist_ok=True)
            self.s3.download_file("crowd", key, path)
        return folder

    def users_cluster(self):
        instances = {
            "MasterInstanceType": "m5.xlarge",
            "InstanceCount": 1,
            "KeepJobFlowAliveWhenNoSteps": True,
        }
        made = (
            boto3.Session()
            .client("emr")
            .run_job_flow(
                Name="theirs",
                ReleaseLabel="emr-7.13.0",
                Instances=instances,
                JobFlowRole="a",
                ServiceRole="b",
            )
        )
        self.requests.clear()
        return made["JobFlowId"]


@contextmanager
def serving(monkeypatch):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    cloud = Cloud()
    server = make_server("127.0.0.1", 0, cloud, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.02,)).start()
    cloud.endpoint = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", cloud.endpoint)
    monkeypatch.setenv("AWS_DEFAULT_REGION", REGION)
    try:
        cloud.s3 = boto3.Session().client("s3")
        cloud.s3.create_bucket(Bucket="crowd", CreateBucketConfiguration={"LocationConstraint": REGION})
        yield cloud
    finally:
        server.shutdown()
        server.server_close()
        for thread in cloud._running:
            thread.join()
        emr_backends.reset()
        s3_backends.reset()
