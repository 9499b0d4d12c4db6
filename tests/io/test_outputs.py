"""The output folder: its formats, and what happens to the files that are there."""

import json
import resource
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from mr_tbp.api.fitting import Plan, fitting
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import read_truths
from mr_tbp.io.write import outputs
from mr_tbp.io.write.encode import encode
from mr_tbp.io.write.folder import changing
from mr_tbp.results.tables import in_input_order
from tests.reading import claims_of, saved, source_of
from tests.support import mr_tbp_command

READERS = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}
OURS = {"details.parquet", "parameters.npz", "run.json"}


def claims(count=600):
    rows = [(f"t{n * 7 % count}", "low", "w", n + 0.5) for n in range(count)]
    return pl.DataFrame(rows, ["task", "property", "worker", "label"], orient="row")


def fit(source, folder, form="csv", **reading):
    with fitting(source_of(source, **reading), Plan("median", runner_options={"block_size": 20})) as run:
        run.write(folder, form)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("form", READERS)
@pytest.mark.parametrize("streamed", [False, True])
def test_truths_have_the_property_apart_and_follow_the_input(form, streamed, tmp_path, monkeypatch):
    if streamed:
        monkeypatch.setattr(outputs, "SORTED_ROWS", 100)
        monkeypatch.setattr(outputs, "_PART_ROWS", 100)
    fit(claims(), tmp_path, form)
    assert set(contents(tmp_path)) == OURS | {f"truths.{form}", f"workers.{form}"}
    truths = READERS[form](tmp_path / f"truths.{form}")
    assert truths.columns[:3] == ["task", "property", "truth"]
    found = (truths.sort("truth") if streamed else truths).select("task", "property", "truth")
    assert found.rows() == claims().drop("worker").rows()
    details = in_input_order(outputs.scan_results(tmp_path).collect()).select("task", "truth")
    assert details.rows() == [(f"{task}\x1flow", label) for task, _, _, label in claims().rows()]
    assert sorted(read_truths(tmp_path / f"truths.{form}", "numeric").rows()) == sorted(details.rows())


def test_formulas_are_neutralised_in_csv_and_read_back(tmp_path):
    run, plain = ["=1+1", "+f(1)", "-a|b", "@x!A1", "-a\n(b)"], ["-x7", "@name", "+44", "a=b", "'tis"]
    frame = pl.DataFrame({"task": run + plain, "worker": run + plain, "label": run + plain})
    written = pl.read_csv(encode(frame, "csv"), infer_schema=False)
    assert all(column.to_list() == [f"'{text}" for text in run] + plain for column in written)
    assert encode(pl.DataFrame({"=x": [-1.5]}), "csv") == b"'=x\n-1.5\n"
    assert pl.read_ndjson(encode(frame, "jsonl")).equals(frame)
    assert claims_of(saved(tmp_path / "a.csv", encode(frame, "csv"))) == frame.rows()


def test_our_commands_match_neutralised_ids(tmp_path):
    rows = "".join(f"{task},=w{n},{20 + n}\n" for task in ("=A1", "-f(x)") for n in range(3))
    path, out = saved(tmp_path / "a.csv", "task,worker,label\n" + rows), tmp_path / "out"
    fit(path, out)
    mr_tbp_command("fit", path, "-o", tmp_path / "again", "--model", "median", "--gold", out / "truths.csv")
    assert json.loads((tmp_path / "again" / "run.json").read_text())["gold_tasks"] == 2
    assert "2 " in mr_tbp_command("evaluate", out, out / "truths.csv").stdout


def test_stale_files_go_and_the_users_stay(tmp_path):
    path = saved(tmp_path / "claims.csv", "task,worker,label\nt,w,15\nt,v,25\nu,w,oops\n")
    fit(tmp_path, tmp_path, skip_bad_rows=True)
    assert pl.read_csv(tmp_path / "rejected.csv").select("line", "text").rows() == [(4, "u,w,oops")]
    mr_tbp_command("report", tmp_path)
    saved(path, "task,worker,label\nt,w,15\n")
    saved(tmp_path / "notes.md", "mine")
    fit(tmp_path, tmp_path, "parquet")
    assert set(contents(tmp_path)) == OURS | {"claims.csv", "notes.md", "truths.parquet", "workers.parquet"}
    saved(tmp_path / "report.html", "mine")
    fit(path, tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    "name", ["workers.csv", "run.json", "rejected.csv", "details.parquet", "parameters.npz", "checkpoint.npz"]
)
def test_a_users_file_under_one_of_our_names_is_not_replaced(name, tmp_path):
    saved(tmp_path / name, "worker,claims\nw,12\n")
    with pytest.raises(InputError, match=f"{name} is not from mr-tbp"):
        fit(claims().with_columns(worker=pl.Series([None] + ["w"] * 599)), tmp_path, skip_bad_rows=True)
    assert contents(tmp_path) == {name: b"worker,claims\nw,12\n"}


def test_another_programs_run_json_and_arrays_are_not_ours(tmp_path):
    saved(tmp_path / "weights.bin", "precious")
    saved(tmp_path / "run.json", json.dumps({"version": 1, "model": "net", "files": ["weights.bin"]}))
    with pytest.raises(InputError, match=r"run\.json is not from mr-tbp"):
        fit(claims(), tmp_path)
    (tmp_path / "run.json").unlink()
    np.savez(tmp_path / "checkpoint.npz", weights=[1.0])
    before = contents(tmp_path)
    assert (
        "checkpoint.npz is not from"
        in mr_tbp_command(
            "fit", Path(__file__).parents[2] / "data/claims.csv", "-o", tmp_path, status=2
        ).stderr
    )
    assert contents(tmp_path) == before


