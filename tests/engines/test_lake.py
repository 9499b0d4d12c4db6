"""Partitioned tables on S3, which the tasks read and write themselves, and decisions from what they wrote."""

import io
import json

import polars as pl
import pytest

from mr_tbp.api.fitting import Plan, fitting
from mr_tbp.engines.mapreduce import engine
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource, ReadOptions
from mr_tbp.io.remote import samples as remote_samples
from mr_tbp.io.remote.s3 import S3
from mr_tbp.report import summary
from tests.aws import BUCKET
from tests.jobs import assert_same_table, lake, run_of, table
from tests.support import crowd, mr_tbp_command


def fit(claims, output, runner="inline", gold=None, form="csv", model=None, rounds=2, **reading):
    options = {} if runner == "embedded" else {"threads": 2, "block_size": 2000}
    plan = Plan(model, gold=gold, max_rounds=rounds, tol=0, runner=runner, runner_options=options)
    with fitting(ClaimSource([claims], ReadOptions(**reading)), plan, output) as run:
        run.write(output, form)
    return output


def parquet(frame):
    frame.write_parquet(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize(
    ("kind", "whole"), [("numeric", True), ("categorical", True), ("categorical", False)]
)
def test_a_lake_gives_the_embedded_truths_and_the_same_decisions(kind, whole, cloud, tmp_path, monkeypatch):
    claims, gold, truth = lake(tmp_path, kind, days=10)
    cloud.put_folder(claims, "lake")
    cloud.put("truth.csv", truth.read_bytes())
    monkeypatch.setattr(engine, "FILE_TASKS", 5000 if whole else 500)
    there, here = (
        fit(f"{BUCKET}/lake", f"{BUCKET}/out", gold=gold),
        fit(claims, tmp_path / "out", "embedded", gold),
    )
    copy = cloud.fetch("out", tmp_path / "copy")
    assert sorted(path.name for path in copy.iterdir()) == run_of(copy)["files"] == run_of(here)["files"]
    assert (copy / "truths.csv").is_file() == whole
    assert set(table(copy / "truths.csv")["property"]) == {"height", "leaf area"}
    for name in "truths.csv", *["probabilities.csv"] * (kind == "categorical"):
        assert_same_table(copy, here, name, ordered=whole)

    assert summary.summary(there).replace(there, "DIR") == summary.summary(here).replace(str(here), "DIR")
    scores = (
        json.loads(
            mr_tbp_command("evaluate", *given, "--json").stdout, parse_float=lambda x: round(float(x), 5)
        )
        for given in ((there, f"{BUCKET}/truth.csv"), (here, truth))
    )
    assert next(scores) == next(scores)
    assert pl.read_csv(mr_tbp_command("next", there, "--budget", 20).stdout.encode()).height
    assert mr_tbp_command("report", there).stdout.strip() == f"{there}/report.html"
    assert "leaf area" in (cloud.fetch("out", tmp_path / "copy") / "report.html").read_text()


def test_the_driver_fetches_no_part_that_is_large_and_no_truth(cloud, tmp_path, monkeypatch):
    cloud.put_folder(claims := lake(tmp_path, days=10)[0], "lake")
    monkeypatch.setattr(engine, "SAMPLE_BYTES", 0)
    monkeypatch.setattr(remote_samples, "_SMALL_BYTES", 0)
    monkeypatch.setattr(summary, "_REMOTE_BYTES", 0)
    opened, open_ = [], S3.open
    monkeypatch.setattr(S3, "open", lambda self, path: opened.append(path) or open_(self, path))
    fit(f"{BUCKET}/lake", f"{BUCKET}/out", "local", form="parquet", model="median")
    assert "stay on the cluster" in summary.summary(f"{BUCKET}/out")
    assert sum(path.endswith(".parquet") for path in opened) == 1  # Its first bytes show that it is Parquet.
    copy, here = (
        cloud.fetch("out", tmp_path / "copy"),
        fit(claims, tmp_path / "out", "embedded", model="median"),
    )
    assert [job["job"] for job in run_of(copy)["job_log"]] == ["look", "group", "truths"]
    assert pl.read_parquet(copy / "truths.parquet")["truth"].equals(table(here / "truths.csv")["truth"])


def test_headerless_hive_parts_are_read_by_number(cloud, tmp_path):
    for number, part in enumerate(crowd(tasks=200)[0].iter_slices(100)):
        for name, shift in ("a", 0), ("b", 100):
            rows = part.select("task", "worker", pl.col("label") + shift)
            (folder := tmp_path / "hive" / f"property={name}").mkdir(parents=True, exist_ok=True)
            rows.write_csv(folder / f"{number:06}_0", separator="\x01", include_header=False)
    cloud.put_folder(tmp_path / "hive", "hive")
    columns = {"task": "1", "worker": "2", "label": "3"}
    there = fit(f"{BUCKET}/hive", tmp_path / "there", **columns)
    assert_same_table(there, fit(tmp_path / "hive", tmp_path / "here", "embedded", **columns))
    assert run_of(there)["tasks"] == 400


def test_a_rare_property_of_another_type_is_noticed(cloud, tmp_path):
    claims = crowd(tasks=300)[0].cast(pl.String)
    for number, part in enumerate(claims.iter_slices(100)):
        cloud.put(f"lake/property=size/part-{number}.parquet", parquet(part))
    colours = claims.head(20).with_columns(label=pl.lit("red"))
    cloud.put("lake/property=colour/part-0.parquet", parquet(colours))
    assert run_of(fit(f"{BUCKET}/lake", tmp_path / "out"))["type"] == "mixed"


@pytest.fixture
def parts(cloud):
    claims = crowd(tasks=200)[0].cast(pl.String)
    for number, part in enumerate(claims.iter_slices(100)):
        cloud.put(f"lake/part-{number:02}.parquet", parquet(part))
    return claims


def test_empty_parts_are_passed_over_and_bad_rows_are_counted(cloud, parts, tmp_path):
    cloud.put("lake/part-50.parquet", parquet(parts.clear()))
    cloud.put("lake/part-51.parquet", parquet(parts.head(2).with_columns(label=pl.Series(["oops", None]))))
    with pytest.raises(InputError, match=r"^s3://crowd/lake/part-51.parquet, row 1: the label 'oops'"):
        fit(f"{BUCKET}/lake", tmp_path / "out")
    run = run_of(fit(f"{BUCKET}/lake", tmp_path / "out", skip_bad_rows=True))
    assert (run["rows_read"], run["rows_left_out"]) == (2002, {"bad row": 1, "blank label": 1})
    assert "s3://crowd/lake/part-51.parquet,1," in (tmp_path / "out" / "rejected.csv").read_text()


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (lambda parts: parquet(parts.head(2).with_columns(property=pl.lit("p"))), "has a property column"),
        (lambda parts: parquet(parts)[:300], "is damaged or cut off"),
    ],
)
def test_an_odd_part_is_named(odd, message, cloud, parts, tmp_path):
    cloud.put("lake/part-50.parquet", odd(parts))
    with pytest.raises(InputError, match=f"s3://crowd/lake/part-50.parquet {message}"):
        fit(f"{BUCKET}/lake", tmp_path / "out")


