"""Ids and classes come back in the types that they came in."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_tbp
from tests.support import mr_tbp_command

CLAIMS = pd.DataFrame({"task": [7, 7, 7, 8, 8, 8], "worker": [1, 2, 3] * 2, "label": [1, 1, 0, 0, 0, 1]})
WIDE = CLAIMS.pivot(index="task", columns="worker", values="label")


@pytest.mark.parametrize(
    ("claims", "arguments"),
    [
        (WIDE, {"wide": True}),
        (WIDE.rename_axis(index=None, columns=None), {"wide": True}),
        (WIDE.mask((WIDE == 0) & (WIDE.columns == 3)), {"wide": True}),
        (CLAIMS.set_axis([2, 0, 1], axis=1), {"task": 2, "worker": 0, "label": 1}),
        (CLAIMS.convert_dtypes(), {}),
        (CLAIMS.to_dict("list"), {}),
        (CLAIMS.to_dict("records"), {}),
        (CLAIMS.set_index(["task", "worker"])["label"], {}),
        (pl.LazyFrame(CLAIMS.to_dict("list")).cast(pl.UInt8), {}),
    ],
)
def test_whole_numbers_in_any_table(claims, arguments):
    model = mr_tbp.Majority(**arguments).fit(claims)
    assert model.truths_["truth"].to_dict() == model.predict(claims).to_dict() == {7: 1, 8: 0}
    assert (list(model.workers_.index), list(model.probas_.columns)) == ([1, 2, 3], [0, 1])


def test_a_matrix_keeps_its_row_numbers():
    matrix = pd.DataFrame(np.array([[2, 2, 0], [0, 1, 1], [0, 0, 0]]))
    assert (mr_tbp.Majority(wide=True).fit_predict(matrix) == pd.Series([2, 1, 0])).all()


def test_parquet_in_python_and_through_the_command(tmp_path):
    pl.DataFrame(CLAIMS.to_dict("list")).write_parquet(path := tmp_path / "claims.parquet")
    assert mr_tbp.Majority().fit_predict(path).to_dict() == {7: 1, 8: 0}
    mr_tbp_command("fit", path, "-o", tmp_path / "out", "--model", "majority")
    assert mr_tbp.load(tmp_path / "out").truths_["truth"].to_dict() == {7: 1, 8: 0}


def test_text_stays_text_even_beside_numbers(tmp_path):
    pl.DataFrame(CLAIMS.to_dict("list")).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("task,worker,label\n007,1,1\n")
    truths = mr_tbp.Majority().fit_predict([tmp_path / "a.parquet", tmp_path / "b.csv"])
    assert list(truths.index) == ["7", "8", "007"]
    assert mr_tbp.Majority().fit_predict(CLAIMS.astype(str)).to_dict() == {"7": "1", "8": "0"}


@pytest.mark.parametrize(
    "ids",
    [
        [dt.date(2024, 1, 31), dt.date(2024, 2, 1)],
        pd.to_datetime(["2024-01-31 10:30:00.25", "2024-02-01 00:00:00.00"]),
        pd.to_datetime(["2024-01-31 10:30", "2024-07-01 00:00"]).tz_localize("Europe/Paris"),
        np.array([2**63 + 1, 2**63 + 2], np.uint64),
        np.array([0.1, 2], np.float32),
        [True, False],
    ],
)
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_other_types(ids, library):
    claims = pd.DataFrame({"task": ids, "worker": ["a", "b"], "label": ids})
    truths = mr_tbp.Majority(type="categorical").fit_predict(library(claims))
    assert list(truths.index) == list(truths) == list(claims["task"])


def test_a_task_without_claims_leaves_the_classes_whole():
    claims = pl.DataFrame({"task": [1, 2], "worker": "a", "label": [2**60 + 1, None]})
    truths = mr_tbp.Majority(type="categorical").fit_predict(claims)
    assert (truths[1], pd.isna(truths[2])) == (2**60 + 1, True)


def test_further_tables_join_with_the_claims():
    confusion = mr_tbp.DawidSkene().fit(CLAIMS).tables_["confusion"]
    assert [set(confusion[name]) for name in ("worker", "truth", "label")] == [{1, 2, 3}, {0, 1}, {0, 1}]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_tags_in_lists(library):
    claims = CLAIMS.to_dict("list") | {"label": [[1, 2], [1], [1, 2], [3], [3], []]}
    assert list(mr_tbp.Tags().fit_predict(library(claims)).items()) == [(7, 1), (7, 2), (8, 3)]
