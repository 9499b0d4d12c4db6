"""`mr-tbp stream` as it is run: on files and pipes, stopped, killed and started again."""

import csv
import gzip
import json
import select
import subprocess
import time
from collections import Counter

import polars as pl
import pytest

import mr_tbp
from mr_tbp.api.fitting import Plan
from mr_tbp.api.streaming import StreamRequest, stream
from mr_tbp.io.stream import feed
from tests.label_crowds import accuracy, label_crowd
from tests.streams import interleaved, last_lines, run_with_kills, start_stream, state_of
from tests.support import crowd, mr_tbp_command

HEADER = "task,worker,label\n"
MEDIAN = "--model", "median"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_record(folder):
    return json.loads((folder / "run.json").read_text())


def next_line(child, seconds=60):
    return json.loads(child.stdout.readline()) if select.select([child.stdout], [], [], seconds)[0] else None


def wait_for_rows(folder, count):
    deadline = time.monotonic() + 60
    while not (folder / "run.json").exists() or run_record(folder)["rows_read"] < count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_shuffled_file_gives_one_line_per_task_and_a_state_for_predict(tmp_path):
    claims, _ = crowd(tasks=300, workers=20)
    claims.sample(fraction=1, shuffle=True, seed=0).write_csv("claims.csv")
    printed = mr_tbp_command("stream", "claims.csv", "-o", "state").stdout
    lines = last_lines(printed)
    assert len(lines) == printed.count("\n") == 300
    assert all(
        x["claims"] == 10 and x["low"] < x["truth"] < x["high"] and not x["revised"] for x in lines.values()
    )

    mr_tbp_command("predict", "claims.csv", "--from", "state", "-o", "out")
    predicted = dict(pl.read_csv("out/truths.csv").select("task", "truth").rows())
    assert predicted == pytest.approx({task: line["truth"] for task, line in lines.items()})
    assert predicted == pytest.approx(mr_tbp.TBP().fit_predict(claims).to_dict(), abs=0.1)
    assert pl.read_csv("state/workers.csv")["claims"].sum() == 3000
    assert mr_tbp_command("stream", "claims.csv", "-o", "state").stdout == ""


def test_more_open_claims_than_the_limit_revise_their_tasks(tmp_path):
    claims, _ = crowd(tasks=300, workers=20)
    claims.sample(fraction=1, shuffle=True, seed=0).write_csv("claims.csv")
    done = mr_tbp_command("stream", "claims.csv", "-o", "state", "--max-open", 500, *MEDIAN)
    medians = dict(claims.group_by("task").agg(pl.col("label").median()).rows())
    assert {task: line["truth"] for task, line in last_lines(done.stdout).items()} == medians
    firsts = Counter(
        line["task"] for line in map(json.loads, done.stdout.splitlines()) if not line["revised"]
    )
    assert firsts == dict.fromkeys(medians, 1)
    assert "--max-open" in done.stderr
    assert run_record(tmp_path / "state")["late_claims"] > 1000


def test_a_pipe_prints_at_the_closing_claim_and_a_late_claim_revises():
    with start_stream("-", "-o", "state", "--claims-per-task", 3, *MEDIAN) as child:
        rows = [("007", "a", 10), ("7", "a", 50), ("007", "b", 30), ("007", "c", 20), ("007", "d", 40)]
        lines = [json.dumps({"task": t, "worker": w, "label": x}).encode() + b"\n" for t, w, x in rows]
        child.stdin.write(b"".join(lines[:4]))
        assert next_line(child).items() >= {"task": "007", "truth": 20, "claims": 3, "revised": False}.items()
        child.stdin.write(lines[4])
        assert next_line(child).items() >= {"task": "007", "truth": 25, "claims": 4, "revised": True}.items()
        assert next_line(child, 0.3) is None
        assert last_lines(child.communicate()[0])["7"]["truth"] == 50
    assert child.returncode == 0


