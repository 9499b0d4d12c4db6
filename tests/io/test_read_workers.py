"""Workers that no column names: a file, a sheet or a row each, forms, and claims with no worker at all."""

import json
import logging

import polars as pl
import pytest

from mr_tbp.io.read.formats import files
from tests.folders import fitted
from tests.reading import (
    BY_WORKER,
    TREES,
    VOTES,
    book,
    claims_of,
    json_lines,
    refusal,
    saved,
    source_of,
    table,
)
from tests.support import mr_tbp_command

OWN_FILES = {
    "doccano": lambda path, own: json_lines(
        path / "a.jsonl", [{"id": t, "text": "x", "label": [x], "Comments": []} for t, x in own.items()]
    ),
    "long": lambda path, own: table(
        path / "a.csv", ["item", "label", "user"], *([t, x, 1] for t, x in own.items())
    ),
    "odd names": lambda path, own: table(path / "a.csv", ["leaf", "tree"], *own.items()),
    "by text": lambda path, own: table(path / "a.csv", ["text", "label"], *own.items()),
    "keyed": lambda path, own: saved(path / "a.json", json.dumps(own)),
}


@pytest.mark.parametrize("layout", OWN_FILES)
def test_a_file_per_worker_is_named_by_its_folder_or_itself(layout, tmp_path):
    paths = {worker: OWN_FILES[layout](tmp_path / worker, own) for worker, own in BY_WORKER.items()}
    assert sorted(claims_of(tmp_path, worker_per="file")) == TREES
    for worker, path in paths.items():
        path.rename(tmp_path / f"{worker}{path.suffix}")
    saved(tmp_path / "gold.csv", "item,label\nt1,oak\n")
    assert sorted(claims_of(tmp_path, worker_per="file")) == TREES


def test_criteria_in_each_workers_file_are_properties_and_never_workers(tmp_path):
    for worker in "ab":
        saved(tmp_path / f"{worker}.csv", "item,style,sense,notes\nt,30,31,ok\nu,32,30,\nMean,31,30.5,\n")
    assert "--worker-per file" in refusal(tmp_path)
    own = [("t\x1fstyle", 30), ("t\x1fsense", 31), ("u\x1fstyle", 32), ("u\x1fsense", 30)]
    assert claims_of(tmp_path, worker_per="file") == [(t, w, x) for w in "ab" for t, x in own]


def test_a_sheet_per_worker(tmp_path):
    sheets = {worker: [["item", "label"], *own.items()] for worker, own in BY_WORKER.items()}
    path = book(tmp_path / "a.xlsx", About=[["Name each tree"]], **sheets, Gold=sheets["wa"])
    assert "--worker-per" in refusal(path)
    assert sorted(claims_of(path, worker_per="sheet")) == TREES


@pytest.mark.parametrize(
    ("header", "ids", "tasks", "workers"),
    [
        (["jar A", "jar B"], [[], []], ["jar A", "jar B"], ["row 1", "row 2"]),
        ([], [[], []], ["column 1", "column 2"], ["row 1", "row 2"]),
        (["who", "A", "B"], [["ann"], ["bo"]], ["A", "B"], ["ann", "bo"]),
    ],
)
def test_a_row_per_worker(header, ids, tasks, workers, tmp_path):
    rows = [[95, 495], [105, 505]]
    path = table(tmp_path / "a.csv", header, *(who + row for who, row in zip(ids, rows, strict=True)))
    expected = [
        (t, w, x) for w, row in zip(workers, rows, strict=True) for t, x in zip(tasks, row, strict=True)
    ]
    assert claims_of(path, worker_per="row") == expected


@pytest.mark.parametrize("header", ["item,score,score", "item,rater,rater", "item,x,x"])
def test_columns_with_one_heading_are_workers_by_place(header, tmp_path):
    path = saved(tmp_path / "a.csv", f"{header}\nt,99,101\nu,199,201\n")
    assert claims_of(path)[:3] == [("t", "column 2", 99), ("t", "column 3", 101), ("u", "column 2", 199)]


