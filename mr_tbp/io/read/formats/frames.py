"""Tables whose columns have types: Parquet files, and pandas, Polars and Arrow tables."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import Cells, Table, column_names, numbered
from mr_tbp.io.read.formats.damage import POLARS_ERRORS, damaged_if
from mr_tbp.io.read.formats.json_text import cell_text
from mr_tbp.io.read.id_types import pandas_types, polars_types
from mr_tbp.io.read.layouts.columns import CLAIMS
from mr_tbp.io.read.layouts.detect import UNPARTITIONED, table_layout
from mr_tbp.io.read.layouts.layout import Constants
from mr_tbp.io.read.layouts.partitions import partition_columns
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.kinds.values import as_text

BATCH_ROWS = 250_000
_SAMPLE_ROWS = 200
_log = logging.getLogger("mr_tbp")

# Gives the columns at these places, in batches.
Fetch = Callable[[list[int]], Iterable[pl.DataFrame]]


def parquet_table(path: Path, options: ReadOptions, roles: Sequence[str]) -> Table:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False, low_memory=True)

    with damaged_if(path, *POLARS_ERRORS, OSError):
        head = scan.head(_SAMPLE_ROWS).collect()

    def fetch(places: list[int]) -> Iterator[pl.DataFrame]:
        if len(head) < _SAMPLE_ROWS:  # The sample is the whole file.
            yield from head[:, places].iter_slices()
            return
        with damaged_if(path, *POLARS_ERRORS, OSError):
            total, rows = scan.select(pl.len()).collect().item(), 0
            for frame in scan.select(pl.nth(places)).collect_batches(chunk_size=BATCH_ROWS):
                rows += len(frame)
                _log.debug("Reading %s", path.name, extra={"done": rows / total})
                yield frame

    return _table(str(path), head.columns, head.get_columns(), fetch, options, roles, partition_columns(path))


def frame_table(source: Any, options: ReadOptions, roles: Sequence[str]) -> Table:
    """A table from a data frame, a dict of columns, a list of records, or a mapping or series by task."""
    name = "the table" if roles == CLAIMS else f"the table of {roles[1]}s"
    if hasattr(source, "iloc"):
        return _pandas_table(source, name, options, roles)
    if isinstance(source, Mapping) and roles != CLAIMS and "task" not in source:
        keys = zip(*(key if isinstance(key, tuple) else (key,) for key in source), strict=False)
        source = dict(zip(("task", "property"), keys, strict=False)) | {roles[1]: source.values()}
        source = [_objects(list(values)).alias(column) for column, values in source.items()]
    try:
        frame = source.collect() if isinstance(source, pl.LazyFrame) else pl.DataFrame(source, strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        raise InputError(
            f"a {type(source).__name__} is no path, nor a pandas, Polars or Arrow table"
        ) from None

    def fetch(places: list[int]) -> Iterator[pl.DataFrame]:
        return frame[:, places].iter_slices(BATCH_ROWS)

    return _table(name, frame.columns, frame.head(_SAMPLE_ROWS).get_columns(), fetch, options, roles)


def _pandas_table(frame: Any, name: str, options: ReadOptions, roles: Sequence[str]) -> Table:
    if frame.ndim == 1:
        levels = ["task", "property" if roles != CLAIMS else "worker"][: frame.index.nlevels]
        frame = frame.rename(roles[-1]).rename_axis(levels).reset_index()
    elif any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif options.wide and not options.task and frame.index.dtype.kind != "i":
        frame = frame.reset_index(names="task", allow_duplicates=True)

    def fetch(places: list[int]) -> Iterator[pl.DataFrame]:
        for start in range(0, len(frame), BATCH_ROWS):
            part = frame.iloc[start : start + BATCH_ROWS]
            yield pl.DataFrame([_from_pandas(part.iloc[:, place]).alias(str(place)) for place in places])

    head = [_from_pandas(column) for _, column in frame.head(_SAMPLE_ROWS).items()]
    table = _table(name, list(map(str, frame.columns)), head, fetch, options, roles)
    layout = table.layout
    if layout.across == "worker" and "task" not in layout.columns and not options.task:
        # No column names the tasks, so the results should line up with the frame's own index.
        indexed = frame.reset_index(names="task", allow_duplicates=True)
        return _pandas_table(indexed, name, replace(options, task="task"), roles)
    return replace(table, types=pandas_types(frame, layout))


def _from_pandas(column: Any) -> pl.Series:
    """A pandas column in Polars, whose own conversion needs pyarrow for most types."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufb":
        return pl.Series(column.to_numpy())
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if dtype.name == "category":
        codes = pl.Series(column.cat.codes.to_numpy())
        return _from_pandas(dtype.categories.to_series()).gather(codes.set(codes < 0, None))
    return _objects(column.astype(object).to_numpy(na_value=None).tolist())


def _objects(values: list[Any]) -> pl.Series:
    def text(value: Any) -> str | None:
        if isinstance(value, float | np.floating):
            return None if value != value else str(value).removesuffix(".0")
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        return None if value is None else str(value)

    if all(type(value) is str for value in values[:20]):
        try:
            return pl.Series(values, dtype=pl.String)
        except TypeError:
            pass
    if any(isinstance(value, list | tuple | set | dict | np.ndarray) for value in values):
        return pl.Series([cell_text(_plain(value)) for value in values], dtype=pl.String)
    return pl.Series(list(map(text, values)), dtype=pl.String)


def _plain(value: Any) -> Any:
    """A Python or NumPy value as one that JSON can hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return list(map(_plain, value))
    if isinstance(value, float):
        return None if value != value else value
    return value if value is None or isinstance(value, int) else str(value)


def _sample(column: pl.Series) -> list[str]:
    if column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return [""] * len(column)
    return [(cell or "").strip() for cell in as_text(column).to_list()]


def _table(
    name: str,
    names: list[str],
    head: list[pl.Series],
    fetch: Fetch,
    options: ReadOptions,
    roles: Sequence[str],
    partition: Constants = UNPARTITIONED,
) -> Table:
    if not names:
        raise InputError(f"{name} is empty")
    rows = [[cell.strip() for cell in names], *map(list, zip(*map(_sample, head), strict=True))]
    layout = replace(table_layout(rows, options, name, roles, partition, titled=False), header_lines=0)
    keys = column_names(layout)
    places = [place for place, key in enumerate(keys) if not layout.columns or key in layout.used]
    for place in places if layout.columns else ():
        dtype = head[place].dtype
        if dtype in (pl.Object, pl.Duration):
            raise InputError(f"{name}: the column {keys[place]} holds {dtype}, and not numbers or text")

    def chunks() -> Iterator[Cells]:
        rows = 0
        for frame in fetch(places):
            columns = [column.alias(keys[place]) for column, place in zip(frame, places, strict=True)]
            yield Cells(numbered(pl.DataFrame(columns)), lines_before=rows)
            rows += len(frame)

    return Table(name, layout, chunks(), "row", types=polars_types(head, layout))
