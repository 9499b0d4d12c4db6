"""What a release stored opens in every later one. `stored/N` is of format version N; never redo it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_tbp
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.engines.mapreduce import wire
from mr_tbp.storage import records
from tests.support import block_of, mr_tbp_command

STORED = Path(__file__).parents[1] / "stored" / "1"


@pytest.mark.parametrize("name", ["consensus"])
def test_a_parameter_file_gives_its_truths(name):
    found = mr_tbp.load(STORED / f"{name}.npz").predict(STORED / f"{name}-claims.csv")
    pd.testing.assert_series_equal(
        found, pd.read_csv(STORED / f"{name}-truths.csv", index_col="task")["truth"]
    )


@pytest.mark.parametrize("name", ["tbp", "tbp-gold"])
def test_a_numeric_fit_keeps_its_workers_and_its_correction(name, tmp_path):
    """The second is on the log scale. The model has changed, so truths move a little within their error."""
    mr_tbp.load(STORED / f"{name}.npz").save(tmp_path)
    loaded = mr_tbp.load(tmp_path)
    workers = pd.read_csv(STORED / f"{name}-workers.csv", index_col="worker")
    pd.testing.assert_frame_equal(loaded.workers_[workers.columns], workers, check_dtype=False, rtol=1e-9)
    found = loaded.predict_table(STORED / f"{name}-claims.csv")
    moves = (found["truth"] - pd.read_csv(STORED / f"{name}-truths.csv", index_col="task")["truth"]).abs()
    assert (moves / found["sd"]).max() < 0.5
    assert (moves / found["truth"]).median() < 0.002


def test_a_prepared_block_is_whole():
    stored, fresh = (
        wire.decode((STORED / "block.txt").read_bytes()),
        block_of(pl.read_csv(STORED / "tbp-claims.csv")),
    )
    assert ClaimSummary.of(stored).counts == ClaimSummary.of(fresh).counts
    assert stored.workers.keys.tolist() == fresh.workers.keys.tolist()


def test_a_stream_goes_on_and_remembers_its_closed_tasks(tmp_path):
    state = shutil.copytree(STORED / "stream", tmp_path / "state")
    line = json.loads(
        mr_tbp_command("stream", "-", "-o", state, input="task,worker,label\nt1,new,30\n").stdout
    )
    assert (line["task"], line["claims"], line["revised"]) == ("t1", 5, True)


def test_two_swapped_numbers_fail_the_checksum():
    data = records.to_bytes(np.array([np.pi, np.e]))
    assert records.from_bytes(data).tolist() == [np.pi, np.e]
    with pytest.raises(ValueError, match="checksum"):
        records.from_bytes(data[:-16] + data[-8:] + data[-16:-8])