def test_a_followed_file_closes_quiet_tasks_and_waits_for_whole_lines(tmp_path):
    path = tmp_path / "claims.csv"
    path.write_text(HEADER + "a,x,20\na,y,40\nb,x,1")
    with start_stream(path, "-o", "state", "--follow", "--quiet-time", 0.2, *MEDIAN) as child:
        assert next_line(child)["truth"] == 30
        with path.open("a") as file:
            file.write("23\n")
        assert next_line(child)["truth"] == 123
        path.write_text(HEADER + "c,x,50\n" * 20)
        assert child.wait(60) == 2
        assert b"rewritten" in child.stderr.read()
    mr_tbp_command("stream", path, "-o", "state", status=2)
    assert list(last_lines(mr_tbp_command("stream", path, "-o", "state", "--new-input").stdout)) == ["c"]


def test_sigterm_keeps_open_tasks_and_a_second_stream_is_refused(tmp_path):
    with start_stream("-", "-o", "state", "--checkpoint-seconds", 0, *MEDIAN) as child:
        child.stdin.write(f"{HEADER}a,x,20\na,y,40\na,z,6".encode())
        wait_for_rows(tmp_path / "state", 2)
        assert "another stream" in mr_tbp_command("stream", "-", "-o", "state", input="", status=2).stderr
        child.terminate()
        assert (child.wait(60), child.stdout.read()) == (0, b"")
    assert pl.read_csv("state/rejected.csv").select("line", "text").rows() == [(4, "a,z,6")]
    printed = mr_tbp_command("stream", "-", "-o", "state", input=f"{HEADER}a,z,60\n").stdout
    assert json.loads(printed).items() >= {"truth": 40, "claims": 3, "revised": False}.items()


@pytest.mark.parametrize("reader", ["gone", "stuck"])
def test_truths_that_could_not_be_printed_come_with_the_next_run(reader):
    crowd(tasks=3000, workers=20)[0].write_csv("claims.csv")
    with start_stream("claims.csv", "-o", "state", *MEDIAN) as child:
        if reader == "gone":
            child.stdout.close()
        else:
            select.select([child.stdout], [], [], 60)
            child.terminate()
        assert child.wait(60) == 0
        assert b"Saved" in child.stderr.read()
        printed = "" if reader == "gone" else child.stdout.read().decode()
    printed += mr_tbp_command("stream", "claims.csv", "-o", "state").stdout
    assert len(last_lines(printed)) == printed.count("\n") == 3000


