"""A run's output files, written and read back."""

import json
import math
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mr_tbp.core.fit import FILE_NAME, Fit
from mr_tbp.core.results import in_input_order, truth_columns, worker_results
from mr_tbp.errors import InputError
from mr_tbp.io.encode import for_output, write_table
from mr_tbp.io.folder import DETAILS, RUN, Paths, changing, check_names

SORTED_ROWS = 2_000_000  # Up to here the truths are held and put in the input's order.
_PART_ROWS = 500_000
_CHEAP: dict[str, Any] = {"compression": "lz4", "statistics": False}


def check_folder(folder: Path, form: str = "csv", inputs: Paths = ()) -> None:
    """Raise now, before the work, what `write_outputs` would raise after it."""
    check_names(folder, [f"truths.{form}", f"workers.{form}", DETAILS, FILE_NAME, RUN], list(inputs))


def write_outputs(
    folder: Path,
    fit: Fit,
    results: Iterable[pl.DataFrame],
    tables: dict[str, pl.DataFrame],
    run: Callable[[], dict[str, Any]],
    form: str = "csv",
    inputs: Paths = (),
) -> None:
    """`run` gives `run.json`, and is called once the results are spent."""
    inputs = list(inputs)
    check_folder(folder, form, inputs)
    with changing(folder, inputs) as drafts:
        _write_results(drafts, iter(results), truth_columns(fit.kind), form)
        for name, table in {"workers": worker_results(fit), **tables}.items():
            suffix = "csv" if name == "rejected" else form
            write_table(table, drafts / f"{name}.{suffix}", suffix)
        fit.write(drafts / FILE_NAME)
        record = run() | {"files": sorted([RUN, *(path.name for path in drafts.iterdir())])}
        (drafts / RUN).write_text(json.dumps(json_ready(record), indent=2, allow_nan=False) + "\n")


def json_ready(value: Any) -> Any:
    """With NumPy's values as Python's, and null for what is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _take(frames: Iterator[pl.DataFrame], rows: int) -> pl.DataFrame:
    """The next frames, until they have more than `rows` together. Blocks may differ in columns."""
    taken = []
    while rows >= 0 and (frame := next(frames, None)) is not None:
        taken.append(frame)
        rows -= len(frame)
    return pl.concat(taken, how="diagonal_relaxed", rechunk=False) if taken else pl.DataFrame()


def _write_results(drafts: Path, frames: Iterator[pl.DataFrame], columns: list[str], form: str) -> None:
    target = drafts / f"truths.{form}"
    part = _take(frames, SORTED_ROWS)
    if len(part) <= SORTED_ROWS:
        # Neither keeps two cores busy alone.
        with ThreadPoolExecutor(1) as beside:
            details_written = beside.submit(part.write_parquet, drafts / DETAILS, **_CHEAP)
            write_table(in_input_order(part.select(*columns, "row")), target, form)
            details_written.result()
        return

    parts = drafts / "parts"
    parts.mkdir()
    details: list[pl.LazyFrame] = []
    truths = []
    with target.open("wb") as file:
        while len(part):
            path = parts / str(len(details))
            part.write_ipc(path, compression="lz4")
            if form == "parquet":
                for_output(part.select(columns), form).write_ipc(
                    path.with_suffix(".truths"), compression="lz4"
                )
                truths.append(pl.scan_ipc(path.with_suffix(".truths"), glob=False))
            else:
                write_table(part.select(columns), file, form, header=not details)
            details.append(pl.scan_ipc(path, glob=False))
            del part
            part = _take(frames, _PART_ROWS)
    pl.concat(details, how="diagonal_relaxed", parallel=False).sink_parquet(drafts / DETAILS, **_CHEAP)
    if truths:
        pl.concat(truths, parallel=False).sink_parquet(target)
    shutil.rmtree(parts)


def scan_results(folder: Path) -> pl.LazyFrame:
    """Every task's truth columns, `row` and details, in no set order. Ids are as the engines had them."""
    if not (folder / DETAILS).is_file():
        raise InputError(f"{folder} has no {DETAILS}; give the output folder of fit or predict")
    return pl.scan_parquet(folder / DETAILS, glob=False)