@pytest.mark.parametrize("form", READERS)
@pytest.mark.parametrize("checksums", [True, False])
def test_an_earlier_run_is_replaced_only_where_it_is_unchanged(form, checksums, tmp_path):
    def earlier_run():
        fit(claims(), tmp_path, form)
        run = json.loads((tmp_path / "run.json").read_text())
        run["files"].append("notes.txt")
        saved(
            tmp_path / "run.json", json.dumps({k: v for k, v in run.items() if checksums or k != "checksums"})
        )

    saved(tmp_path / "notes.txt", "mine")
    earlier_run()
    earlier_run()
    mine = saved(tmp_path / f"workers.{form}", "worker,pay\nw,12\n")
    with pytest.raises(InputError, match="or was changed since"):
        fit(claims(), tmp_path, form)
    other = "jsonl" if form == "csv" else "csv"
    fit(claims(), tmp_path, other)
    assert set(contents(tmp_path)) == OURS | {"notes.txt", mine.name, f"truths.{other}", f"workers.{other}"}


def test_a_run_that_was_killed_while_its_files_moved_is_no_obstacle(tmp_path):
    fit(claims(), tmp_path)
    (tmp_path / ".mr-tbp-drafts" / "old").mkdir(parents=True)
    (tmp_path / "run.json").rename(tmp_path / ".mr-tbp-drafts" / "old" / "run.json")
    fit(claims(5), tmp_path)
    assert len(pl.read_csv(tmp_path / "truths.csv")) == 5


@pytest.mark.parametrize("form", READERS)
@pytest.mark.parametrize("rows", [1, 100])
def test_soft_labels_get_a_file_of_their_own(form, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "SORTED_ROWS", rows)
    monkeypatch.setattr(outputs, "_PART_ROWS", 0)
    soft = [[{"label": "oak", "probability": 0.75}, {"label": "elm", "probability": 0.25}]]
    frames = [
        pl.DataFrame({"task": [task], "row": row, "probabilities": soft}) for row, task in enumerate("abc")
    ]
    outputs.write_results(tmp_path, iter([*frames, pl.DataFrame({"task": ["d"], "row": 3})]), ["task"], form)
    expected = [(task, *pair) for task in "abc" for pair in (("oak", 0.75), ("elm", 0.25))]
    assert READERS[form](tmp_path / f"probabilities.{form}").rows() == expected
    assert pl.read_parquet(tmp_path / "details.parquet").columns == ["task", "row"]


def test_an_input_is_not_replaced(tmp_path):
    path = saved(tmp_path / "claims.csv", "task,worker,label\nt,w,15\n")
    fit(path, tmp_path)
    before = contents(tmp_path)
    command = "fit", path, "-o", tmp_path, "--model", "median", "--gold", tmp_path / "truths.csv"
    assert "truths.csv is an input" in mr_tbp_command(*command, status=2).stderr
    assert contents(tmp_path) == before
    mr_tbp_command(*command, "--format", "jsonl")
    assert contents(tmp_path)["truths.csv"] == before["truths.csv"]


@pytest.mark.parametrize("room", [100, 30_000])
def test_a_write_that_finds_no_room_leaves_the_earlier_output(room, tmp_path):
    out = tmp_path / "out"
    fit(claims(), out)
    before = contents(out)
    claims(1000).write_csv(tmp_path / "more.csv")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    command = "fit", tmp_path / "more.csv", "-o", out, "--model", "median", "--format", "jsonl"
    assert f"could not write to {out}" in mr_tbp_command(*command, status=1, preexec_fn=limit).stderr
    assert contents(out) == before


def test_an_interruption_at_any_rename_leaves_one_whole_run(tmp_path, monkeypatch):
    def tasks():
        record = json.loads((tmp_path / "run.json").read_text())
        assert set(contents(tmp_path)) == set(record["files"])
        [truths] = tmp_path.glob("truths.*")
        assert (
            len(READERS[truths.suffix[1:]](truths))
            == len(outputs.scan_results(tmp_path).collect())
            == record["tasks"]
        )
        return record["tasks"]

    def interrupted(move):
        def moving(path, target):
            if next(moves) == stop:
                raise KeyboardInterrupt
            return move(path, target)

        return moving

    seen = set()
    for stop in range(11):  # noqa: B007
        fit(claims(3), tmp_path)
        moves = iter(range(99))
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "rename", interrupted(Path.rename))
            patch.setattr(Path, "replace", interrupted(Path.replace))
            fit(claims(5), tmp_path, "jsonl")
        seen.add(tasks())
    assert seen == {3, 5}


def test_run_json_holds_no_nan(tmp_path):
    with fitting(source_of(claims(3)), Plan("median")) as run:
        record = run.record() | {"objective": [float("nan"), -float("inf"), 1.5]}
        outputs.write_outputs(tmp_path, run.fit, run.results(), {}, lambda: record)
    assert json.loads((tmp_path / "run.json").read_text())["objective"] == [None, None, 1.5]


def test_a_folder_changes_where_there_are_no_locks(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    with changing(tmp_path, []) as drafts:
        (drafts / "run.json").write_text("{}")
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]