def test_malformed_lines_are_set_aside_with_their_numbers(tmp_path):
    bad = {
        3: b"t1,w2,abc",
        5: b"t1,w3,1,2",
        40: b'"t1,w4,3',
        41: b"t\xff,w5,3",
        90: b",w6,3",
        91: b"t1,w7,inf",
    }
    lines = [HEADER.strip().encode(), *(b"t%d,w%d,%d" % (n // 5, n % 5, 30 + n) for n in range(100))]
    for number, line in bad.items():
        lines.insert(number - 1, line)
    (tmp_path / "claims.csv").write_bytes(b"\r\n".join([*lines, b"empty,w1,NA"]))
    printed = last_lines(mr_tbp_command("stream", "claims.csv", "-o", "state").stdout)
    assert sum(line["claims"] for line in printed.values()) == 100
    assert printed["empty"]["truth"] is None
    rejected = list(csv.DictReader((tmp_path / "state/rejected.csv").read_text().splitlines()))
    assert [int(row["line"]) for row in rejected] == list(bad)
    assert "'abc' is not a number" in rejected[0]["reason"]
    assert run_record(tmp_path / "state")["rows_left_out"] == {"blank label": 1, "bad row": 6}


def test_quoted_line_breaks_and_overlong_lines_cross_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "CHUNK_BYTES", 100)
    monkeypatch.setattr(feed, "MAX_LINE_BYTES", 300)
    rows = [f't{n},w,{n},"one\ntwo\nthree"\n' for n in range(100)]
    rows.insert(50, "x" * 1000 + "\n")
    (tmp_path / "claims.csv").write_text("task,worker,label,note\n" + "".join(rows))
    with (tmp_path / "printed").open("wb") as file:
        for _ in range(2):
            stream(
                StreamRequest("claims.csv", tmp_path / "state", Plan("median")), file.fileno(), lambda: False
            )
    truths = [json.loads(line)["truth"] for line in (tmp_path / "printed").read_text().splitlines()]
    assert truths == list(range(100))
    assert pl.read_csv("state/rejected.csv")["line"].to_list() == [152]


def test_kill_9_loses_nothing_and_ends_in_the_same_state(tmp_path):
    claims, _ = crowd(tasks=60_000, workers=300)
    claims = (
        interleaved(claims, 500).cast(pl.String).with_columns(note=pl.lit("padding, for more chunks" * 2))
    )
    claims[[9, 250_000, 500_000], "label"] = "oops"
    claims.write_csv("claims.csv")
    arguments = "claims.csv", "--claims-per-task", 8, "--max-open", 20_000, "--checkpoint-seconds", 0
    began = time.monotonic()
    unbroken = last_lines(mr_tbp_command("stream", *arguments, "-o", "whole").stdout)
    printed, hits = run_with_kills(arguments, tmp_path / "broken", 5, (time.monotonic() - began) / 7)
    assert hits
    assert state_of(tmp_path / "broken") == state_of(tmp_path / "whole")
    assert last_lines(printed) == unbroken
    assert (tmp_path / "broken/rejected.csv").read_text() == (tmp_path / "whole/rejected.csv").read_text()


def test_files_are_known_by_their_content(tmp_path):
    def tasks_printed(name):
        return list(last_lines(mr_tbp_command("stream", name, "-o", "state", *MEDIAN).stdout))

    (tmp_path / "monday.csv").write_text(HEADER + "a,x,20\n")
    (tmp_path / "tuesday.csv").write_text("worker\ttask\tlabel\nx\tb\t30\n")
    assert (tasks_printed("monday.csv"), tasks_printed("tuesday.csv")) == (["a"], ["b"])
    (tmp_path / "moved.csv").write_text(HEADER + "a,x,20\nc,x,40\n")
    assert tasks_printed("moved.csv") == ["c"]
    (tmp_path / "moved.csv").write_text(HEADER + "a,x,20\n")
    assert "cut short" in mr_tbp_command("stream", "moved.csv", "-o", "state", status=2).stderr
    other = mr_tbp_command("stream", "tuesday.csv", "-o", "state", "--model", "mean", status=2)
    assert "has model median" in other.stderr
    other = mr_tbp_command("stream", "tuesday.csv", "-o", "state", "--task", "worker", status=2)
    assert "other columns" in other.stderr


def test_it_starts_from_a_fit_or_a_stream_and_never_replaces_a_fit(tmp_path):
    claims, _ = crowd(tasks=600, workers=20)
    for name, part in {"first": claims[:5000], "second": claims[5000:5990], "third": claims[5990:]}.items():
        part.write_csv(f"{name}.csv")
    mr_tbp_command("fit", "first.csv", "-o", "fit")
    files = {path: path.read_bytes() for path in (tmp_path / "fit").iterdir()}
    assert "batch fit" in mr_tbp_command("stream", "second.csv", "-o", "fit", status=2).stderr
    mr_tbp_command("stream", "second.csv", "-o", "state", "--from", "fit")
    assert {path: path.read_bytes() for path in (tmp_path / "fit").iterdir()} == files
    line = json.loads(mr_tbp_command("stream", "third.csv", "-o", "next", "--from", "state").stdout)
    assert mr_tbp.load("next").workers_["claims"].sum() == 6000
    assert line["truth"] == pytest.approx(mr_tbp.TBP().fit_predict(claims)["t600"], abs=line["sd"] / 2)


def test_text_labels_get_the_categorical_default(tmp_path):
    claims, truths, _ = label_crowd()
    piped = "Connected to the queue\n" + claims.write_ndjson()
    done = mr_tbp_command("stream", "-", "-o", "state", "--claims-per-task", 5, input=piped)
    assert pl.read_csv("state/rejected.csv")["line"].to_list() == [1]
    lines = last_lines(done.stdout)
    right = sum(lines[task]["truth"] == truth for task, truth in truths.rows())
    assert right / len(truths) > accuracy(mr_tbp.Majority().fit_predict(claims), truths) + 0.03
    assert run_record(tmp_path / "state")["model"] == "consensus"


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"", (), "is empty"),
        (HEADER.encode(), (), "no claim"),
        (b"a,b\n1,2\n", (), "task"),
        (gzip.compress(HEADER.encode(), mtime=0), (), "zcat"),
        (HEADER.encode() + b"a,x,1\na,y,2\n", (), "--type"),
        (HEADER.encode() + b"a,x,cat\n", ("--model", "glad"), "needs all the claims at once"),
    ],
)
def test_unusable_input_is_refused_and_leaves_nothing(tmp_path, content, arguments, message):
    (tmp_path / "claims.csv").write_bytes(content)
    done = mr_tbp_command(
        "stream", "claims.csv", "-o", "state", *arguments, status=2, stdin=subprocess.DEVNULL
    )
    assert message in done.stderr
    assert not any(tmp_path.glob("state/*"))


