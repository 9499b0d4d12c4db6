"""What is asked of EMR, whose mock enforces the published limits. tests/cluster runs the steps."""

import json
import signal
import sys
from importlib.metadata import version

import pytest

from tests.aws import BUCKET, REGION
from tests.jobs import await_true, driver, lake
from tests.support import mr_tbp_command


@pytest.fixture
def emr(claims, tmp_path):
    (conf := tmp_path / "mrjob.conf").write_text(
        "runners: {emr: {check_cluster_every: 0.05, tags: {team: x}}}"
    )
    return "fit", claims, "-o", f"{BUCKET}/out", "--runner", "emr", "--conf", conf


def test_a_dry_run_prints_the_request_and_makes_nothing(cloud, emr):
    plan = json.loads(
        mr_tbp_command(*emr, "--dry-run", "--instances", 7, "--instance-type", "c7g.xlarge").stdout
    )
    assert plan["region"] == REGION
    groups = plan["new_cluster"]["Instances"]["InstanceGroups"]
    assert [(group["InstanceType"], group["InstanceCount"]) for group in groups] == [
        ("c7g.xlarge", 1),
        ("c7g.xlarge", 7),
    ]
    assert plan["most_characters_in_a_step"] < 10_240
    assert not cloud.requests
    assert not cloud.keys()


def test_a_failed_step_terminates_our_cluster(cloud, emr):
    uploaded = []
    cloud.on_step = lambda _: uploaded.extend(cloud.keys()) or "FAILED"
    done = mr_tbp_command(*emr, status=1)
    (request,), (cluster,) = cloud.sent("RunJobFlow"), cloud.clusters
    assert cloud.sent("TerminateJobFlows") == [{"JobFlowIds": [cluster]}]
    assert f"s3://crowd/out/_work/mr-tbp-logs/{cluster}/" in done.stderr
    assert not cloud.keys()

    assert request["ReleaseLabel"].startswith("emr-7.")
    assert request["AutoTerminationPolicy"] == {"IdleTimeout": 900}
    assert request["Instances"]["KeepJobFlowAliveWhenNoSteps"]
    assert {"for-use-with-amazon-emr-managed-policies", "team"} <= {tag["Key"] for tag in request["Tags"]}
    (action,) = (action["ScriptBootstrapAction"] for action in request["BootstrapActions"])
    wheel, python, *pins = action["Args"]
    assert python == f"python3.{sys.version_info.minor}"
    assert {f"{name}=={version(name)}" for name in ("numba", "llvmlite", "polars")} <= set(pins)
    assert {action["Path"], wheel} <= {f"{BUCKET}/{key}" for key in uploaded}
    (step,) = cloud.sent("AddJobFlowSteps")[0]["Steps"]
    assert (step["ActionOnFailure"], step["HadoopJarStep"]["Jar"]) == ("CONTINUE", "command-runner.jar")


@pytest.mark.parametrize(
    ("number", "moment"),
    [
        (signal.SIGINT, "DescribeStep"),
        (signal.SIGINT, "RunJobFlow"),
        (signal.SIGTERM, "DescribeStep"),
        (signal.SIGHUP, "AddJobFlowSteps"),
    ],
)
def test_an_interrupt_terminates_our_cluster(number, moment, cloud, emr):
    """It comes while the request is still unanswered."""
    with driver(*emr) as process:
        cloud.on_request = lambda action: action == moment and process.send_signal(number)
        assert process.wait(120) == 1
    assert cloud.sent("TerminateJobFlows") == [{"JobFlowIds": list(cloud.clusters)}]


def test_the_users_cluster_is_never_terminated_but_our_step_is_cancelled(cloud, emr):
    cluster = cloud.users_cluster()
    with driver(*emr, "--cluster-id", cluster) as process:
        await_true(lambda: cloud.sent("DescribeStep"))
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 1
    assert cloud.sent("CancelSteps") == [
        {"ClusterId": cluster, "StepIds": [cloud.clusters[cluster].steps[0].id]}
    ]
    cloud.on_step = lambda _: "FAILED"
    mr_tbp_command(*emr, "--cluster-id", cluster, status=1)
    assert not cloud.sent("RunJobFlow") + cloud.sent("TerminateJobFlows")


