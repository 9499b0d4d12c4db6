"""Time every model and command, through each interface. Run it on a quiet machine.

    python -m benchmarks.speed [PART...] [--claims N]
    python -m benchmarks.speed models --models tbp glad --through python spark --shapes shuffled one-task

`peers` needs the benchmark extra. `runners` and `yarn` need what `make test-cluster` needs.
"""

import argparse
import gzip
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import pandas as pd
import polars as pl

import mr_tbp
from benchmarks import cluster, grid, inputs, passes, peers, stream
from benchmarks.measure import MR_TBP, Cost, best, best_seconds, command_cost, fit_cost, show
from mr_tbp import catalog

PANDAS_MEDIAN = """
import sys, pandas
pandas.read_csv(sys.argv[1]).groupby("task")["label"].median().to_csv(sys.argv[2])
"""


def beside_pandas(what: str, path: Path, repeats: int, at_most: float | None) -> Cost:
    script = sys.executable, "-c", PANDAS_MEDIAN, path, path.parent / "medians.csv"
    pairs = [(command_cost(*script), fit_cost(path, repeats=1)) for _ in range(repeats)]
    theirs, ours = (min(costs) for costs in zip(*pairs, strict=True))
    show(
        f"{what}: {ours.seconds:.2f} s over pandas' {theirs.seconds:.2f} s",
        ours.seconds / theirs.seconds,
        at_most=at_most,
    )
    return ours


def small(folder: Path, options: argparse.Namespace) -> None:
    inputs.numbers(8000).write_csv(path := folder / "claims.csv")
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder)):
        show("8,000 claims, the first run, which compiles, s", fit_cost(path, repeats=1).seconds)
        beside_pandas("8,000 claims", path, 10, 3)
    show("mr-tbp --help, s", best(*MR_TBP, "--help", repeats=5).seconds)
    inputs.numbers(1_000_000).write_csv(path)
    for model in "tbp", "tbp-paper":
        show(f"Syn2, the whole command, {model}, s", fit_cost(path, "--model", model, repeats=3).seconds)


def large(folder: Path, options: argparse.Namespace) -> None:
    for shape in options.shapes or [shape for shape in inputs.SHAPES if shape not in ("small", "50-classes")]:
        inputs.SHAPES[shape](options.claims).write_csv(path := folder / "claims.csv")
        usual = shape in ("sorted", "shuffled", "number-ids")
        cost = beside_pandas(f"{options.claims:,} claims, {shape}", path, 5, 2 if usual else None)
        show("  GB", cost.gigabytes, at_most=1.5)
    frame = pd.DataFrame(inputs.numbers(options.claims).to_dict(as_series=False))
    median = best_seconds(lambda: frame.groupby("task")["label"].median())
    ours = best_seconds(lambda: mr_tbp.TBP().fit_predict(frame))
    show(f"a pandas table in memory: {ours:.2f} s over its median's {median:.2f} s", ours / median)


def huge(folder: Path, options: argparse.Namespace) -> None:
    costs = []
    for claims in options.claims, 10 * options.claims:
        inputs.write_shuffled(path := folder / "claims.csv", claims)
        costs.append(fit_cost(path, repeats=1))
    show(f"{claims:,} shuffled claims, s", costs[1].seconds)
    show("  times a tenth's", costs[1].seconds / costs[0].seconds, at_most=12)
    show("  GB", costs[1].gigabytes, at_most=2)


