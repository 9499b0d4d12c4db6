"""s3:// paths on the embedded runner, and what is asked of EMR. tests/cluster runs EMR's steps."""

import gzip
import json
import signal

import polars as pl
import pytest

from mr_tbp.io.remote.stores import S3
from tests.aws import BUCKET, REGION, serving
from tests.jobs import ODD, assert_same_truths, await_true, claims_file, driver, embedded, run_of
from tests.support import mr_tbp_command


@pytest.fixture
def cloud(monkeypatch):
    with serving(monkeypatch) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    return claims_file(tmp_path_factory.mktemp("claims"), tasks=200)


@pytest.fixture
def emr(claims, tmp_path):
    (conf := tmp_path / "mrjob.conf").write_text(
        "runners: {emr: {check_cluster_every: 0.05, tags: {team: x}}}"
    )
    return "fit", claims, "-o", f"{BUCKET}/out", "--runner", "emr", "--conf", conf


def test_claims_gold_parameters_and_output_may_be_on_s3(cloud, claims, tmp_path):
    header, *lines = claims.read_bytes().splitlines(keepends=True)
    cloud.put(f"{ODD}/a.csv", header + b"".join(lines[:900]))
    cloud.put(f"{ODD}/b.csv.gz", gzip.compress(header + b"".join(lines[900:])))
    cloud.put(f"{ODD}/_SUCCESS", b"")
    cloud.put(f"{ODD}-old/a.csv", header + b"stray,w,1\n")
    pl.read_csv(claims).head(1).select("task", truth=12).write_csv(gold := tmp_path / "gold.csv")
    cloud.put("gold.csv", gold.read_bytes())
    mr_tbp_command("fit", f"{BUCKET}/{ODD}", "--gold", f"{BUCKET}/gold.csv", "-o", f"{BUCKET}/{ODD}-out/")
    reference = embedded(claims, tmp_path / "here", "--gold", gold)
    assert_same_truths(found := cloud.fetch(f"{ODD}-out", tmp_path / "there"), reference)
    assert sorted(path.name for path in found.iterdir()) == run_of(reference)["files"]

    mr_tbp_command("predict", f"{BUCKET}/{ODD}/*.csv*", "--from", f"{BUCKET}/{ODD}-out", "-o", tmp_path / "p")
    mr_tbp_command("predict", claims, "--from", reference, "-o", tmp_path / "q")
    assert_same_truths(tmp_path / "p", tmp_path / "q")


def test_more_than_a_thousand_keys_are_listed_and_removed(cloud):
    for number in range(1100):
        cloud.put(f"many/part-{number:05}", b"x")
    cloud.put("many-more", b"x")
    assert len(S3().matching(f"{BUCKET}/many/part-*")) == 1100
    S3().remove([f"{BUCKET}/many"])
    assert cloud.keys() == ["many-more"]


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        (f"{BUCKET}/none.csv", "out", "s3://crowd/none.csv does not exist"),
        ("s3://nowhere/a.csv", "out", "s3://nowhere/a.csv: An error occurred (NoSuchBucket)"),
        (f"{BUCKET}/bad.csv", "out", "Error: s3://crowd/bad.csv, line 3: the label 'inf'"),
        (f"{BUCKET}/bad.csv", f"{BUCKET}/theirs", "s3://crowd/theirs/truths.csv is not from mr-tbp"),
    ],
)
def test_a_mistake_names_the_address(source, output, message, cloud, tmp_path):
    cloud.put("bad.csv", b"task,worker,label\na,w,1.5\nb,w,inf\n")
    cloud.put("theirs/truths.csv", b"task,truth\n")
    assert message in mr_tbp_command("fit", source, "-o", output, status=2, cwd=tmp_path).stderr


def test_a_dry_run_prints_the_request_and_makes_nothing(cloud, emr):
    plan = json.loads(
        mr_tbp_command(*emr, "--dry-run", "--instances", 7, "--instance-type", "c7g.xlarge").stdout
    )
    assert plan["region"] == REGION
    groups = plan["new_cluster"]["Instances"]["InstanceGroups"]
    assert [(group["InstanceType"], group["InstanceCount"]) for group in groups][1] == ("c7g.xlarge", 7)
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
    assert {action["Path"], *action["Args"]} <= {f"{BUCKET}/{key}" for key in uploaded}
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
