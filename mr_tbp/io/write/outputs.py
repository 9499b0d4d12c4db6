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

from mr_tbp.core.probabilities import PROBABILITIES, probability_rows
from mr_tbp.errors import InputError
from mr_tbp.io.write.encode import for_output, write_table
from mr_tbp.io.write.folder import Paths, changing, check_names
from mr_tbp.io.write.ownership import CHECKPOINT, DETAILS, RUN, checksum
from mr_tbp.results.tables import in_input_order, truth_columns, worker_results
from mr_tbp.storage.fit import FILE_NAME, Fit

SORTED_ROWS = 2_000_000  # Up to here the truths are held and put in the input's order.
_PART_ROWS = 500_000
_CHEAP: dict[str, Any] = {"compression": "lz4", "statistics": False}


def check_folder(folder: Path, form: str = "csv", inputs: Paths = ()) -> None:
    """Raise before the fit any error about the folder that `write_outputs` would raise after it."""
    names = [f"truths.{form}", f"workers.{form}", DETAILS, FILE_NAME, CHECKPOINT, RUN]
    check_names(folder, names, list(inputs))


def write_outputs(
    folder: Path,
    fit: Fit,
    results: Iterable[pl.DataFrame],
    tables: dict[str, pl.DataFrame],
    run: Callable[[], dict[str, Any]],
    form: str = "csv",
    inputs: Paths = (),
) -> None:
    """Write all of a run's files. `run` gives `run.json`, and is called after the results are written."""
    with changing(folder, list(inputs)) as drafts, ThreadPoolExecutor(2) as beside:
        # A large crowd's parameters take as long to write as its truths.
        fit_written = beside.submit(fit.write, drafts / FILE_NAME)
        write_results(drafts, iter(results), truth_columns(fit.kind), form)
        for name, table in {"workers": worker_results(fit), **tables}.items():
            suffix = "csv" if name == "rejected" else form
            write_table(table, drafts / f"{name}.{suffix}", suffix)
        fit_written.result()
        paths = sorted(drafts.iterdir())
        checksums = {path.name: total for path, total in zip(paths, beside.map(checksum, paths), strict=True)}
        record = run() | {"files": sorted([RUN, *checksums]), "checksums": checksums}
        (drafts / RUN).write_text(json.dumps(json_ready(record), indent=2, allow_nan=False) + "\n")


def json_ready(value: Any) -> Any:
    """The value with NumPy's types turned into Python's, and null for what is not finite."""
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


def write_results(drafts: Path, frames: Iterator[pl.DataFrame], columns: list[str], form: str) -> None:
    """The truths, the details and any probabilities, into a local folder."""
    part = _take(frames, SORTED_ROWS)
    if len(part) <= SORTED_ROWS:
        # The details are written beside the truths, as neither keeps two cores busy alone.
        with ThreadPoolExecutor(1) as beside:
            details = part.drop(PROBABILITIES, strict=False)
            details_written = beside.submit(details.write_parquet, drafts / DETAILS, **_CHEAP)
            shown = in_input_order(part.select(*columns, "row", f"^{PROBABILITIES}$"))
            for name, table in _tables(shown, columns).items():
                write_table(table, drafts / f"{name}.{form}", form)
            details_written.result()
        return

    scratch = drafts / "parts"
    scratch.mkdir()
    waiting: dict[Path, list[pl.LazyFrame]] = {}

    def append(table: pl.DataFrame, target: Path) -> None:
        """A Parquet file cannot grow, so its parts wait on the disk."""
        if target.suffix == ".parquet":
            parts = waiting.setdefault(target, [])
            table.write_ipc(path := scratch / f"{target.stem}-{len(parts)}", compression="lz4")
            parts.append(pl.scan_ipc(path, glob=False))
        else:
            with target.open("ab") as file:
                write_table(table, file, form, header=not file.tell())

    while len(part):
        append(part.drop(PROBABILITIES, strict=False), drafts / DETAILS)
        for name, table in _tables(part, columns).items():
            append(for_output(table, form) if form == "parquet" else table, drafts / f"{name}.{form}")
        del part, table
        part = _take(frames, _PART_ROWS)
    for target, parts in waiting.items():
        whole = pl.concat(parts, how="diagonal_relaxed", parallel=False)
        whole.sink_parquet(target, **_CHEAP if target.name == DETAILS else {})
    shutil.rmtree(scratch)


def _tables(results: pl.DataFrame, columns: list[str]) -> dict[str, pl.DataFrame]:
    soft = {PROBABILITIES: probability_rows(results)} if PROBABILITIES in results.columns else {}
    return {"truths": results.select(columns), **soft}


def scan_results(folder: Path) -> pl.LazyFrame:
    """Every task's truth columns, `row` and details, in no set order. Ids are as the engines had them."""
    if not (folder / DETAILS).is_file():
        raise InputError(f"{folder} has no {DETAILS}; give the output folder of fit or predict")
    return pl.scan_parquet(folder / DETAILS, glob=False)