def test_bad_claims_start_no_cluster(cloud, emr, tmp_path):
    (bad := tmp_path / "bad.csv").write_text("task,worker,label\na,w,1.5\nb,w,inf\n")
    mr_tbp_command("fit", bad, *emr[2:], status=2)
    assert not cloud.requests


def with_settings(emr, text):
    emr[-1].write_text(f"runners: {{emr: {{check_cluster_every: 0.05, {text}}}}}")
    return emr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (f"jobconf: {{a: {'x' * 6000}}}", "EMR takes 10,240"),
        ("max_mins_idle: 0.5", "from 1 minute"),
        (f"tags: {{team: {'x' * 257}}}", "refuses the tag 'team'"),
        (f"instance_type: {'x' * 257}", "longer than 256"),
        ("release_label: emr-6.15.0", "from emr-7.0.0 on"),
        ("aws_access_key_id: testing", "set AWS_ACCESS_KEY_ID"),
        ("s3_endpoint: 'http://127.0.0.1:9'", "set AWS_ENDPOINT_URL_S3"),
    ],
    ids=lambda value: value[:12],
)
def test_what_emr_would_refuse_is_refused_by_a_dry_run(settings, message, cloud, emr):
    assert message in mr_tbp_command(*with_settings(emr, settings), "--dry-run", status=2).stderr
    assert not cloud.requests


def test_a_step_that_would_be_too_long_starts_no_cluster(cloud, emr):
    assert "EMR takes 10,240" in mr_tbp_command(*emr, "-D", f"a={'x' * 6000}", status=2).stderr
    assert not cloud.requests


def test_hundreds_of_partitions_make_a_short_step_in_the_right_queue(cloud, emr, tmp_path):
    cloud.put_folder(lake(tmp_path, days=150, tasks=100)[0], "lake")
    cloud.on_step = lambda _: "FAILED"
    flags = "--queue", "etl", "-D", "mapreduce.map.memory.mb=5000"
    mr_tbp_command("fit", f"{BUCKET}/lake", *emr[2:], *flags, status=1)
    (step,) = cloud.sent("AddJobFlowSteps")[0]["Steps"]
    arguments = step["HadoopJarStep"]["Args"]
    assert {"mapreduce.job.queuename=etl", "mapreduce.map.memory.mb=5000"} <= set(arguments)
    assert len("".join(arguments)) < 2500
    assert sum(method == "GET" and path.endswith(".parquet") for method, path, _ in cloud.s3_requests) <= 6


def test_s3_is_signed_for_the_region_of_the_settings(cloud, emr):
    cloud.on_step = lambda _: "FAILED"
    cloud.s3_requests.clear()
    mr_tbp_command(*with_settings(emr, "region: eu-north-1"), status=1)
    assert {region for _, _, region in cloud.s3_requests} == {"eu-north-1"}


@pytest.mark.parametrize("action", ["RunJobFlow", "AddJobFlowSteps"])
def test_a_request_whose_answer_is_lost_is_not_sent_again(action, cloud, emr):
    cloud.lose_answer, cloud.on_step = lambda sent: sent == action, lambda _: "FAILED"
    assert "is FAILED" in mr_tbp_command(*emr, status=1).stderr
    assert len(cloud.sent(action)) == len(cloud.clusters) == 1
    assert cloud.sent("TerminateJobFlows") == [{"JobFlowIds": list(cloud.clusters)}]


def test_a_throttled_request_is_sent_again(cloud, emr):
    cloud.fault = lambda action: len(cloud.sent(action)) < 2 and (400, "ThrottlingException")
    cloud.on_step = lambda _: "FAILED"
    assert "is FAILED" in mr_tbp_command(*emr, status=1).stderr
    assert len(cloud.clusters) == 1


def test_a_cluster_that_dies_at_once_says_why(cloud, emr):
    reason = {"State": "TERMINATED_WITH_ERRORS", "StateChangeReason": {"Message": "No default VPC found."}}
    cloud.described = {"Status": reason, "LogUri": "s3n://crowd/logs/"}

    def die(action):
        for cluster in cloud.clusters.values():
            cluster.state = "TERMINATED_WITH_ERRORS"

    cloud.on_request = die
    said = mr_tbp_command(*emr, status=1).stderr
    assert "No default VPC found." in said
    assert "in s3://crowd/logs/j-" in said
