"""Time every model and command, through each interface. Run it on a quiet machine.

    python -m benchmarks.speed [PART...] [--claims N]
    python -m benchmarks.speed models --models tbp glad --through python spark --shapes shuffled one-task

`peers` needs the benchmark extra. `runners`, `kinds` and `yarn` need what `make test-cluster` needs.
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
from benchmarks import cluster, files, grid, inputs, kinds, passes, peers, stream
from benchmarks.measure import MR_TBP, Cost, best, best_seconds, command_cost, fit_cost, show
from mr_tbp import catalog

MEDIANS = {
    "pandas": "import pandas as pd; pd.read_csv({0!r}).groupby('task')['label'].median().to_csv({1!r})",
    "Polars": "from polars import *; read_csv({0!r}).group_by('task').agg(median('label')).write_csv({1!r})",
}
# The most that a fit may take over pandas, where there is a target.
_RATIOS = {"shuffled": 1.25, "long-tail": 3}


def beside_medians(
    what: str, path: Path, repeats: int, at_most: float | None, ours: Callable[[], Cost] | None = None
) -> Cost:
    """Whole programs that read, answer and write, taking turns."""
    scripts = [script.format(str(path), str(path.parent / "medians.csv")) for script in MEDIANS.values()]
    runs = [partial(command_cost, sys.executable, "-c", script) for script in scripts]
    runs.append(ours or partial(fit_cost, path, repeats=1))
    pandas, polars, fit = map(min, zip(*([run() for run in runs] for _ in range(repeats)), strict=True))
    times = f"{fit.seconds:.2f} s (Polars {polars.seconds:.2f}) over pandas' {pandas.seconds:.2f}"
    show(f"{what}: {times}", fit.seconds / pandas.seconds, at_most=at_most)
    return fit


def small(folder: Path, options: argparse.Namespace) -> None:
    def first_run() -> Cost:
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)):
            return fit_cost(path, repeats=1)

    inputs.numbers(8000).write_csv(path := folder / "claims.csv")
    beside_medians("8,000 claims, the first run", path, 3, 15, first_run)
    beside_medians("8,000 claims", path, 10, 3)
    show("mr-tbp --help, s", best(*MR_TBP, "--help", repeats=5).seconds)
    inputs.numbers(1_000_000).write_csv(path)
    for model in "tbp", "tbp-paper":
        show(f"Syn2, the whole command, {model}, s", fit_cost(path, "--model", model, repeats=3).seconds)


def large(folder: Path, options: argparse.Namespace) -> None:
    for shape in options.shapes or [shape for shape in inputs.SHAPES if shape not in ("small", "50-classes")]:
        inputs.SHAPES[shape](options.claims).write_csv(path := folder / "claims.csv")
        cost = beside_medians(f"{options.claims:,} claims, {shape}", path, 3, _RATIOS.get(shape))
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


PARTS: dict[str, Callable[[Path, argparse.Namespace], None]] = {
    "small": small,
    "large": large,
    "huge": huge,
    "numpy": passes.against_numpy,
    "threads": passes.threads_and_bandwidth,
    "rounds": passes.every_round,
    "growth": model_growth,
    "readers": readers,
    "files": files.many_files,
    "commands": kinds.every_command,
    "stream": stream.speed,
    "peers": peers.speed,
    "models": grid.every_model,
    "runners": grid.every_interface,
    "kinds": kinds.every_runner,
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
    parser.add_argument("--kinds", nargs="+", choices=kinds.KINDS)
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
