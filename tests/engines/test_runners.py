"""The inline and local runners, and the driver's guards, which every mrjob runner shares."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_tbp
from mr_tbp.api.checkpoints import load_fit
from mr_tbp.api.fitting import Plan, fitting
from mr_tbp.engines.mapreduce.simulated import Inline
from mr_tbp.engines.mapreduce.sizing import Sizing
from mr_tbp.errors import InputError, RunError
from mr_tbp.io.read.claims import ClaimSource, ReadOptions
from tests.jobs import (
    ODD,
    assert_same_truths,
    await_line,
    await_true,
    claims_file,
    driver,
    embedded,
    run_of,
    script,
)
from tests.support import crowd, mr_tbp_command

ROUNDS = "--max-rounds", 6, "--tol", 0


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    return claims_file(tmp_path_factory.mktemp("claims"))


@pytest.fixture(scope="module")
def reference(claims):
    return embedded(claims, claims.parent / "embedded", *ROUNDS)


def fit(claims, folder, resume=False, settings=None, **options):
    options = {"work_dir": str(folder.parent / "work"), "block_size": 2000, "threads": 2} | options
    plan = Plan(max_rounds=6, tol=0, settings=settings or {}, runner="inline", runner_options=options)
    with fitting(ClaimSource([claims], ReadOptions()), plan, folder, resume) as run:
        run.write(folder)


@pytest.mark.parametrize(
    ("name", "block_size"),
    [
        ("TBP", 30),
        ("TBP", 10**6),
        ("TBPPaper", 500),
        ("Median", 500),
        ("Consensus", 500),
        ("AccuCopy", 500),
        ("FaitCrowd", 500),
    ],
)
def test_inline_equals_embedded_for_any_block_size_and_row_order(name, block_size):
    claims, truths = crowd(tasks=300, workers=12)
    gold = truths.head(20)
    if name in ("Consensus", "AccuCopy", "FaitCrowd"):
        claims = claims.with_columns(label="c" + (pl.col("label") // 15).cast(pl.Int64).cast(pl.String))
        gold = gold.with_columns(truth="c" + (pl.col("truth") // 15).cast(pl.Int64).cast(pl.String))
    blank = claims.head(1).with_columns(task=pl.lit("999999").cast(claims["task"].dtype), label=None)
    claims = pl.concat([claims, claims.head(7), blank], how="vertical_relaxed")
    words = pl.Series(["red apple pear", "fast car road"] * 150)
    facts = {"gold": gold, "task_text": truths.select("task", text=words) if name == "FaitCrowd" else None}
    model = getattr(mr_tbp, name)
    wanted = model(max_rounds=4, tol=0).fit(claims, **facts)
    options = {"block_size": block_size, "threads": 3}
    found = model(max_rounds=4, tol=0, runner="inline", runner_options=options)
    found.fit(claims.sample(fraction=1, shuffle=True, seed=1), **facts)
    pd.testing.assert_frame_equal(found.truths_.sort_index(), wanted.truths_.sort_index(), rtol=1e-7)
    pd.testing.assert_frame_equal(found.workers_, wanted.workers_, rtol=1e-6)
    assert found.run_["jobs"] == found.run_["rounds"] + (4 if name == "Consensus" else 2)  # Two for its gold.


def test_inline_predicts_for_new_workers(tmp_path):
    claims, _ = crowd(tasks=300, workers=12)
    model = mr_tbp.TBP().fit(claims)
    model.save(tmp_path)
    crowd(tasks=200, workers=20, seed=3)[0].write_csv(new := tmp_path / "new.csv")
    for runner in "embedded", "inline":
        mr_tbp_command("predict", new, "--from", tmp_path, "-o", tmp_path / runner, "--runner", runner)
    assert_same_truths(tmp_path / "inline", tmp_path / "embedded")


@pytest.mark.parametrize(("threads", "reducers", "shapes"), [(1, None, (1, 0)), (2, 5, (5, 5))])
def test_a_round_may_have_one_task_or_many(
    threads, reducers, shapes, claims, reference, tmp_path, monkeypatch
):
    seen = []
    meddle(monkeypatch, "round", 1, lambda job: seen.append(job.tasks[:2]))
    fit(claims, tmp_path / "out", threads=threads, reducers=reducers)
    assert seen == [shapes]
    assert_same_truths(tmp_path / "out", reference)


def test_many_summaries_are_merged_by_a_job(claims, reference, tmp_path):
    fit(claims, tmp_path / "out", reducers=24, block_size=200)
    assert [job["job"] for job in run_of(tmp_path / "out")["job_log"]][:3] == ["group", "summary", "round"]
    assert_same_truths(tmp_path / "out", reference)


@pytest.mark.parametrize(
    ("claims", "workers"), [(10**10, 10**6), (10**9, 10**6), (10**7, 10**6), (10**10, 10**3)]
)
def test_a_rounds_shuffle_is_at_most_a_quarter_of_its_input(claims, workers):
    tasks = Sizing(lambda: 50).round(claims, 10 * claims, 300 * workers)
    assert tasks.mappers * 300 * workers * bool(tasks.reducers) <= 10 * claims / 4
    assert tasks.mappers >= 50 or claims < 10**10


def test_a_busy_task_tells_hadoop_that_it_lives(tmp_path):
    (tmp_path / "busy.py").write_text(
        """import time