@pytest.mark.parametrize(
    "text",
    [
        "photo,person_name,guess\np1,101,15.5\np2,102,30\np3,103,50\n",
        "photo,pid,kg\np1,101,15.5\np2,102,30\np3,103,50\n",
        "name,jar A,jar B\nann,95,495\nbo,100,500\ncy,105,505\n",
    ],
)
def test_columns_that_are_not_alike_do_not_pass_for_workers(text, tmp_path):
    assert "which column is the worker?" in refusal(saved(tmp_path / "a.csv", text))


@pytest.mark.parametrize("import_ids", [True, False])
def test_qualtrics_gives_a_worker_per_response(import_ids, tmp_path):
    about = ["StartDate", "Status", "IPAddress", "Duration (in seconds)", "ResponseId", "LocationLatitude"]
    names = [*about, *VOTES, "Q9_First Click", "Why"]
    headings = [
        ["Start Date", "Response Type", "IP", "Duration", "Response ID", "Latitude", *["Which\ntree?"] * 6]
    ]
    headings += [[json.dumps({"ImportId": name}) for name in names]] * import_ids
    rows = [
        ["2030", 0, "192.0.2.1", 60, w, 1.5, *own.values(), 2.5, f"{w} knows"] for w, own in BY_WORKER.items()
    ]
    preview = ["2030", "Survey Preview", "", 5, "R_x", 1.5, *["yew"] * 4, 1, ""]
    for path in (
        table(tmp_path / "a.csv", names, *headings, preview, *rows),
        book(tmp_path / "a.xlsx", a=[names, *headings, preview, *rows]),
    ):
        source = source_of(path)
        assert sorted(claims_of(source)) == TREES
        assert source.tally.left_out == {"preview, test or spam response": 1}
        assert claims_of(path, label="t[12]") == [
            claim for w in BY_WORKER for claim in TREES[:6] if claim[1] == w
        ]


@pytest.mark.parametrize(
    ("about", "cells", "workers"),
    [
        (
            ["Timestamp", "Email Address", "Score"],
            ["10:00", "{}@example.org", "3 / 4"],
            ["row 1", "row 2", "row 3"],
        ),
        (
            ["ID", "Start time", "Completion time", "Email", "Name"],
            ["1", "9:00", "9:05", "{}@example.org", "{}"],
            list(BY_WORKER),
        ),
        (
            ["ID", "Start time", "Completion time", "Email", "Name"],
            ["1", "9:00", "9:05", "anonymous", ""],
            ["row 1", "row 2", "row 3"],
        ),
    ],
)
def test_forms_give_a_worker_per_row_and_no_address(about, cells, workers, tmp_path):
    rows = [[*(cell.format(worker) for cell in cells), *own.values()] for worker, own in BY_WORKER.items()]
    names = dict(zip(BY_WORKER, workers, strict=True))
    assert sorted(claims_of(table(tmp_path / "a.csv", [*about, *VOTES], *rows))) == [
        (t, names[w], x) for t, w, x in TREES
    ]


WITHOUT_WORKERS = {
    "lists": lambda path: json_lines(
        path, [{"item": t, "label": "oak", "annotator_labels": own} for t, own in VOTES.items()]
    ),
    "keyed": lambda path: saved(path, json.dumps(VOTES)),
    "two columns": lambda path: table(path, ["task", "label"], *((t, x) for t, _, x in TREES)),
    "Toloka": lambda path: table(
        path, ["INPUT:leaf", "OUTPUT:tree", "HINT:text"], *((t, x, "") for t, _, x in TREES), delimiter="\t"
    ),
}


@pytest.mark.parametrize("layout", WITHOUT_WORKERS)
def test_claims_with_no_worker_each_get_a_voice(layout, tmp_path):
    source = source_of(WITHOUT_WORKERS[layout](tmp_path / "a"))
    assert source.anonymous
    assert claims_of(source) == [
        (t, f"anonymous {n}", x) for t, own in VOTES.items() for n, x in enumerate(own, 1)
    ]


