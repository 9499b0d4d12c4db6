"""CSV, TSV and JSON as people save them."""

import csv
import gzip
import io
import json
import os
import random
import threading

import pytest

from mr_tbp.io.read.chunks import parse_chunk
from mr_tbp.io.read.formats import files, splitting
from mr_tbp.io.read.layouts.detect import detect_layout
from mr_tbp.io.read.layouts.layout import Layout, NoHeader
from mr_tbp.io.read.options import ReadOptions
from tests.reading import claims_of, refusal, saved, source_of

CLEAN = "task,worker,label\n007,Zoë,1200.5\n7,Bo,45\nNA,Bo,-3\n"
CLAIMS = [("007", "Zoë", 1200.5), ("7", "Bo", 45.0), ("NA", "Bo", -3.0)]
RECORDS = [dict(zip(("task", "worker", "label"), claim, strict=True)) for claim in CLAIMS]

WAYS = {
    "clean": CLEAN,
    "no last line break": CLEAN.strip(),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": "label,task,worker\r\r\n1200.5,007,Zoë\r\r\n45,7,Bo\r\r\n-3,NA,Bo\r\r\n",
    "tabs": CLEAN.replace(",", "\t"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "decimal commas": "sep=;\ntask;worker;label\n007;Zoë;1.200,5\n7;Bo;45,0\nNA;Bo;-3\n",
    "title": "Counts, spring\n\nsite:,north\n" + CLEAN,
    "empty rows": CLEAN.replace("\n7", "\n\n,,\n  \n7") + "\n\n",
    "spaces": ' task , worker , label\n 007, "Zoë" , 1200.5 \n7\u00a0,Bo ,45\nNA,\tBo, -3\n',
    "dressed numbers": 'task,worker,label\n007,Zoë,"$1,200.50"\n7,Bo,45%\nNA,Bo,−3\n',
    "other names": "id,Item,ANNOTATOR,Answer,ip\n1,007,Zoë,1200.5,a\n2,7,Bo,45,b\n3,NA,Bo,-3\n",
    "trailing commas": "task,worker,label\n007,Zoë,1200.5,\n7,Bo,45,\nNA,Bo,-3,\n",
    "joined files": CLEAN.replace("\n7", "\n\ufefftask,worker,label\n7"),
    "JSON Lines": "".join(json.dumps(record) + "\n\n" for record in RECORDS),
    "JSON": json.dumps(RECORDS, indent=1),
    "JSON on one line": json.dumps(RECORDS),
}


@pytest.fixture(params=["Python", "Polars"], autouse=True)
def parser(request, monkeypatch):
    """Small chunks go to Python's parser, so each test is run again with them sent to Polars."""
    if request.param == "Polars":
        monkeypatch.setattr(splitting, "_FEW_BYTES", 0)


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_saving_gives_the_same_claims(way, tmp_path):
    source = source_of(saved(tmp_path / "claims", WAYS[way]))
    assert claims_of(source) == CLAIMS
    assert (source.tally.rows_read, source.tally.left_out) == (3, {})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("t,w,many", "the label 'many' is not a number"),
        ("t,w,-inf", "the label '-inf' is infinite"),
        ("t,w,1e101", "the label '1e101' is beyond the limit of 1e+100"),
        ('t,w,"3,5"', "the label '3,5' has the decimal mark ','"),
        ("t,w,1,200", "the row has 4 fields, and the header has 3"),
        ("t;w;5", "the row has 1 field"),
        (",w,5", "the task is blank"),
        ("Total,,5", "the worker is blank"),
        ('t,"w,5', "a quote is not closed"),
        ("t\x1fu,w,5", "the task holds the control character"),
        ("t,Zo\udceb,5", "the text is not UTF-8; name its encoding, as in --encoding cp1252"),
    ],
)
def test_a_bad_row_is_named_or_skipped(row, message, tmp_path):
    text = f'Title\ntask,worker,label\n"two\nlines",w,1.5\na,w,2.5\n{row}\nz,w,1e25\n'
    path = saved(tmp_path / "claims.csv", text.encode(errors="surrogateescape"))
    assert f"{path}, line 6: {message}" in refusal(path)

    source = source_of(path, skip_bad_rows=True)
    kept = [claim for claim in claims_of(source) if claim[2] is not None]
    assert kept == [("two\nlines", "w", 1.5), ("a", "w", 2.5), ("z", "w", 1e25)]
    assert (source.tally.rows_read, source.tally.left_out) == (4, {"bad row": 1})
    [(file, line, reason, _)] = source.tables()["rejected"].rows()
    assert (file, line) == (str(path), 6) and message in reason


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\ufeff\r\n", "is empty"),
        ("task,worker,label\n", "holds no claims"),
        ("task,worker\nt,w\n", "has no label column; its columns are task, worker"),
        ("task,person,guess\nt,a,1\nt,b,2\n", "has no worker column"),
        ("t1,w1,15\nt1,w2,16\nt2,w1,20\n", "If the file has no header"),
        ("1,1,15\n1,2,16\n2,1,20\n", "If the file has no header"),
        ("task,worker,answer,value\nt,w,1,2\n", "could be answer or value; name it with --label"),
        ("task,worker,label,label\nt,w,1,2\n", "2 columns called 'label'"),
        ("task,question,worker,label\nt,age,w,30\nt,height,w,180\n", "--property question"),
        (
            "task,worker,label\n9.78007E+12,w,15\n",
            "'9.78007E+12' is a long id that a spreadsheet has rounded",
        ),
        ("task,truth,low,high,claims\nt,15,14,16,3\nu,25,24,26,3\n", "has no worker column"),
        ("task;worker;label\nt;w;1,200\nu;w;950\n", "line 2: the label '1,200' may have a decimal mark"),
        ("task;worker;label\nt;w;950\nu;w;1.200\n", "line 3: the label '1.200' may have a decimal mark"),
        ("task,worker,label\nt,w,45%\nu,w,0.4\n", "line 3: the label '0.4' stands among percentages"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "is damaged or cut off"),
        (b"\x89PNG\0\0\x01\x02\n", "is not a text file"),
        ('{"task": 1, "worker": 1, "label": 25}\n{"task": 2,\n', "line 2: this is not valid JSON"),
        ('{"task": 1, "worker": 1, "label": {"a": 25}}\n', "line 1: the label holds an object"),
        ('[\n{"task": 1, "worker": 1, "label": 25},\n', "the JSON is cut off"),
        ('// claims\n[\n{"task": 1, "worker": 1, "label": 25}]\n', "has JSON from line 2"),
    ],
)
def test_an_unusable_file_is_named_with_the_cause(content, message, tmp_path):
    path = saved(tmp_path / "claims.csv", content)
    assert str(path) in refusal(path) and message in refusal(path)


