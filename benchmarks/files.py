"""The cost of each file, where the claims come as thousands of tiny ones."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

import mr_tbp
from benchmarks import inputs
from benchmarks.measure import best_seconds, show

FILES, ROWS = 2000, 5
_FORMATS: dict[str, tuple[Callable[[pl.DataFrame, Path], None], Callable[[Path], pd.DataFrame]]] = {
    "csv": (pl.DataFrame.write_csv, pd.read_csv),
    "jsonl": (pl.DataFrame.write_ndjson, partial(pd.read_json, lines=True)),
    "parquet": (pl.DataFrame.write_parquet, pd.read_parquet),
}


def many_files(folder: Path, options: argparse.Namespace) -> None:
    """A whole fit of the median, beside pandas only reading. The target is 2 ms a file, or twice pandas."""
    claims = inputs.numbers(FILES * ROWS)
    for suffix in _FORMATS:
        _beside_pandas(suffix, claims, folder / suffix, suffix)
    _beside_pandas("csv, decimals", claims.with_columns(pl.col("label") / 7), folder / "decimals", "csv")
    _beside_pandas("csv, classes", inputs.with_labels(claims), folder / "classes", "csv", mr_tbp.Majority)
    answers = claims.select(pl.format("t{}", pl.int_range(pl.len()) % 1000).alias("task"), "label")
    per_file = partial(mr_tbp.Median, worker_per="file")
    _beside_pandas("csv, a worker each", answers, folder / "workers", "csv", per_file)


def _beside_pandas(
    what: str, claims: pl.DataFrame, folder: Path, suffix: str, model: Callable = mr_tbp.Median
) -> None:
    write, read = _FORMATS[suffix]
    folder.mkdir()
    for number, part in enumerate(claims.iter_slices(ROWS)):
        write(part, folder / f"part-{number:05}.{suffix}")
    theirs = 1000 * best_seconds(lambda: pd.concat(map(read, folder.iterdir()))) / FILES
    ours = 1000 * best_seconds(lambda: model().fit(folder)) / FILES
    show(f"{FILES:,} files of {what}: ms a file (pandas {theirs:.2f})", ours, at_most=max(2, 2 * theirs))