def test_voices_stay_apart_across_chunks_and_need_asking_for_beside_other_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 30)
    monkeypatch.setattr(files, "HEAD_BYTES", 60)
    path = saved(tmp_path / "a.csv", "task,wroker,label\n" + "t,a,oak\nu,b,elm\n" * 20)
    assert "has no worker column" in refusal(path)
    assert len(set(claims_of(path, worker_per="row"))) == 40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": "a"}, "--sheet is for xlsx workbooks"),
        ({"worker_per": "sheet"}, "--worker-per sheet is for xlsx workbooks"),
        ({"worker_per": "file", "worker": "a"}, "give one"),
        ({"wide": True, "task": "task", "worker": "a"}, "give --task or --worker"),
        ({"wide": True, "property": "part"}, "--property needs a column 'part'"),
        ({"worker": "who"}, "no column 'who' and no label column"),
    ],
)
def test_a_flag_that_cannot_apply_is_refused(options, message, tmp_path):
    assert message in refusal(saved(tmp_path / "a.csv", "task,a,b\nt,15,16\nu,25,26\n"), **options)


def test_a_forms_closing_rows_are_no_workers_and_a_log_is_no_form(tmp_path):
    source = source_of(
        saved(tmp_path / "a.csv", "A?,B?,Timestamp\n15,30,10:00\n17,32,10:05\n,,\n16,31,\n32,62,Total\n")
    )
    assert {worker for _, worker, _ in claims_of(source)} == {"row 1", "row 2"}
    assert source.tally.left_out == {"row with no time stamp": 2}
    log = saved(tmp_path / "a.csv", "timestamp,username,url,rating\n10:00,a,x,15\n10:05,b,x,17\n")
    assert "no task column and no worker column" in refusal(log)
    assert "leave out --worker-per row" in refusal(
        saved(log, "task,worker,label\nt,a,15\n"), worker_per="row"
    )


def test_ticked_codes_are_not_taken_for_decimals(tmp_path):
    path = saved(tmp_path / "a.csv", 'ResponseId,Q1\nResponse ID,Which?\nR_a,"1,3"\nR_b,3\n')
    assert "--split , or --decimal ," in refusal(path)
    assert claims_of(path, "categorical", split=",") == [
        ("Q1", "R_a", "1"),
        ("Q1", "R_a", "3"),
        ("Q1", "R_b", "3"),
    ]


def test_claims_with_no_worker_are_put_to_a_vote(tmp_path):
    path = WITHOUT_WORKERS["lists"](tmp_path / "a")
    assert "no worker is judged" in mr_tbp_command("fit", path, "-o", tmp_path / "out").stderr
    assert pl.read_csv(tmp_path / "out" / "truths.csv")["truth"].to_list() == ["oak", "elm", "oak", "ash"]
    assert (
        "use --model majority"
        in mr_tbp_command("fit", path, "-o", tmp_path, "--model", "glad", status=2).stderr
    )


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ("t,a,15\nt,a,90\nt,b,16\n", "1 of 3 rows are a worker's further answers"),
        ("t,a,15\nu,b,90\n", "No task has two workers"),
        ("t,a,15\nt,b,16\n", None),
    ],
)
def test_a_run_names_its_columns_and_warns_of_what_suggests_wrong_ones(rows, warning, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "mr_tbp"):
        fitted([saved(tmp_path / "a.csv", "item,rater,score\n" + rows)], tmp_path / "out", "median")
    assert "Columns: task = item; worker = rater; label = score" in caplog.text
    warnings = [record.message for record in caplog.records if record.levelno >= logging.WARNING]
    assert [warning in message for message in warnings] == [True] * bool(warning)


def test_columns_of_workers_pair_up_with_columns_of_labels(tmp_path):
    path = saved(
        tmp_path / "a.csv", "item,rater_1,label_1,rater_2,label_2\nt,a,oak,b,oak\nu,b,elm,a,oak\nv,a,elm,,\n"
    )
    assert "--worker 'rater_*' --label 'label_*'" in refusal(path)
    found = [claim for claim in claims_of(path, worker="rater_*", label="label_*") if claim[2]]
    assert found == [
        ("t", "a", "oak"),
        ("t", "b", "oak"),
        ("u", "b", "elm"),
        ("u", "a", "oak"),
        ("v", "a", "elm"),
    ]
    assert "could be rater_1 or rater_2" in refusal(path, worker="rater_*", label="label_1")


def test_a_workers_file_may_be_only_a_column_of_labels(tmp_path):
    path = saved(tmp_path / "a.txt", "oak\nelm\noak\n")
    assert claims_of(path, worker_per="file") == [("1", "a", "oak"), ("2", "a", "elm"), ("3", "a", "oak")]
