"""s3:// paths on the embedded runner."""

import gzip

import polars as pl
import pytest

from mr_tbp.api.fitting import Plan, fitting
from mr_tbp.api.publishing import check_remote
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource, ReadOptions
from mr_tbp.io.remote.s3 import S3
from tests.aws import BUCKET
from tests.jobs import ODD, assert_same_truths, embedded, run_of
from tests.support import mr_tbp_command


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


def test_a_key_that_cannot_write_is_refused_before_the_claims_are_read(cloud, claims):
    cloud.put("claims.csv", claims.read_bytes())
    cloud.read_only = True
    done = mr_tbp_command("fit", f"{BUCKET}/claims.csv", "-o", f"{BUCKET}/out", status=2)
    assert "cannot write to s3://crowd/out" in done.stderr
    assert not any(path.endswith("claims.csv") for _, path, _ in cloud.s3_requests)


def test_s3a_addresses_and_aws_region_are_understood(cloud, claims, monkeypatch):
    cloud.put("claims.csv", claims.read_bytes())
    cloud.s3_requests.clear()
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    done = mr_tbp_command("fit", "s3a://crowd/claims.csv", "-o", "s3a://crowd/out", "--model", "median")
    assert "mr-tbp report s3a://crowd/out;" in done.stderr
    assert {region for _, _, region in cloud.s3_requests} == {"eu-north-1"}


@pytest.mark.parametrize("name", ["parameters.npz", "checkpoint.npz", "run.json"])
def test_a_foreign_file_is_no_proof_and_is_never_replaced(name, cloud):
    cloud.put(f"out/{name}", b'{"files": ["thesis.txt"]}')
    cloud.put("out/thesis.txt", b"mine")
    with pytest.raises(InputError, match=f"{name} is not from mr-tbp"):
        check_remote(f"{BUCKET}/out", "csv", [])


def test_a_run_replaces_only_an_earlier_runs_files_even_if_that_was_cut_short(cloud, claims, monkeypatch):
    def write(form):
        with fitting(ClaimSource([claims], ReadOptions()), Plan("median")) as run:
            run.write(f"{BUCKET}/out", form)

    cloud.put("out/notes.txt", b"mine")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(S3, "move", lambda *_: 1 / 0)
        write("csv")
    assert not cloud.keys("out/run.json")
    write("jsonl")
    names = "details.parquet notes.txt parameters.npz run.json truths.jsonl workers.jsonl"
    assert cloud.keys() == [f"out/{name}" for name in names.split()]
    cloud.put("out/truths.jsonl", b"edited")
    with pytest.raises(InputError, match=r"truths\.jsonl is not from mr-tbp"):
        write("jsonl")
