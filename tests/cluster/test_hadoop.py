"""Streaming jobs on HDFS. Those that need no YARN run in the client's JVM, which is quicker."""

import gzip
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from hadoop_conf import cluster
from mr_tbp.api.fitting import Plan, fitting
from mr_tbp.engines.mapreduce import engine
from mr_tbp.io.read.claims import ClaimSource, ReadOptions
from tests.jobs import (
    CLUSTER,
    CLUSTER_ROUNDS,
    ODD,
    assert_same_table,
    assert_same_truths,
    await_line,
    await_true,
    driver,
    embedded,
    lake,
    run_of,
    script,
)
from tests.support import mr_tbp_command

pytestmark = pytest.mark.cluster


@pytest.fixture
def no_yarn(tmp_path):
    (conf := tmp_path / "mrjob.conf").write_text(
        "runners: {hadoop: {jobconf: {mapreduce.framework.name: local}}}"
    )
    return "--runner", "hadoop", "--conf", conf


def put(hadoop, path, data, tmp_path):
    (tmp_path / "upload").write_bytes(data)
    hadoop("fs", "-mkdir", "-p", path.rpartition("/")[0])
    hadoop("fs", "-put", "upload", path, cwd=tmp_path)


def test_yarn_parses_fits_and_writes_on_hdfs(hadoop, claims, reference, tmp_path):
    header, *lines = claims.read_bytes().splitlines(keepends=True)
    put(hadoop, f"/{ODD}/in/a.csv", header + b"".join(lines[:20_000]), tmp_path)
    put(hadoop, f"/{ODD}/in/b.csv.gz", gzip.compress(header + b"".join(lines[20_000:])), tmp_path)
    hadoop("fs", "-mkdir", f"/{ODD}/in/empty")
    flags = "--runner", "hadoop", "--work-dir", f"hdfs:///{ODD}/work", "--reducers", 2
    mr_tbp_command("fit", f"hdfs:///{ODD}/in", "-o", f"hdfs:///{ODD}/out", *CLUSTER_ROUNDS, *flags)
    hadoop("fs", "-get", f"/{ODD}/out", "out", cwd=tmp_path)
    assert_same_truths(tmp_path / "out", reference)
    run = run_of(tmp_path / "out")
    assert (run["jobs"], run["rows_read"]) == (4, len(lines))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == run["files"]
    assert all(job["mappers"] > 1 and job["reducers"] == 2 for job in run["job_log"][:3])
    assert not hadoop("fs", "-ls", f"/{ODD}/work")


def test_a_task_that_fails_once_after_all_its_work_changes_nothing(hadoop, claims, tmp_path):
    once = (
        f'case "$*" in round_job*--mapper*) mkdir {tmp_path}/m ;; round_job*--reducer*) mkdir {tmp_path}/r ;;'
    )
    python = script(tmp_path / "python", f'{sys.executable} "$@" || exit\n! {once} *) false ;; esac')
    flags = "--max-rounds", 1, "--tol", 0
    mr_tbp_command(
        "fit",
        claims,
        "-o",
        tmp_path / "out",
        *flags,
        "--runner",
        "hadoop",
        "--python",
        python,
        "--reducers",
        2,
    )
    _, round_, _ = run_of(tmp_path / "out")["job_log"]
    assert min(round_["mappers"], round_["reducers"]) > 2
    assert_same_truths(tmp_path / "out", embedded(claims, tmp_path / "embedded", *flags))


def test_a_job_of_one_task_that_fails_once_is_run_again(hadoop, claims, tmp_path):
    once = f'case "$*" in truths_job*) mkdir {tmp_path}/failed ;; *) false ;; esac'
    python = script(tmp_path / "python", f'{sys.executable} "$@" || exit\n! {once}')
    flags = "--model", "median"
    done = mr_tbp_command(
        "fit", claims, "-o", tmp_path / "out", *flags, "--runner", "hadoop", "--python", python
    )
    assert "is run again" in done.stderr
    assert_same_truths(tmp_path / "out", embedded(claims, tmp_path / "embedded", *flags))


