"""Many small files are read together, and each row still knows its own file and line."""

from pathlib import Path

import polars as pl
import pytest

from mr_tbp.io.read.formats import files, opening
from mr_tbp.io.read.layouts.sample import Sample
from mr_tbp.kinds.values import decimal_mark
from tests.reading import ANY_KIND, claims_of, refusal, saved, source_of

WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "parquet": pl.DataFrame.write_parquet,
}


def parts(folder: Path, *labels: list[str], suffix: str = "csv") -> list[tuple[str, str, str]]:
    """Writes a file for each list of labels, and gives all their rows."""
    rows = []
    for number, own in enumerate(labels):
        claims = [(f"t{place}", f"w{number}", label) for place, label in enumerate(own)]
        frame = pl.DataFrame(claims, ["task", "worker", "label"], orient="row")
        WRITERS[suffix](frame, folder / f"w{number}.{suffix}")
        rows += claims
    return rows


@pytest.mark.parametrize("suffix", WRITERS)
def test_small_files_make_one_batch_in_their_order(suffix, tmp_path):
    rows = parts(tmp_path, ["oak", "elm"], ["ash"], ["oak", "oak", "fir"], suffix=suffix)
    (batch,) = source_of(tmp_path).batches("categorical")
    assert batch.rows() == rows


@pytest.mark.parametrize("room", [0, 4096, 2**20])
def test_a_small_file_is_opened_once_while_there_is_room(room, tmp_path, monkeypatch):
    rows, opened, table = parts(tmp_path, ["oak"], ["ash"], ["fir"]), [], files._table
    monkeypatch.setattr(opening, "_HELD_BYTES", room)
    monkeypatch.setattr(files, "_table", lambda *given: opened.append(given[1]) or table(*given))
    source = source_of(tmp_path)
    assert source.gold(None, source.kind(ANY_KIND)) is None
    assert claims_of(source) == rows
    assert len(opened) == 6 - min(3, room // 4096)


@pytest.mark.parametrize(("suffix", "place"), [("csv", "line 4"), ("jsonl", "line 3"), ("parquet", "row 3")])
def test_a_bad_row_is_named_by_its_own_file(suffix, place, tmp_path):
    parts(tmp_path, ["15", "16"], ["17", "18", "many"], ["lots", "19", "NA"], suffix=suffix)
    assert f"w1.{suffix}, {place}: the label 'many'" in refusal(tmp_path)
    source = source_of(tmp_path, skip_bad_rows=True)
    claims_of(source)
    line = int(place[-1])
    assert [(Path(file).stem, line) for file, line, *_ in source.tables()["rejected"].rows()] == [
        ("w1", line),
        ("w2", line - 2),
    ]
    assert (source.tally.rows_read, source.tally.left_out) == (8, {"bad row": 2, "blank label": 1})


def test_the_word_among_ratings_is_named_by_its_own_file(tmp_path):
    parts(tmp_path, ["1", "2"], ["3", "2", "good"])
    assert "w1.csv, line 4: the label 'good'" in refusal(tmp_path)


def test_each_row_keeps_the_worker_of_its_file(tmp_path):
    saved(tmp_path / "ann.csv", 'task,label\nt1,oak\n\nt2,"[""elm"", ""ash""]"\n')
    saved(tmp_path / "bo.csv", "task,label\nt1,fir\n")
    saved(tmp_path / "cy.csv", "task,label\nt2,yew\nt1,oak\n")
    assert [worker for _, worker, _ in claims_of(tmp_path, "categorical", worker_per="file")] == [
        *["ann"] * 3,
        "bo",
        *["cy"] * 2,
    ]


def test_a_file_of_shares_is_still_questioned_beside_percentages(tmp_path):
    parts(tmp_path, ["45.5%", "50.5%"], ["0.45", "0.5"], ["45.5", "50.5"])
    assert "w1.csv, line 2: the label '0.45' stands among percentages" in refusal(tmp_path)


@pytest.mark.parametrize(
    "cells",
    [
        "7 8",
        "1.5 7",
        "-1,5 2,25",
        "1.200",
        "1,200 12,345",
        "0.200",
        "1200.300",
        "1.200 1.25",
        "1.5 2,5",
        "a.b",
    ],
)
def test_a_samples_decimal_mark_is_the_one_that_its_numbers_are_read_by(cells):
    sample = Sample(["label"], [[cell] for cell in cells.split()])
    assert sample.decimal_mark(["label"]) == decimal_mark(pl.Series(cells.split()))


def test_intervals_in_one_file_keep_only_intervals_whole_in_the_others(tmp_path):
    parts(tmp_path, ["(5,10]", "(5,10]"], ["[0,5]", "['oak', 'elm']"])
    labels = [label for *_, label in claims_of(tmp_path, "categorical")]
    assert labels == ["(5,10]", "(5,10]", "[0,5]", "oak", "elm"]
