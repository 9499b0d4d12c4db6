"""EMR as moto plays it. Its steps are run as they were sent, by Hadoop streaming on moto's S3."""

import os
import shlex
import subprocess
import sys
import sysconfig

import pytest

from hadoop_conf import cluster
from tests.aws import BUCKET, REGION, serving
from tests.jobs import CLUSTER_ROUNDS, assert_same_table, assert_same_truths, embedded, lake, run_of, script
from tests.support import mr_tbp_command

pytestmark = pytest.mark.cluster


@pytest.fixture
def cloud(monkeypatch, tmp_path):
    with serving(monkeypatch) as cloud:
        cluster.configure(home := tmp_path / "node", cluster.jar_folders("s3"))
        settings = {
            "hadoop.tmp.dir": home / "data",
            "fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
            "fs.s3a.endpoint": cloud.endpoint,
            "fs.s3a.endpoint.region": REGION,
            "fs.s3a.path.style.access": "true",
            "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "fs.s3a.access.key": "testing",
            "fs.s3a.secret.key": "testing",
            "fs.s3a.retry.limit": 1,
            "mapreduce.fileoutputcommitter.algorithm.version": 2,
        }
        properties = "".join(
            f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items()
        )
        (home / "etc/hadoop/core-site.xml").write_text(f"<configuration>{properties}</configuration>")

        def run_step(arguments):
            assert arguments[0] == "hadoop-streaming"
            command = [home / "bin/hadoop", "jar", next(home.rglob("hadoop-streaming*.jar")), *arguments[1:]]
            done = subprocess.run(command, cwd=home, capture_output=True, text=True)
            print(done.stderr[-6000:] * bool(done.returncode))
            return "FAILED" if done.returncode else "COMPLETED"

        cloud.on_step = run_step
        yield cloud


@pytest.fixture
def emr(tmp_path):
    (conf := tmp_path / "mrjob.conf").write_text("runners: {emr: {check_cluster_every: 0.2}}")
    return "--runner", "emr", "--conf", conf


def bootstrap(cloud, action, folder):
    """The uploaded script installs the uploaded wheel. The libraries are borrowed, to stay offline."""
    (tools := folder / "tools").mkdir()
    python = shlex.quote(sys.executable)
    script(tools / "sudo", 'exec "$@"')
    fetch = "import boto3, sys; boto3.client('s3').download_file(*sys.argv[1][5:].split('/', 1), sys.argv[2])"
    script(tools / "aws", f'exec {python} -c "{fetch}" "$3" "$4"')
    borrow = f'cd "$3"/lib/*/site-packages && echo {sysconfig.get_path("purelib")} > libraries.pth'
    script(tools / f"python3.{sys.version_info.minor}", f'{python} "$@" && {borrow}')
    env = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}", "MR_TBP_HOME": str(folder / "opt")}
    env |= dict.fromkeys(
        ["PIP_NO_INDEX", "PIP_NO_DEPS", "PIP_IGNORE_INSTALLED", "PIP_DISABLE_PIP_VERSION_CHECK"], "1"
    )
    subprocess.run([tools / "aws", "s3", "cp", action["Path"], folder / "bootstrap"], check=True)
    subprocess.run(["bash", folder / "bootstrap", *action["Args"]], env=env, check=True, cwd=folder)


def test_our_cluster_is_bootstrapped_runs_every_step_and_is_terminated(
    cloud, emr, claims, reference, tmp_path
):
    run_step = cloud.on_step

    def first_step(arguments):
        bootstrap(
            cloud, cloud.sent("RunJobFlow")[0]["BootstrapActions"][0]["ScriptBootstrapAction"], tmp_path
        )
        cloud.on_step = run_step
        return run_step(arguments)

    cloud.on_step = first_step
    cloud.put("claims/part-00000", claims.read_bytes())
    flags = *emr, "--python", tmp_path / "opt/bin/python"
    mr_tbp_command("fit", f"{BUCKET}/claims", "-o", f"{BUCKET}/the results", *CLUSTER_ROUNDS, *flags)
    out = cloud.fetch("the results", tmp_path / "out")
    assert_same_truths(out, reference)
    assert len(cloud.sent("RunJobFlow")) == 1
    assert len(cloud.sent("AddJobFlowSteps")) == run_of(out)["jobs"] == 4
    assert cloud.sent("TerminateJobFlows") == [{"JobFlowIds": list(cloud.clusters)}]
    assert sorted(path.name for path in out.iterdir()) == run_of(out)["files"]


def test_the_users_cluster_reads_a_lake_and_lives_on(cloud, emr, tmp_path):
    cloud.put_folder(claims := lake(tmp_path, days=10)[0], "lake")
    flags = "--cluster-id", cloud.users_cluster(), "--python", sys.executable, "--work-dir", f"{BUCKET}/work"
    mr_tbp_command("fit", f"{BUCKET}/lake", "-o", tmp_path / "out", "--model", "mean", *emr, *flags)
    assert_same_table(tmp_path / "out", embedded(claims, tmp_path / "here", "--model", "mean"))
    assert {action for action, _ in cloud.requests} == {"AddJobFlowSteps", "DescribeStep"}
    assert not cloud.keys("work")


def test_a_node_without_the_package_says_so(cloud, emr, claims, tmp_path):
    flags = *emr, "--cluster-id", cloud.users_cluster(), "--work-dir", f"{BUCKET}/work"
    done = mr_tbp_command("fit", claims, "-o", tmp_path / "out", *flags, status=2)
    assert "/opt/mr-tbp/bin/python does not exist" in done.stderr