def test_options_settle_what_is_ambiguous(tmp_path):
    path = saved(tmp_path / "a.csv", "photo;who;count\nt;Zoë;1,200\nu;Bo;-99\n".encode("cp1252"))
    options = {"task": "photo", "worker": "Who", "label": "count", "encoding": "cp1252", "missing": ["-99"]}
    assert claims_of(path, decimal=",", **options) == [("t", "Zoë", 1.2), ("u", "Bo", None)]
    assert claims_of(path, decimal=".", **options) == [("t", "Zoë", 1200), ("u", "Bo", None)]


def test_blank_labels_are_counted_and_their_tasks_stay(tmp_path):
    blanks = ["", "NA", "n/a", "null", "NaN", " ", '""', "None"]
    rows = "".join(f"t{n},w,{blank}\n" for n, blank in enumerate(blanks))
    source = source_of(saved(tmp_path / "a.csv", f"task,worker,label\n{rows}waiting,,\nz,w,25\n"))
    assert [label for _, _, label in claims_of(source)] == [None] * 9 + [25]
    assert source.tally.left_out == {"blank label": 9}


def test_unused_columns_stay_out_of_the_rejected_rows(tmp_path):
    text = "task,worker,label,mail\nt,w,25,a@x.org\nt,v,oops,b@x.org\nt,u,1,200,c@x.org\nu,w,3,\udce9\n"
    source = source_of(saved(tmp_path / "a.csv", text.encode(errors="surrogateescape")), skip_bad_rows=True)
    claims_of(source)
    assert source.tables()["rejected"].select("line", "text").rows() == [(3, "t,v,oops"), (4, "")]


