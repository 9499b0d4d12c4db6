"""The command and the Python classes, as a newcomer meets them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_tbp
from mr_tbp import catalog
from mr_tbp.errors import InputError
from mr_tbp.simulation import simulate, write_simulation
from tests.support import crowd, mr_tbp_command

ROOT = Path(__file__).parents[2]


def test_fit_then_predict_through_the_driver(tmp_path):
    fit = [sys.executable, ROOT / "driver.py", "fit", ROOT / "data/claims.csv", "-o", tmp_path / "fit"]
    assert subprocess.run(fit, capture_output=True, check=True).stdout == b""
    mr_tbp_command("predict", ROOT / "data/claims.csv", "--from", tmp_path / "fit", "-o", tmp_path / "again")
    truths = pl.read_csv(tmp_path / "fit/truths.csv")
    assert truths.columns == ["task", "truth", "sd", "low", "high", "difficulty", "claims"]
    assert truths["task"].to_list() == pl.read_csv(ROOT / "data/truth.csv")["task"].to_list()
    assert truths.equals(pl.read_csv(tmp_path / "again/truths.csv"))
    run = json.loads((tmp_path / "fit/run.json").read_text())
    assert (run["model"], run["converged"], run["rows_read"]) == ("tbp", True, 8000)
    assert len(run["objective"]) == run["rounds"]


def test_it_says_when_it_did_not_converge(tmp_path):
    arguments = "fit", ROOT / "data/claims.csv", "-o", tmp_path, "--model", "tbp-paper"
    assert "did not converge" in mr_tbp_command(*arguments, "--max-rounds", 2).stderr
    assert "did not converge" not in mr_tbp_command(*arguments, "--resume").stderr


def test_a_run_outlives_the_reader_of_its_messages(tmp_path):
    command = [sys.executable, "-m", "mr_tbp", "fit", ROOT / "data/claims.csv", "-o", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as child:
        child.stderr.close()
    assert (child.returncode, (tmp_path / "truths.csv").exists()) == (0, True)


def test_a_run_needs_no_standard_error(tmp_path):
    command = [sys.executable, "-m", "mr_tbp", "fit", ROOT / "data/claims.csv", "-o", tmp_path]
    subprocess.run(command, preexec_fn=lambda: os.close(2), check=True)
    assert len(pl.read_csv(tmp_path / "truths.csv")) == len(pl.read_csv(ROOT / "data/truth.csv"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit a.csv -o -", "cannot be standard output"),
        ("simulate --output=-", "cannot be standard output"),
        ("fit a.csv -o a --output b", "--output is given 2 times"),
        ("stream a.csv -o a --label x --label=y", "--label a,b"),
        ("fit a.csv -o a --round --no-round", "--round/--no-round is given 2 times"),
        ("fit a.csv -o a --levels 2 --set levels=3", "levels is given twice"),
    ],
)
def test_flags_that_cannot_be_followed_are_refused(arguments, message, tmp_path):
    assert message in mr_tbp_command(*arguments.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_a_simulation_replaces_only_a_simulation(tmp_path):
    for seed in 1, 2:
        write_simulation(tmp_path, simulate("syn1", 20, seed=seed))
    (tmp_path / "truth.csv").write_text("task,truth\nt1,5\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=r"truth\.csv is not from the last simulation"):
        write_simulation(tmp_path, simulate("syn1", 20, seed=3))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_loads_no_numerical_library():
    listing = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mr_tbp", "--help"], capture_output=True, text=True
    )
    assert all(name in listing.stdout for name in ("fit", "stream", "report", "simulate"))
    loaded = {line.rpartition("|")[2].strip() for line in listing.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "polars", "numba", "pandas", "mrjob", "boto3"}


def test_models_are_listed_and_each_has_a_class():
    listed = [line.split()[0] for line in mr_tbp_command("models").stdout.splitlines()]
    assert listed == [getattr(mr_tbp, entry.class_name)().name for entry in catalog.MODELS.values()]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "median", "--levels", "2"], "no setting 'levels'"),
        (["--set", "robust=very"], "robust takes bool"),
        (["--task-text", ROOT / "data/truth.csv"], "only faitcrowd"),
        (["--model", "tbp", "--type", "categorical"], "consensus"),
    ],
)
def test_wrong_settings_exit_2(tmp_path, flags, message):
    assert message in mr_tbp_command("fit", ROOT / "data/claims.csv", "-o", tmp_path, *flags, status=2).stderr


def test_the_simulation_is_section_8_1(tmp_path):
    mr_tbp_command("simulate", "--preset", "syn1", "--seed", 3, "-o", tmp_path)
    claims, truth = pd.read_csv(tmp_path / "claims.csv"), pd.read_csv(tmp_path / "truth.csv")["truth"]
    assert (len(claims), claims["worker"].nunique(), claims["label"].min()) == (100_000, 100, 0)
    assert (claims.groupby("task")["worker"].nunique() == 10).all()
    # Table 2 of the paper gives 52.2 ± 27.4.
    assert (truth.mean(), truth.std()) == pytest.approx((52.2, 27.4), abs=1)
    assert claims["label"].tolist() == crowd(seed=3)[0]["label"].to_list()


def test_numbered_classes_and_ids_come_back_as_numbers_under_any_column_name():
    frame = pd.DataFrame({"item": [5, 5, 6], "rater": [1, 2, 1], "answer": [3, 3, 0]})
    fitted = mr_tbp.Majority().fit(frame)
    assert fitted.truths_["truth"].to_dict() == {5: 3, 6: 0}
    assert fitted.workers_["claims"].to_dict() == {1: 2, 2: 1}


def test_mean_and_median_equal_pandas_and_keep_its_ids():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"task": random.integers(0, 40, 300), "worker": range(300), "label": random.normal(size=300)}
    )
    for model, name in (mr_tbp.Mean(), "mean"), (mr_tbp.Median(), "median"):
        expected = frame.groupby("task", sort=False)["label"].agg(name).rename("truth")
        pd.testing.assert_series_equal(model.fit_predict(frame), expected)
