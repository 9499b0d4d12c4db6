"""Spark in local mode and on a standalone master, and s3:// against a real server."""

import re
import tempfile
from pathlib import Path

import pytest

from hadoop_conf import cluster
from tests.cluster.isolated import MASTER, READER, SEAWEED, Machine
from tests.jobs import CLUSTER_ROUNDS, ODD, assert_same_table, assert_same_truths, embedded, lake, run_of

pytestmark = pytest.mark.cluster
STANDALONE = "--runner", "spark", "--spark-master", MASTER


@pytest.fixture(scope="module")
def machine():
    with tempfile.TemporaryDirectory(prefix="spark-") as home:
        try:
            yield Machine(Path(home))
        finally:
            cluster.stop(Path(home))


@pytest.fixture(scope="module")
def standalone(machine):
    machine.start_spark()
    return machine


@pytest.fixture(scope="module")
def s3(machine):
    if not SEAWEED:
        pytest.skip("SeaweedFS is not installed; .ci/run shows how")
    machine.start_s3()
    return machine


def test_local_mode_equals_embedded(machine, claims, reference, tmp_path):
    flags = "--runner", "spark", "--reducers", 3, "--block-size", 2000, "--work-dir", tmp_path / ODD
    machine.mr_tbp("fit", claims, "-o", tmp_path / "out", *CLUSTER_ROUNDS, *flags)
    assert_same_truths(tmp_path / "out", reference)
    assert run_of(tmp_path / "out")["jobs"] == 4
    assert not list((tmp_path / ODD).iterdir())


def test_a_standalone_master_runs_one_application_with_a_shipped_python(standalone, tmp_path):
    claims, gold, _ = lake(tmp_path, days=10)
    flags, shipped = (*CLUSTER_ROUNDS, "--gold", gold), ("--ship-env", "-D", "spark.log.level=INFO")
    said = standalone.mr_tbp("fit", claims, "-o", tmp_path / "out", *flags, *STANDALONE, *shipped).stderr
    assert_same_table(tmp_path / "out", embedded(claims, tmp_path / "here", *flags))
    (application,) = {job["id"] for job in run_of(tmp_path / "out")["job_log"]}
    assert re.search(rf"application is {application}, at http://", said)
    executors = list(standalone.home.glob(f"worker?/{application}/*"))
    assert len(executors) == 2
    assert all((executor / "mr-tbp-env" / "python").exists() for executor in executors)
    logs = "".join((executor / "stderr").read_text() for executor in executors)
    stored, found = (re.findall(rf"{text} (rdd_\w+)", logs) for text in ("Block", "Found block"))
    assert len(stored) == len(set(stored))
    assert found.count(stored[0]) >= 3  # The blocks are made once, and serve two rounds and the truths.


@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_executors_read_a_lake_from_a_real_s3_server_and_write_there(kind, standalone, s3, tmp_path):
    claims, gold, truth = lake(tmp_path, kind, days=10)
    s3.s3(f"s3.upload(Path('{tmp_path}'), 's3://crowd/{kind}')")
    place = f"s3://crowd/{kind}"
    flags = *CLUSTER_ROUNDS, "--gold", f"{place}/gold.csv", *STANDALONE
    said = s3.mr_tbp("fit", f"{place}/lake", "-o", f"{place}/out", *flags).stderr
    assert "The nodes read 20 files" in said
    s3.mr_tbp("report", f"{place}/out", "--truth", truth)
    place_here = f"lambda path: Path('{tmp_path}', path.removeprefix('{place}/'))"
    s3.s3(f"s3.download_all(s3.files('{place}/out'), {place_here})")
    out, here = tmp_path / "out", embedded(claims, tmp_path / "here", *CLUSTER_ROUNDS, "--gold", gold)
    assert sorted(path.name for path in out.iterdir()) == sorted([*run_of(here)["files"], "report.html"])
    assert "truths.csv" not in run_of(out)["checksums"]  # The driver never saw it.
    for name in "truths.csv", *["probabilities.csv"] * (kind == "categorical"):
        assert_same_table(out, here, name)


def test_a_real_s3_server_refuses_a_read_only_key_before_the_work(s3, claims):
    keys = {"AWS_ACCESS_KEY_ID": READER, "AWS_SECRET_ACCESS_KEY": f"{READER}-secret"}
    said = s3.mr_tbp("fit", claims, "-o", "s3://crowd/refused", status=2, **keys).stderr
    assert said.startswith("Error: cannot write to s3://crowd/refused")


def test_a_dataframe_stays_distributed(machine, tmp_path):
    machine.python(Path(__file__).with_name("spark_frames.py"), lake(tmp_path)[0])