def test_a_bad_first_line_on_a_pipe_does_not_make_numbers_into_classes(tmp_path):
    with start_stream("-", "-o", "state") as child:
        child.stdin.write(f"{HEADER}a,w,oops\n".encode())
        while not (tmp_path / "state").exists() and child.poll() is None:
            time.sleep(0.02)
        time.sleep(0.7)
        printed = child.communicate(b"a,u,10.5\na,v,11.5\n")[0]
    assert json.loads(printed)["truth"] == pytest.approx(11)
    assert run_record(tmp_path / "state")["rows_left_out"] == {"bad row": 1}


@pytest.mark.parametrize("end", ["\r", "\r\n", "\r\r\n"])
def test_any_line_ends_give_the_same_truths_from_a_file_or_a_pipe(end, tmp_path):
    text = end.join(["task,worker,label", "t,a,15", "t,b,17", "u,a,30"])
    (tmp_path / "a.csv").write_bytes(text.encode())
    for source in tmp_path / "a.csv", "-":
        done = mr_tbp_command(
            "stream", source, "-o", tmp_path / str(source == "-"), "--model", "mean", input=text
        )
        assert {task: line["truth"] for task, line in last_lines(done.stdout).items()} == {"t": 16, "u": 30}
    with (tmp_path / "a.csv").open("ab") as file:
        file.write(f"{end}u,b,32{end}".encode())
    done = mr_tbp_command("stream", tmp_path / "a.csv", "-o", tmp_path / "False")
    assert last_lines(done.stdout)["u"]["truth"] == 31


@pytest.mark.parametrize(("half", "rows"), [("u,b,1", 0), ("u", 0), ("u,b,1", 50)])
def test_a_half_written_last_line_is_never_kept_as_a_claim(half, rows, tmp_path):
    def run(more):
        with (tmp_path / "a.csv").open("a") as file:
            file.write(more)
        done = mr_tbp_command("stream", tmp_path / "a.csv", "-o", tmp_path / "state", "--model", "mean")
        return {task: line["truth"] for task, line in last_lines(done.stdout).items() if task in "uv"}

    run("task,worker,label\n" + "".join(f"t{n},a,20\n" for n in range(rows)) + "u,a,130\n" + half)
    assert run("u,b,150\n".removeprefix(half) + "v,a,2") == {"u": 140}
    assert run("5") == {}
    assert run("0\n") == {"v": 250}
    record = json.loads((tmp_path / "state" / "run.json").read_text())
    assert (record["claims"], record["rows_left_out"]) == (rows + 3, {})
    assert not (tmp_path / "state" / "rejected.csv").exists()