def test_ctrl_c_cancels_the_job_on_yarn(hadoop, claims, tmp_path):
    python = script(tmp_path / "python", f"touch {tmp_path}/running; exec sleep 600")
    flags = "--runner", "hadoop", "--python", python, "--work-dir", "hdfs:///cancelled"
    with driver("fit", claims, "-o", tmp_path / "out", *flags) as process:
        await_true((tmp_path / "running").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 1
    await_true(lambda: re.search("mr-tbp-group.*KILLED", hadoop("application", "-list", "-appStates", "ALL")))
    assert not hadoop("fs", "-ls", "/cancelled")


@pytest.mark.parametrize(
    ("python", "status", "message"),
    [
        (f'exec {sys.executable} -S "$@"', 2, "lacks the packages mr_tbp, mrjob, nanoarrow"),
        (f'[ "$1" = -c ] || {sys.executable} -c 1/0', 1, "ZeroDivisionError: division by zero"),
    ],
    ids=["packages", "error"],
)
def test_what_goes_wrong_on_a_node_reaches_an_ordinary_user(
    python, status, message, hadoop, claims, tmp_path, monkeypatch
):
    flags = "--runner", "hadoop", "--python", script(tmp_path / "python", python)
    flags += "-D", "mapreduce.map.maxattempts=1", "--work-dir", "hdfs:///tmp/work"
    hadoop("fs", "-mkdir", "-p", "/tmp/work")
    hadoop("fs", "-chmod", "-R", "1777", "/tmp")
    monkeypatch.setenv("HADOOP_USER_NAME", "bob")
    done = mr_tbp_command("fit", claims, "-o", tmp_path / "out", *flags, status=status)
    assert message in done.stderr


def test_a_killed_driver_resumes_from_the_blocks_on_hdfs(hadoop, no_yarn, claims, reference, tmp_path):
    put(hadoop, "/resumed/claims.csv", claims.read_bytes(), tmp_path)
    command = "fit", "hdfs:///resumed/claims.csv", "-o", tmp_path / "out", *CLUSTER_ROUNDS, *no_yarn
    with driver(*command, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        await_line(process, "Round 1")
        process.kill()
    mr_tbp_command(*command, "--resume")
    run = run_of(tmp_path / "out")
    assert [job["job"] for job in run["job_log"]] == ["round", "truths"]
    assert run["rows_read"] == run_of(reference)["rows_read"]
    assert_same_truths(tmp_path / "out", reference)


def test_a_quoted_line_break_is_refused_by_name(hadoop, no_yarn, tmp_path):
    rows = b"".join(b"task-%d,w,%d.5\n" % (row, row) for row in range(40_000))
    put(hadoop, "/broken/claims.csv", b"task,worker,label\n" + rows + b'"two\nlines",w,1\n', tmp_path)
    done = mr_tbp_command("fit", "hdfs:///broken/claims.csv", "-o", tmp_path / "out", *no_yarn, status=2)
    assert "hdfs:///broken/claims.csv, line 40002: a quoted field has a line break" in done.stderr


def test_many_truths_are_written_as_parts_and_bad_rows_are_counted(
    hadoop, no_yarn, claims, tmp_path, monkeypatch
):
    put(hadoop, "/parts/claims.csv", claims.read_bytes() + b"x,w,oops\ny,w,\n", tmp_path)
    monkeypatch.setattr(engine, "FILE_TASKS", 2000)
    source = ClaimSource(["hdfs:///parts/claims.csv"], ReadOptions(skip_bad_rows=True))
    plan = Plan(
        "median", runner="hadoop", runner_options={"conf": [no_yarn[-1]], "block_size": 2000, "reducers": 2}
    )
    with fitting(source, plan) as run:
        run.write("hdfs:///parts/out")
    hadoop("fs", "-get", "/parts/out", "out", cwd=tmp_path)
    assert run_of(tmp_path / "out")["rows_left_out"] == {"bad row": 1, "blank label": 1}
    assert "hdfs:///parts/claims.csv,30002" in (tmp_path / "out" / "rejected.csv").read_text()
    parts = [path.read_text().splitlines() for path in (tmp_path / "out" / "truths.csv").glob("part-*")]
    header, *wanted = (
        (embedded(claims, tmp_path / "here", "--model", "median") / "truths.csv").read_text().splitlines()
    )
    assert len(parts) > 1
    assert {part[0] for part in parts} == {header}
    assert sorted(line for part in parts for line in part[1:]) == sorted([*wanted, "x,,,,,,0", "y,,,,,,0"])


def test_a_thousand_parts_cost_the_driver_a_few_jvms(hadoop, node, no_yarn, tmp_path, monkeypatch):
    claims = lake(tmp_path, days=500, tasks=100)[0]
    hadoop("fs", "-put", "-t", 32, claims, "/many")
    (counting := tmp_path / "counting" / "bin").mkdir(parents=True)
    script(counting / "hadoop", f'echo "$1" >>{tmp_path}/calls\nexec {node}/bin/hadoop "$@"')
    shutil.copytree(node / "share", counting.parent / "share")
    monkeypatch.setenv("HADOOP_HOME", str(counting.parent))
    flags = "--model", "median"
    mr_tbp_command("fit", "hdfs:///many", "-o", tmp_path / "out", *flags, *no_yarn)
    assert len((tmp_path / "calls").read_text().split()) < 15
    assert_same_table(tmp_path / "out", embedded(claims, tmp_path / "here", *flags))


def test_spark_cuts_text_on_hdfs_and_writes_there(hadoop, node, claims, tmp_path):
    put(hadoop, "/spark/claims.csv", claims.read_bytes(), tmp_path)
    holder, place = (
        next(iter(json.loads((node / "processes.json").read_text()))),
        "hdfs://127.0.0.1:9000/spark",
    )
    fit = "fit", f"{place}/claims.csv", "-o", f"{place}/out", "--model", "median", "--runner", "spark"
    env = os.environ | {"JAVA_TOOL_OPTIONS": f"-Djdk.net.hosts.file={node}/etc/hadoop/hosts"}
    subprocess.run([*cluster.nsenter(holder), sys.executable, "-m", "mr_tbp", *fit], env=env, check=True)
    hadoop("fs", "-get", "/spark/out", "out", cwd=tmp_path)
    assert_same_truths(tmp_path / "out", embedded(claims, tmp_path / "here", "--model", "median"))


def test_yarn_has_no_network_but_loopback(node):
    for pid in json.loads((node / "processes.json").read_text()):
        assert Path(f"/proc/{pid}/net/route").read_text().splitlines()[1:] == []
        assert not Path(f"/proc/{pid}/ns/net").samefile("/proc/self/ns/net")


def test_the_default_node_listens_on_loopback_only(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    subprocess.run([*CLUSTER, "start", "--home", tmp_path, "--port", str(port)], check=True)
    try:
        pids = json.loads((tmp_path / "processes.json").read_text())
        sockets = subprocess.run(["ss", "-Hltnp"], capture_output=True, text=True, check=True).stdout
    finally:
        subprocess.run([*CLUSTER, "stop", "--home", tmp_path], check=True)
    ours = [line.split()[3] for line in sockets.splitlines() if any(f"pid={pid}," in line for pid in pids)]
    assert f"127.0.0.1:{port}" in ours
    assert all(address.startswith("127.0.0.1:") for address in ours)
