"""What `consensus` stored in format version 1 opens, and goes on."""

import json
import shutil

import pandas as pd
import pytest

import mr_tbp
from tests.storage.test_stored import STORED
from tests.support import mr_tbp_command


def test_open_answers_keep_their_truths_and_accuracies():
    loaded = mr_tbp.load(STORED / "consensus-open.npz")
    truths = pd.read_csv(STORED / "consensus-open-truths.csv", index_col="task")["truth"]
    assert (loaded.predict(STORED / "consensus-open-claims.csv") == truths).mean() > 0.97
    workers = pd.read_csv(STORED / "consensus-open-workers.csv", index_col="worker")
    pd.testing.assert_series_equal(loaded.workers_["accuracy"], workers["accuracy"], atol=0.01)


@pytest.mark.parametrize("name", ["consensus", "consensus-open"])
def test_learning_goes_on_from_a_parameter_file(name):
    loaded = mr_tbp.load(STORED / f"{name}.npz")
    before = loaded.workers_
    after = loaded.partial_fit(STORED / f"{name}-claims.csv").workers_
    assert (after["claims"] == 2 * before["claims"]).all()
    pd.testing.assert_series_equal(after["accuracy"], before["accuracy"], atol=0.1)


def test_a_stream_goes_on_with_what_it_knew_of_the_workers(tmp_path):
    state = shutil.copytree(STORED / "consensus-stream", tmp_path / "state")
    before = pd.read_csv(state / "workers.csv", index_col="worker")
    best, worst = before["accuracy"].idxmax(), before["accuracy"].idxmin()
    claims = f"task,worker,label\nnew,{worst},c0\nnew,{best},c1\n"
    assert json.loads(mr_tbp_command("stream", "-", "-o", state, input=claims).stdout)["truth"] == "c1"
    after = pd.read_csv(state / "workers.csv", index_col="worker")
    assert after["claims"].sum() == before["claims"].sum() + 2
    pd.testing.assert_series_equal(after["accuracy"], before["accuracy"], atol=0.06)