def growth(what: str, seconds: Callable[[int], float], claims: int) -> None:
    less, more = seconds(claims // 10), seconds(claims)
    show(f"{what}: {more:.2f} s for {claims:,} claims; times a tenth's", more / less, at_most=12)


def model_growth(folder: Path, options: argparse.Namespace) -> None:
    """Through Python, where no start-up time hides the growth."""
    crowds = {size: inputs.by_kind("sorted", size) for size in (options.claims // 10, options.claims)}

    def seconds(name: str, size: int) -> float:
        claims = crowds[size][inputs.kind_for(name)]
        text = inputs.task_text(claims) if name == "faitcrowd" else None
        return best_seconds(
            partial(getattr(mr_tbp, catalog.entry(name).class_name)().fit, claims, None, text), 2
        )

    for name in options.models or inputs.MODELS:
        growth(name, partial(seconds, name), options.claims)


def _as_mturk(claims: pl.DataFrame, path: Path) -> None:
    named = claims.rename({"task": "HITId", "worker": "WorkerId", "label": "Answer.count"})
    named.with_columns(AssignmentId=pl.int_range(pl.len()), AssignmentStatus=pl.lit("Approved")).write_csv(
        path
    )


def _as_wide(claims: pl.DataFrame, path: Path) -> None:
    claims.with_columns(worker=pl.format("w{}", pl.int_range(pl.len()) % 10)).pivot(
        "worker", index="task"
    ).write_csv(path)


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "plain.csv": pl.DataFrame.write_csv,
    "tabs.tsv": partial(pl.DataFrame.write_csv, separator="\t"),
    "zipped.csv.gz": lambda claims, path: path.write_bytes(gzip.compress(claims.write_csv().encode(), 1)),
    "decimal-commas.csv": lambda claims, path: claims.with_columns(pl.col("label") / 8).write_csv(
        path, separator=";", decimal_comma=True
    ),
    "claims.parquet": pl.DataFrame.write_parquet,
    "claims.jsonl": pl.DataFrame.write_ndjson,
    "claims.json": pl.DataFrame.write_json,
    "claims.xlsx": pl.DataFrame.write_excel,
    "mturk.csv": _as_mturk,
    "wide.csv": _as_wide,
}


def readers(folder: Path, options: argparse.Namespace) -> None:
    def seconds(name: str, size: int) -> float:
        WRITERS[name](inputs.numbers(size), folder / name)
        return best_seconds(partial(mr_tbp.Median().fit, folder / name), 2)

    for name in WRITERS:
        growth(name, partial(seconds, name), options.claims // (20 if name.endswith("xlsx") else 5))


def commands(folder: Path, options: argparse.Namespace) -> None:
    def seconds(size: int) -> dict[str, float]:
        here = folder / str(size)
        claims, out = here / "claims.csv", here / "out"
        lines = {
            "simulate": ["--preset", "syn2", "--tasks", size // 10, "-o", here],
            "fit": [claims, "-o", out],
            "predict": [claims, "--from", out, "-o", here / "again"],
            "evaluate": [out, here / "truth.csv"],
            "report": [out],
            "next": [out, "--budget", size // 10],
            "stream": [claims, "-o", here / "stream"],
        }
        return {name: best(*MR_TBP, name, *line, repeats=1).seconds for name, line in lines.items()}

    seconds(80_000)  # Compiles.
    times = {size: seconds(size) for size in (8000, options.claims // 10, options.claims)}
    for name, tiny in times[8000].items():
        growth(f"{name} ({tiny:.2f} s for 8,000)", lambda size, name=name: times[size][name], options.claims)


PARTS: dict[str, Callable[[Path, argparse.Namespace], None]] = {
    "small": small,
    "large": large,
    "huge": huge,
    "numpy": passes.against_numpy,
    "threads": passes.threads_and_bandwidth,
    "rounds": passes.every_round,
    "growth": model_growth,
    "readers": readers,
    "commands": commands,
    "stream": stream.speed,
    "peers": peers.speed,
    "models": grid.every_model,
    "runners": grid.every_interface,
    "mapper": cluster.mapper,
    "yarn": cluster.hadoop,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"Some of: {', '.join(PARTS)}. By default all."
    )
    parser.add_argument("--claims", type=int, default=10_000_000, help="Of the large inputs.")
    parser.add_argument("--models", nargs="+", choices=catalog.MODELS, metavar="MODEL")
    parser.add_argument("--shapes", nargs="+", choices=inputs.SHAPES)
    parser.add_argument("--through", nargs="+", choices=grid.INTERFACES)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    if len(options.parts) == 1:
        logging.disable(logging.WARNING)  # Fits are cut short on purpose.
        with tempfile.TemporaryDirectory(prefix="mr-tbp-speed-") as scratch:
            PARTS[options.parts[0]](Path(scratch), options)
        return
    # Each part has a process of its own, so that none inherits another's memory or loaded kernels.
    flags, failed = [word for word in sys.argv[1:] if word not in options.parts], []
    for part in options.parts or PARTS:
        print(f"\n# {part}", flush=True)
        failed += [part] * bool(subprocess.call([sys.executable, "-m", "benchmarks.speed", part, *flags]))
    sys.exit(f"These parts failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
