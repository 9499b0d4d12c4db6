"""Partitioned folders, and parts with no header."""

import pandas as pd
import pytest

from mr_tbp.io.read.chunks import parse_chunk
from mr_tbp.io.read.layouts.detect import detect_layout
from mr_tbp.io.read.layouts.partitions import partition_columns
from tests.reading import claims_of, refusal, saved, source_of

LAKE = pd.DataFrame(
    {
        "task": "t",
        "worker": ["007", "b/c"] * 2,
        "property": ["low", "low", "a b=c", "a b=c"],
        "label": [45, 46, 105, 106],
    }
)
CLAIMS = sorted((f"t\x1f{part}", worker, label) for _, worker, part, label in LAKE.itertuples(index=False))


@pytest.mark.parametrize("by", [["property"], ["worker"], ["task", "property", "worker"], ["label"]])
def test_partition_folders_are_columns(by, tmp_path):
    LAKE.to_parquet(tmp_path, partition_cols=by)
    assert sorted(claims_of(tmp_path)) == CLAIMS == sorted(claims_of([f"{tmp_path}/**/*.parquet"]))


def test_values_are_unescaped_and_may_be_null():
    found = partition_columns("s3://b/lake/day=2030%2F1/who=__HIVE_DEFAULT_PARTITION__/sub/a=b.csv")
    assert found == {"day": "2030/1", "who": None}


def test_a_tables_own_columns_come_before_its_folders(tmp_path):
    saved(tmp_path / "source=web" / "task=ner" / "a.csv", "item,annotator,label\nt,a,15\n")
    assert "could be item or task" in refusal(tmp_path)
    assert claims_of(tmp_path, task="item") == [("t", "a", 15)]
    assert claims_of(tmp_path, task=["source", "item"]) == [("web | t", "a", 15)]
    sheet = saved(tmp_path / "source=web" / "b.csv", "item,a,b\nt,15,16\nu,25,26\n")
    assert claims_of(sheet)[:2] == [("t", "a", 15), ("t", "b", 16)]


def test_questions_in_folders_are_not_merged(tmp_path):
    for question in "age", "height":
        saved(tmp_path / f"question={question}" / "part-0", "task,worker,label\nt,a,30\n")
    assert "--property question" in refusal(tmp_path)
    assert [task for task, _, _ in claims_of(tmp_path, property="question")] == ["t\x1fage", "t\x1fheight"]


@pytest.mark.parametrize("separator", ["\x01", ",", "\t"])
def test_headerless_parts_are_read_by_number(separator, tmp_path):
    text = '1,2,3\nt,a,15\nu 5",a,\\N\n'.replace(",", separator)
    for part in "low", "high":
        saved(tmp_path / f"property={part}" / "000000_0", text)
    assert "--task 1 --worker 2 --label 3" in refusal(tmp_path)
    source = source_of(tmp_path, task="1", worker=2, label="3")
    own = [("1", "2", 3), ("t", "a", 15), ('u 5"', "a", None)]
    expected = [
        (f"{task}\x1f{part}", worker, label) for part in ("high", "low") for task, worker, label in own
    ]
    assert claims_of(source) == expected
    first, path = source.paths
    layout = detect_layout(text.encode(), source.options, partition=partition_columns(first))
    assert parse_chunk(text.encode(), layout.at(path), "numeric").batch.rows() == expected[3:]


@pytest.mark.parametrize(("header", "first"), [("item,rater,score", 1), ("0,1,2", 0)])
def test_a_header_is_no_claim_when_columns_are_counted(header, first, tmp_path):
    path = saved(tmp_path / "a.csv", f"{header}\nt,a,oak\n")
    assert claims_of(path, task=first, worker=first + 1, label=first + 2) == [("t", "a", "oak")]