from mr_tbp.engines.mapreduce import job

class Busy(job.Job):
    def mapper_init(self):
        began = time.process_time()
        while time.process_time() < began + 0.3:
            pass

job.REPORT_SECONDS = 0.02
Busy.run()"""
    )
    launch = Path(mr_tbp.__file__).parent / "engines" / "mapreduce" / "launch.sh"
    command, env = ["sh", launch, "busy.py", "--mapper"], os.environ | {"python": sys.executable}
    done = subprocess.run(command, input=b"", env=env, cwd=tmp_path, capture_output=True, check=True)
    assert done.stderr.startswith(b"reporter:status:")
    assert not done.stdout


def test_local_equals_embedded_in_odd_places_and_removes_only_its_own(claims, tmp_path):
    place = tmp_path / f"{ODD}, [1] $HOME #2"
    (place / "mr-tbp-0123456789ab").mkdir(parents=True)
    copy = Path(shutil.copy(claims, place))
    flags = "--max-rounds", 1, "--tol", 0
    home = {
        "HOME": str(tmp_path),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
    }
    (tmp_path / ".mrjob.conf").write_text("runners: {local: {setup: ['exit 1']}}")
    local = "--runner", "local", "--threads", 2, "--work-dir", place, "--block-size", 999
    mr_tbp_command("fit", copy, "-o", place / "out", *flags, *local, cwd=tmp_path, env=os.environ | home)
    assert_same_truths(place / "out", embedded(claims, tmp_path / "embedded", *flags))
    assert {path.name for path in place.iterdir()} == {"mr-tbp-0123456789ab", copy.name, "out"}
    assert not list(tmp_path.rglob("pwned"))


def test_a_killed_driver_resumes_without_repeating_a_job(claims, reference, tmp_path):
    command = (
        "fit",
        claims,
        "-o",
        tmp_path / "out",
        *ROUNDS,
        "--runner",
        "inline",
        "--work-dir",
        tmp_path / "work",
    )
    with driver(*command, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        await_line(process, "Round 2")
        process.kill()
    finished = len(load_fit(tmp_path / "out" / "checkpoint.npz").notes["objective"])
    assert finished >= 2
    assert list(tmp_path.glob("mr-tbp-scratch-*"))
    mr_tbp_command(*command, "--resume", env=os.environ | {"TMPDIR": str(tmp_path)})
    assert not list(tmp_path.glob("mr-tbp-scratch-*"))
    assert [job["job"] for job in run_of(tmp_path / "out")["job_log"]] == ["round"] * (6 - finished) + [
        "truths"
    ]
    assert_same_truths(tmp_path / "out", reference)
    assert not list((tmp_path / "work").iterdir())


def meddle(monkeypatch, word, nth, before=None, after=None):
    """Have something happen to the files of the nth job of a kind."""
    run, seen = Inline.run, []

    def meddled(self, submission):
        seen.extend([submission] * submission.name.startswith(word))
        due = len(seen) == nth and seen[-1] is submission
        if due and before:
            before(submission)
        figures = run(self, submission)
        if due and after:
            after(submission, seen[0])
        return figures

    monkeypatch.setattr(Inline, "run", meddled)


def parts(folder):
    return sorted(path for path in Path(folder).glob("part-*") if path.stat().st_size)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])


def interrupt(_):
    raise KeyboardInterrupt


FAULTS = {
    "missing blocks": ("group", 1, None, lambda job, _: parts(job.output)[0].unlink()),
    "missing statistics": ("round", 2, None, lambda job, _: parts(job.output)[-1].unlink()),
    "cut statistics": ("round", 2, None, lambda job, _: cut(parts(job.output)[0])),
    "stale statistics": ("round", 2, None, lambda job, old: shutil.copy(parts(old.output)[0], job.output)),
    "blocks lost later": ("round", 2, lambda job: parts(job.inputs[0])[0].unlink(), None),
    "blocks twice": (
        "round",
        2,
        lambda job: shutil.copy(parts(job.inputs[0])[0], f"{job.inputs[0]}/part-9"),
        None,
    ),
    "cut parameters": ("round", 2, lambda job: cut(job.files / "parameters.npz"), None),
    "missing truths": ("truths", 1, None, lambda job, _: parts(job.output)[0].unlink()),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_damaged_file_is_never_used_and_resuming_mends_it(fault, claims, reference, tmp_path, monkeypatch):
    meddle(monkeypatch, *FAULTS[fault])
    with pytest.raises(RunError, match=r"missing|stale|cut off"):
        fit(claims, tmp_path / "out")
    assert not (tmp_path / "out" / "truths.csv").exists()
    fit(claims, tmp_path / "out", resume=True)
    assert_same_truths(tmp_path / "out", reference)


def test_an_earlier_rounds_parameter_file_is_refused(claims, reference, tmp_path, monkeypatch):
    meddle(monkeypatch, "round", 2, lambda job: shutil.copy(reference / "parameters.npz", job.files))
    with pytest.raises(RunError, match="parameter file of another job"):
        fit(claims, tmp_path / "out")


def test_resuming_with_other_claims_or_settings_is_refused(claims, reference, tmp_path, monkeypatch):
    meddle(monkeypatch, "round", 3, interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(claims, tmp_path / "out")
    rows = pl.read_csv(claims)
    rows.with_columns(pl.col("label") + (np.arange(len(rows)) == 5)).write_csv(tmp_path / "other.csv")
    with pytest.raises(InputError, match="differs in its claims"):
        fit(tmp_path / "other.csv", tmp_path / "out", resume=True)
    with pytest.raises(InputError, match="differs in its settings"):
        fit(claims, tmp_path / "out", resume=True, settings={"levels": 2})
    # Neither refusal has cost the earlier run its blocks.
    fit(claims, tmp_path / "out", resume=True)
    assert run_of(tmp_path / "out")["jobs"] == 4 + 1
    assert_same_truths(tmp_path / "out", reference)


def test_a_cut_off_checkpoint_is_refused(claims, reference, tmp_path):
    (tmp_path / "out").mkdir()
    cut(Path(shutil.copy(reference / "parameters.npz", tmp_path / "out" / "checkpoint.npz")))
    with pytest.raises(InputError, match="cut off"):
        fit(claims, tmp_path / "out", resume=True)


def test_two_runs_sharing_a_work_folder_do_not_mix(claims, reference, tmp_path, monkeypatch):
    other = claims_file(tmp_path, seed=1)
    flags = *ROUNDS, "--runner", "inline", "--work-dir", tmp_path / "work"
    meddle(monkeypatch, "round", 2, lambda _: mr_tbp_command("fit", other, "-o", tmp_path / "second", *flags))
    fit(claims, tmp_path / "first")
    assert_same_truths(tmp_path / "first", reference)
    assert_same_truths(tmp_path / "second", embedded(other, tmp_path / "embedded", *ROUNDS))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_running_tasks(number, claims, tmp_path):
    python = script(
        tmp_path / "python", f"echo $$ > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pid; exec sleep 600"
    )
    flags = "--runner", "local", "--threads", 1, "--python", python, "--work-dir", tmp_path / "work"
    with driver("fit", claims, "-o", tmp_path / "out", *flags) as process:
        await_true((tmp_path / "pid").exists)
        process.send_signal(number)
        assert process.wait(60) == 1
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
    assert not list((tmp_path / "work").iterdir())


def test_a_tasks_python_error_reaches_the_user(claims, tmp_path):
    python = script(tmp_path / "python", f"exec {sys.executable} -c 'import no_such_module'")
    done = mr_tbp_command("fit", claims, "-o", tmp_path, "--runner", "local", "--python", python, status=1)
    assert "ModuleNotFoundError: No module named 'no_such_module'" in done.stderr


def test_a_flag_of_another_runner_is_refused(claims, tmp_path):
    done = mr_tbp_command(
        "fit", claims, "-o", tmp_path, "--runner", "inline", "--cluster-id", "j-1", status=2
    )
    assert "--cluster-id does not apply to --runner inline" in done.stderr
