"""Folders, globs, tables, Parquet, workbooks and wide sheets, and the limits."""

import gzip
import json
import random
import subprocess
import sys
import zipfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from mr_tbp.io.read import claims
from mr_tbp.io.read.formats import files, json_file, workbook
from tests.reading import book, claims_of, refusal, saved, source_of

HEADER = "task,worker,label\n"
COLUMNS = {"task": [7, 7, 8], "worker": ["a", " b", "a"], "label": [12.5, None, 1e25]}
CLAIMS = [("7", "a", 12.5), ("7", "b", None), ("8", "a", 1e25)]


def test_a_folder_or_glob_gives_its_claims_and_no_strays(tmp_path, caplog):
    saved(tmp_path / "a.csv", HEADER + "t,a,15\n")
    saved(tmp_path / "b.csv.gz", gzip.compress(b"rater\titem\tvalue\nb\tt\t16\n"))
    pl.DataFrame({"task": "t", "worker": "c", "label": 17}).write_parquet(tmp_path / "c.parquet")
    strays = {"truth.csv": "task,truth\nt,15\nu,16\n", "README.txt": "Our counts\n", "empty.csv": ""}
    for name, text in (strays | {"_SUCCESS": "", ".a.csv": HEADER + "t,hidden,1\n"}).items():
        saved(tmp_path / name, text)
    for given in [tmp_path], [f"{tmp_path}/*"], [tmp_path, tmp_path / "a.csv"]:
        assert claims_of(given) == [("t", "a", 15), ("t", "b", 16), ("t", "c", 17)]
    assert all(f"{name} is not read" in caplog.text for name in strays)
    saved(tmp_path / "d.csv", "task,wroker,label\nt,d,18\n")
    assert "d.csv has no worker column" in refusal(tmp_path)


def test_paths_that_give_nothing_are_named(tmp_path):
    assert "nothing.csv does not exist" in refusal(tmp_path / "nothing.csv")
    assert "there is no CSV" in refusal(tmp_path)
    assert "there is no CSV" in refusal(tmp_path / "*.csv")
    assert len(claims_of(saved(tmp_path / "day[1]" / "part-00000", HEADER + "t,w,15\n").parent.parent)) == 1


def test_files_must_agree_on_having_a_property(tmp_path):
    first = saved(tmp_path / "a.csv", HEADER + "t,w,15\n")
    second = saved(tmp_path / "b.csv", "task,worker,label,property\nt,w,15,low\n")
    assert "b.csv has a property column" in refusal([first, second])


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS).cast({"worker": pl.Categorical}),
        pa.table(COLUMNS),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).astype({"task": float, "worker": "category", "label": "Float64"}),
        pd.DataFrame(COLUMNS).astype(object).assign(task=[7, "7", 8.0], unused=[[1], {}, None]),
        pd.DataFrame(COLUMNS).set_index(["task", "worker"]),
        pd.DataFrame(COLUMNS).set_index(["task", "worker"])["label"],
    ],
)
def test_tables_give_their_claims(table):
    assert claims_of(table) == CLAIMS