def test_parts_in_different_currencies_are_refused(cloud, parts, tmp_path):
    for number, sign in (50, "$"), (51, "€"):
        cloud.put(
            f"lake/part-{number}.parquet", parquet(parts.head(2).with_columns(label=pl.lit(f"{sign}50")))
        )
    with pytest.raises(InputError, match=r"currency is . in s3://crowd/lake/part-5"):
        fit(f"{BUCKET}/lake", tmp_path / "out")


def test_partitions_by_question_are_not_merged_in_silence(cloud, tmp_path):
    for number, part in enumerate(crowd(tasks=200)[0].iter_slices(100)):
        cloud.put(f"lake/question={number == 7}/part-{number}.parquet", parquet(part))
    with pytest.raises(InputError, match="--property question"):
        fit(f"{BUCKET}/lake", tmp_path / "out")


def test_claims_that_the_nodes_may_not_read_pass_through_the_driver(
    cloud, parts, tmp_path, monkeypatch, caplog
):
    def refuse(files):
        raise InputError("Unable to locate credentials")

    monkeypatch.setattr("mr_tbp.engines.mapreduce.simulated.Inline.reaches", lambda self, path: None)
    monkeypatch.setattr("mr_tbp.engines.mapreduce.look_job.samples", refuse)
    run = run_of(fit(f"{BUCKET}/lake", tmp_path / "out", model="median"))
    assert ([job["job"] for job in run["job_log"]], run["rows_read"]) == (["look", "group", "truths"], 2000)
    assert "pass through this machine" in caplog.text
