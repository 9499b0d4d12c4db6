"""Helpers for the tests of the mrjob runners."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import polars as pl
from polars.testing import assert_frame_equal

from tests.support import crowd, mr_tbp_command

ODD = 'it\'s a "$(touch pwned)" place'
CLUSTER = sys.executable, "-m", "mr_tbp", "hadoop"
CLUSTER_ROUNDS = "--max-rounds", 2, "--tol", 0


def claims_file(folder, tasks=1500, seed=0):
    """Some of whose ids a shell would run."""
    claims, _ = crowd(tasks=tasks, workers=30, seed=seed)
    odd = (
        pl.col(name).cast(pl.String).str.replace("7$", f"7 {ODD}é".replace("$", "$$"))
        for name in ("task", "worker")
    )
    claims.with_columns(odd).write_csv(path := folder / f"claims-{seed}.csv")
    return path


def lake(folder, kind="numeric", days=3, tasks=600):
    """Parquet in partitions by property and day, as pandas and Spark write it. Gives it, gold and truths."""
    claims, truths = [], []
    for seed, name in enumerate(["height", "leaf area"]):
        some, known = crowd(tasks=tasks, workers=30, seed=seed)
        for frames, frame, column in (claims, some, "label"), (truths, known, "truth"):
            value = pl.col(column) + 100 * seed
            value = value if kind == "numeric" else "c" + (value // 15).cast(pl.Int64).cast(pl.String)
            frames.append(frame.select("^(task|worker)$", value.alias(column), property=pl.lit(name)))
    claims = pl.concat(claims).with_columns(day=pl.int_range(pl.len()) % days)
    claims.to_pandas().to_parquet(folder / "lake", partition_cols=["property", "day"])
    (folder / "lake" / "_SUCCESS").touch()
    (truths := pl.concat(truths)).write_csv(folder / "truth.csv")
    truths.gather_every(20).write_csv(folder / "gold.csv")
    return folder / "lake", folder / "gold.csv", folder / "truth.csv"


def table(path):
    """A CSV file, or a folder of parts."""
    parts = sorted(path.glob("part-*")) if path.is_dir() else [path]
    return pl.concat(pl.read_csv(part, glob=False, infer_schema_length=None) for part in parts)


def assert_same_table(folder, reference, name="truths.csv", ordered=True):
    found, wanted = table(folder / name), table(reference / name)
    if not ordered:
        found, wanted = (frame.sort(pl.col("^(task|property|label)$")) for frame in (found, wanted))
    assert_frame_equal(found, wanted, rel_tol=1e-6, abs_tol=1e-6)


def embedded(claims, folder, *flags):
    mr_tbp_command("fit", claims, "-o", folder, *flags)
    return folder


def run_of(folder):
    return json.loads((folder / "run.json").read_text())


def assert_same_truths(folder, reference):
    """In the same order, and to 1e-6 of the truths' spread."""
    found, wanted = (
        pl.read_csv(path / "truths.csv", infer_schema=False, glob=False) for path in (folder, reference)
    )
    assert found.columns == wanted.columns
    assert found.select("task", "claims").equals(wanted.select("task", "claims"))
    spread = wanted["truth"].cast(pl.Float64).std()
    for name in "truth", "sd":
        ours, theirs = found[name].cast(pl.Float64), wanted[name].cast(pl.Float64)
        assert ours.is_null().equals(theirs.is_null())
        assert ((ours - theirs).abs().max() or 0) < 1e-6 * spread


@contextmanager
def driver(*arguments, **options):
    """The command, running."""
    command = [sys.executable, "-m", "mr_tbp", *map(str, arguments)]
    # A shell has its background jobs ignore Ctrl-C, and they would pass that on.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup this is ignored too.
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def await_line(process, start):
    lines = []
    for line in process.stderr:
        if line.startswith(start):
            return
        lines.append(line)
    raise AssertionError(f"the driver ended without saying {start!r}: {''.join(lines)}")


def await_true(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path
