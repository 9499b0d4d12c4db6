"""A shared cluster as its ordinary users meet it: a queue, no rights to speak of, and nothing installed."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cluster.two_nodes import QUEUE, two_nodes
from tests.jobs import assert_same_table, embedded, lake, run_of
from tests.support import mr_tbp_command

pytestmark = pytest.mark.cluster
ROUND = "--max-rounds", 1, "--tol", 0
HADOOP = "--runner", "hadoop", "--queue", QUEUE


@pytest.fixture(scope="module")
def first_node():
    with tempfile.TemporaryDirectory(prefix="hadoop-") as folder, two_nodes(Path(folder)) as node:
        node.hadoop("fs", "-mkdir", "-p", "/user/alice", "/tmp")
        node.hadoop("fs", "-chown", "alice", "/user/alice")
        node.hadoop("fs", "-chmod", "1777", "/tmp")
        yield node


@pytest.fixture
def alice(first_node, monkeypatch, tmp_path):
    """Runs her `hadoop` command."""
    monkeypatch.setenv("HADOOP_HOME", str(first_node.home))
    monkeypatch.setenv("HADOOP_USER_NAME", "alice")

    def run(*arguments):
        command = [first_node.home / "bin" / "hadoop", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    return run


@pytest.mark.parametrize(("kind", "tasks"), [("numeric", ("--reducers", 2)), ("categorical", ())])
def test_a_lake_is_fitted_with_a_shipped_python_and_reported_on(kind, tasks, alice, first_node, tmp_path):
    claims, gold, truth = lake(tmp_path, kind, days=10)
    (claims / "property=height" / "day=99").mkdir()
    home = f"hdfs:///user/alice/{kind}"
    alice("fs", "-put", tmp_path, home)
    flags = (
        *HADOOP,
        "--ship-env",
        *tasks,
        "--gold",
        f"{home}/gold.csv",
        "-D",
        "mapreduce.job.tags=ours",
    )
    said = mr_tbp_command("fit", f"{home}/lake", "-o", f"{home}/out", *ROUND, *flags).stderr
    assert re.search(r"round-\w+ is job_\w+, at http://node1:8088/", said)
    assert "map 100% reduce 100%" in said
    assert f"mr-tbp report {home}/out;" in said
    assert "pass through this machine" not in said

    assert mr_tbp_command("report", f"{home}/out", "--truth", truth).stdout == f"{home}/out/report.html\n"
    alice("fs", "-get", f"{home}/out", "out")
    out, here = tmp_path / "out", embedded(claims, tmp_path / "here", *ROUND, "--gold", gold)
    for name in "truths.csv", *["probabilities.csv"] * (kind == "categorical"):
        assert_same_table(out, here, name)
    assert "leaf area" in (out / "report.html").read_text()
    assert run_of(out)["gold_tasks"] == 60
    assert not alice("fs", "-ls", "/user/alice/tmp")

    ours = alice("application", "-list", "-appStates", "FINISHED", "-appTags", "ours")
    for job in run_of(out)["job_log"]:
        assert re.search(rf"{job['id'].replace('job', 'application')}.*alice\s+(root\.)?{QUEUE}", ours)
    for name in ("node1", "node2") if tasks else ():
        log = (first_node.home.parent / name / "logs" / "nodemanager.log").read_text()
        assert re.search(r"Start request for container_\w+_00000[2-9] ", log)


def test_the_nodes_lack_mr_tbp_and_an_ordinary_user_is_told(alice, claims, tmp_path):
    done = mr_tbp_command("fit", claims, "-o", tmp_path / "out", *HADOOP, status=2)
    assert re.search(rf"on node node[12], {re.escape(sys.executable)} .*Add --ship-env", done.stderr)


def test_a_folder_that_is_not_hers_is_refused_before_any_job(alice, claims):
    done = mr_tbp_command("fit", claims, "-o", "hdfs:///out", *HADOOP, status=2)
    assert "Permission denied: user=alice" in done.stderr
    assert "job_" not in done.stderr