def test_pandas_needs_no_pyarrow():
    script = f"""
import sys
class NoArrow:
    def find_spec(name, *_):
        if name == "pyarrow":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoArrow)
import pandas as pd
from tests.reading import claims_of
frame = pd.DataFrame({COLUMNS})
assert claims_of(frame) == claims_of(frame.convert_dtypes()) == {CLAIMS}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_bad_table_is_named_by_its_row():
    assert "the table, row 2: the label 'inf' is infinite" in refusal(
        pd.DataFrame(COLUMNS | {"label": [15, float("inf"), 2]})
    )
    assert "row 3: the worker is blank" in refusal(pd.DataFrame(COLUMNS | {"worker": ["a", "b", None]}))
    assert "is no path" in refusal(object())


def test_parquet_keeps_lists_as_several_claims_and_shows_damage(tmp_path):
    path = tmp_path / "a[1].parquet"
    pl.DataFrame({"item": [1, 2], "source": "s", "value": [["x", "y"], []]}).write_parquet(path)
    assert claims_of(path) == [("1", "s", "x"), ("1", "s", "y"), ("2", "s", "(none)")]
    assert "damaged or cut off" in refusal(saved(path, path.read_bytes()[:-20]))


def test_a_workbook_keeps_ids_digits_and_row_numbers(tmp_path):
    rows = [
        [],
        ["Counts"],
        ["task", "worker", "label"],
        ["007", 1, 1.23456789012e-7],
        [7, 123456789012, "$45"],
    ]
    path = book(tmp_path / "a.xlsx", notes=[["About"]], claims=rows, gold=[["task", "truth"], [7, 44]])
    assert claims_of(path) == [("007", "1", 1.23456789012e-7), ("7", "123456789012", 45)]
    assert source_of(path).gold(path, "numeric").rows() == [("7", 44)]
    path = book(path, first=rows, second=[*rows, ["t", "w", "oops"]])
    assert "first, second; choose one with --sheet" in refusal(path)
    assert "sheet second, row 6: the label 'oops'" in refusal(path, sheet="second")
    assert "damaged or cut off" in refusal(saved(path, path.read_bytes()[:-30]))


SHEET = [("t1", "ann", 15), ("t1", "bo", 16), ("t2", "bo", 30), ("t3", "", None)]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("task,ann,bo\nt1,15,16\nt2,,30\nt3,,\n", {}),
        ("Counts\n\n,ann,,bo\nt1,15,,16\n,,,\nt2,,,30\nt3,,,\nTotal,15,,46\n", {}),
        (",photo,ann,bo,mean,seen\n0,t1,15,16,15.5,blurred\n1,t2,,30,30,\n2,t3,,,,\n", {"task": "photo"}),
        ("item,age,ann,bo\nt1,4,15,16\nt2,5,,30\nt3,6,,\n", {"wide": True, "label": "[ab][no]*"}),
    ],
)
def test_a_wide_sheet_gives_a_claim_per_cell(text, options, tmp_path):
    assert claims_of(saved(tmp_path / "a.csv", text), **options) == SHEET


def test_wide_sheets_turned_or_without_a_header(tmp_path):
    path = saved(tmp_path / "a.csv", "rater,t1,t2\nann,15,\nbo,16,30\n")
    assert claims_of(path) == SHEET[:3]
    assert (
        claims_of(
            pd.DataFrame({"ann": [15, None, None], "bo": [16, 30, None]}, ["t1", "t2", "t3"]), wide=True
        )
        == SHEET
    )
    headless = [
        ("1", "column 2", "no"),
        ("2", "column 1", "yes"),
        ("2", "column 4", "no"),
        ("3", "column 1", "no"),
    ]
    for title in "", "Survey\nsaved,today\n":
        claims = claims_of(saved(path, title + ",no,,,\nyes,,,no,\nno,,,,yes\n"))
        assert claims == [*headless, ("3", "column 5", "yes")]
    assert "--wide" in refusal(saved(path, "15,16,17\n20,,21\n"))
    assert claims_of(path, wide=True)[-1] == ("2", "column 3", 21)


def test_a_wide_sheet_may_have_properties(tmp_path):
    path = saved(tmp_path / "a.csv", "task,property,ann,bo\nt,low,15,\nt,high,25,26\n")
    assert claims_of(path) == [("t\x1flow", "ann", 15), ("t\x1fhigh", "ann", 25), ("t\x1fhigh", "bo", 26)]


def test_a_long_table_with_odd_names_does_not_pass_for_a_sheet(tmp_path):
    rows = "".join(f"{task},{person},{50 + task % 7}\n" for person in (51, 52) for task in range(1500))
    assert "several rows for the task '0'" in refusal(saved(tmp_path / "a.csv", "task,p,g\n" + rows))


def test_a_line_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 2**19)
    path = saved(tmp_path / "a.gz", gzip.compress((HEADER + "t,w,15\nt,v,").encode() + b"9" * 2**21)[:-8])
    assert "line 3: the row is longer than" in refusal(path, skip_bad_rows=True)


@pytest.mark.parametrize("form", ['{{"task": 1, "worker": 1, "label": 15}}\n{{"x": {}}}\n', '[{{"x": {}}}]'])
def test_deep_json_is_refused(form, tmp_path):
    assert "nested more than 100 deep" in refusal(
        saved(tmp_path / "a", form.format("[" * 10**5 + "]" * 10**5))
    )


def test_a_json_array_is_read_in_pieces_up_to_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 7)
    monkeypatch.setattr(files, "HEAD_BYTES", 7)
    path = saved(
        tmp_path / "a", "[" + ",\n".join(['{"task": "[é\\"", "worker": true, "label": -1.5e3}'] * 9) + "]"
    )
    assert claims_of(path) == [('[é"', "true", -1500)] * 9
    monkeypatch.setattr(json_file, "MAX_JSON_BYTES", 20)
    assert "one JSON object is larger than" in refusal(path)


def test_a_workbook_past_the_limits_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "a.xlsx"
    with xlsxwriter.Workbook(path) as written:
        sheet = written.add_worksheet()
        sheet.write("A1", "task")
        sheet.write("XFD1048576", 1)
    assert "spans more than 20,000,000 cells" in refusal(path)
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 2**20)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**20)
    assert "unpacks to more than 1 MB" in refusal(path)


def test_too_many_claims_on_one_task_are_refused(monkeypatch):
    frame = pl.DataFrame({"worker": range(20_000), "task": "all", "label": 15})
    monkeypatch.setattr(claims, "MAX_TASK_CLAIMS", 20_000)
    assert len(claims_of(frame)) == 20_000
    monkeypatch.setattr(claims, "MAX_TASK_CLAIMS", 19_999)
    assert "the task 'all' has more than 19,999 claims" in refusal(frame)


def test_the_footer_of_a_sheet_is_no_task(tmp_path):
    sheet = "task,ann,bo\nsum,10,11\nb,20,21\nTotal:,30,32\nAverage,15,16\nSD,7,7\n,,\nChecked on Monday,,\n"
    source = source_of(saved(tmp_path / "sheet.csv", sheet))
    assert [task for task, _, _ in claims_of(source)] == ["sum", "sum", "b", "b"]
    assert source.tally.left_out == {"summary row": 4}


def test_a_forms_responses_are_not_taken_for_tasks(tmp_path):
    form = saved(tmp_path / "form.csv", "Timestamp,Name,Q1,Q2\n10:00,Ann,15,300\n10:05,Bo,17,310\n")
    claims = [("Q1", "Ann", 15), ("Q2", "Ann", 300), ("Q1", "Bo", 17), ("Q2", "Bo", 310)]
    assert claims_of(form, wide=True, worker="Name") == claims == claims_of(form)
    saved(form, "Timestamp,Q1,Q2\n10:00,15,300\n10:05,17,310\n")
    assert "--worker-per row" in refusal(form)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress((HEADER + "t,w,15\n" * 200_000).encode())[:-30], "is damaged or cut off"),
        ((HEADER + "t,w,15\n" * 200_000).encode("utf-16") + b"\0\xd8,\0", "is not in the encoding"),
        (
            b"[" + b'{"task": 1, "worker": 1, "label": 15},\n' * 20_000 + b'{"task": "\xe9"}]',
            "line 20001: the text is not UTF-8",
        ),
    ],
    ids=["gzip", "UTF-16", "JSON"],
)
def test_damage_far_into_a_file_is_named(content, message, tmp_path):
    assert message in refusal(saved(tmp_path / "claims", content))


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("chunk", [13, 4000, 2**20])
def test_a_json_array_gives_what_the_json_module_reads(indent, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", chunk)
    monkeypatch.setattr(files, "HEAD_BYTES", chunk)
    pick = random.Random(chunk).choice
    records = [
        {"task": "t" + "".join(pick('[]{},"\\é\n') for _ in range(4)) + ".", "worker": n % 7, "label": n / 4}
        | pick([{}, {}, {"more": [{"a": "}"}, []]}])
        for n in range(300)
    ]
    odd = [7, "a,]", None, [records[0]], 8]
    text = json.dumps([*records[:250], *odd[:4], *records[250:], odd[4]], indent=indent, ensure_ascii=False)
    source = source_of(saved(tmp_path / "a.json", text), skip_bad_rows=True)
    assert claims_of(source) == [(r["task"], str(r["worker"]), r["label"]) for r in records]
    rejected = source.tables()["rejected"]["line"]
    assert len(rejected) == len(odd)
    if indent:
        assert [text.split("\n")[line - 1] for line in rejected] == [" 7,", ' "a,]",', " null,", " [", " 8"]


@pytest.mark.parametrize(
    "broken",
    ['{"task": "t, "worker": 1, "label": 15}', '{"task": 1 "worker": 1}', '{"task": [1}', "}", "oops"],
)
def test_broken_json_in_an_array_is_found_by_its_line(broken, tmp_path):
    good = ['{"task": 1, "worker": 1, "label": 15}'] * 400
    path = saved(tmp_path / "a.json", "[\n" + ",\n".join([*good, broken, *good]) + "\n]")
    assert "line 402: this is not valid JSON" in refusal(path, skip_bad_rows=True)


def test_a_wide_table_in_json_on_one_line(tmp_path):
    rows = [{"task": name, "ann": 11 + n, "bob": 21 + n} for n, name in enumerate("abc")]
    expected = [(row["task"], worker, row[worker]) for row in rows for worker in ("ann", "bob")]
    assert claims_of(saved(tmp_path / "a.json", json.dumps(rows))) == expected


@pytest.mark.parametrize("lines", [False, True])
def test_ids_cut_in_the_middle_of_an_emoji_stay_apart(lines, tmp_path):
    records = [{"task": f"so {half}", "worker": n, "label": 15} for n in range(99) for half in "\ud83d\ud83e"]
    text = "\n".join(map(json.dumps, records)) if lines else json.dumps(records)
    assert {task for task, _, _ in claims_of(saved(tmp_path / "a", text))} == {"so \\ud83d", "so \\ud83e"}


@pytest.mark.parametrize("cell", ['<c r="XFD1048576">', '<c s="1"r="XFD1048576">', "<c x:r='A99999999'>"])
def test_a_far_cell_is_found_however_its_name_is_set_off(cell, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/worksheets/sheet1.xml", cell)
    assert "spans more than 20,000,000 cells" in refusal(path)