@pytest.mark.parametrize("size", [1, 7, 64, 1000])
def test_quoted_line_breaks_are_read_across_chunks(size, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", size)
    monkeypatch.setattr(splitting, "_PIECE_BYTES", size // 8)
    monkeypatch.setattr(files, "HEAD_BYTES", 20)
    draw = random.Random(size)
    rows = [
        [f"x{''.join(draw.choices(['a', chr(10), chr(34), ','], k=6))}y" for _ in "abc"] for _ in range(60)
    ]
    buffer = io.StringIO()
    csv.writer(buffer).writerows([["task", "worker", "label"], *rows])
    text = buffer.getvalue() + 'pipe 5",w,a\n,w,a\n'
    source = source_of(saved(tmp_path / "a.csv", text), skip_bad_rows=True)
    assert claims_of(source) == [*map(tuple, rows), ('pipe 5"', "w", "a")]
    assert source.tables()["rejected"]["line"].to_list() == [text.count("\n")]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_both_parsers_agree_on_any_lines(form, monkeypatch):
    draw = random.Random(1)
    texts = [
        "a",
        "b",
        "7",
        "1.50",
        "",
        " ",
        '"',
        '"q"',
        '"a,b"',
        '"a\nb"',
        '""',
        'c"',
        "x^",
        "\r",
        "é",
        "'=1",
    ]
    values = [
        '"a"',
        "7",
        "7.0",
        "1.50",
        "1e25",
        "true",
        "null",
        '""',
        "[1, 2]",
        '{"a": 1}',
        str(2**70),
        "-0.0",
    ]
    head = b"task,worker,label\n" if form == "csv" else b'{"task": 1, "worker": 1, "label": 1}\n'
    layout = detect_layout(head, ReadOptions())

    def line():
        if form == "csv":
            return ",".join(draw.choices(texts, [8] * 4 + [1] * 12, k=draw.choice([3] * 12 + [0, 1, 2, 4])))
        pairs = (f'"{key}": {draw.choice(values)}' for key in layout.names if draw.random() < 0.97)
        return "{" + ", ".join(pairs) + "}" if draw.random() < 0.95 else draw.choice(["", "5", "[]", "{"])

    for _ in range(400):
        data = "".join(line() + "\n" for _ in range(draw.randint(1, 4))).encode()
        outcomes = []
        for few in 0, 10**6:
            monkeypatch.setattr(splitting, "_FEW_BYTES", few)
            parsed = parse_chunk(data, layout, "categorical")
            outcomes.append(
                (parsed.batch.rows(), list(parsed.line), parsed.rejected, parsed.rows, parsed.lines)
            )
        assert outcomes[0] == outcomes[1], data


@pytest.mark.parametrize("size", [5, 40, 10**6])
def test_an_unclosed_quote_costs_one_line_wherever_the_cuts_are(size, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", size)
    monkeypatch.setattr(files, "HEAD_BYTES", 20)
    monkeypatch.setattr(splitting, "_PIECE_BYTES", 10)
    good = "t,w,15\n" * 20
    path = saved(tmp_path / "a.csv", f'task,worker,label\n{good}t,"w,15\n{good}t,"w",15\nt,w,"15\n{good}')
    source = source_of(path, skip_bad_rows=True)
    assert claims_of(source) == [("t", "w", 15)] * 61
    assert source.tables()["rejected"]["line"].to_list() == [22, 44]


def test_a_first_id_that_looks_compressed_is_read(tmp_path):
    assert claims_of(saved(tmp_path / "a.csv", 'task,worker,label\nx^,"q",15\n')) == [("x^", "q", 15)]


def test_a_chunk_is_parsed_alone_under_a_stored_layout():
    head = b"\xef\xbb\xbfSurvey\r\nitem;rater;value\r\nt;w;2,5\r\n"
    layout = Layout.from_json(detect_layout(head, ReadOptions()).to_json())
    assert layout == detect_layout(head, ReadOptions())
    assert head[layout.header_bytes :] == b"t;w;2,5\r\n"
    first = parse_chunk(b"Survey\nitem;rater;value\nt;w;2,5\n", layout, "numeric")
    assert (first.batch.rows(), list(first.line), first.rejected) == ([("t", "w", 2.5)], [3], [])
    later = parse_chunk(b'u;w;1,200\nu;v;\n"open\n', layout, "numeric", final=False)
    assert later.batch.rows() == [("u", "w", 1.2), ("u", "v", None)]
    assert (later.blank, later.lines, later.tail) == (1, 2, b'"open\n')
    with pytest.raises(NoHeader):
        detect_layout(b"Survey\n", ReadOptions())


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=saved, args=(tmp_path / "pipe", CLEAN))
    writer.start()
    source = source_of(tmp_path / "pipe")
    assert claims_of(source) == CLAIMS
    writer.join()
