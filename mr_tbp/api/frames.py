"""Results as pandas tables that line up with the caller's own."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.layouts.columns import CLAIMS, find_columns
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.write.encode import split_property

if TYPE_CHECKING:
    import pandas as pd

_MOST_CELLS = 2**29  # Of a table of tasks by classes: 4 GB.


def id_types(claims: Any, options: ReadOptions) -> dict[str, Any]:
    """Inside, ids and labels are text. Those that came as numbers or booleans go back as such."""
    given: Mapping[str, Any]
    if isinstance(claims, pl.DataFrame | pl.LazyFrame):
        given = claims.collect_schema()
    elif hasattr(claims, "column_names"):
        given = {field.name: field.type for field in claims.schema}
    elif hasattr(claims, "iloc") and claims.ndim == 2:
        levels = [claims.index.get_level_values(level) for level in range(claims.index.nlevels)]
        given = {str(values.name): _held_type(values) for values in [*levels, *dict(claims.items()).values()]}
    else:
        return {}
    found = find_columns(list(given), CLAIMS, options)
    return {
        "truth" if role == "label" else role: dtype
        for role in CLAIMS
        for name in found[role]
        for start, dtype in _TYPES.items()
        if str(given[name]).lower().startswith(start)
    }


def _held_type(values: Any) -> Any:
    """Of a pandas column or index, whose categories or objects may be numbers."""
    from pandas.api.types import infer_dtype

    if values.dtype.name == "category":
        return _held_type(values.dtype.categories)
    return infer_dtype(values) if values.dtype.name == "object" else values.dtype


_TYPES = {"int": pl.Int64, "uint": pl.UInt64, "float": pl.Float64, "double": pl.Float64, "bool": pl.Boolean}


def to_pandas(frame: pl.DataFrame, types: dict[str, Any]) -> "pd.DataFrame":
    """Indexed by the first column, and by the property too where the rows have one."""
    import pandas as pd

    frame = split_property(frame)
    index = frame.columns[: 2 if frame.columns[1:2] == ["property"] else 1]
    columns, text = {}, pd.Series([""]).dtype
    for series in frame:
        if series.dtype == pl.String and series.name in types:
            wanted = types[series.name]
            typed = (
                series.str.to_lowercase() == "true"
                if wanted == pl.Boolean
                else series.cast(wanted, strict=False)
            )
            series = typed if typed.null_count() == series.null_count() else series
        # Where pandas keeps text in Arrow, it need not pass through Python's strings.
        direct = series.dtype == pl.String and getattr(text, "storage", None) == "pyarrow"
        columns[series.name] = pd.array(series.to_arrow(), text) if direct else series.to_numpy()
    return pd.DataFrame(columns).set_index(index)


def by_class(rows: pl.DataFrame, classes: pl.Series, types: dict[str, Any]) -> "pd.DataFrame":
    """Rows of task, label and probability, as a table of tasks by classes. A missing row is 0."""
    import pandas as pd

    task = rows["task"].rle_id().to_numpy()
    classes = pl.concat([classes.alias("label"), rows["label"].unique()]).unique().sort()
    if (task.max(initial=0) + 1.0) * len(classes) > _MOST_CELLS:
        raise InputError(
            f"{len(classes):,} classes are too many for one table; read probabilities.csv instead"
        )
    tasks = to_pandas(rows.select(pl.col("task").unique(maintain_order=True)), types).index
    table = np.zeros((len(tasks), len(classes)))
    table[task, classes.search_sorted(rows["label"]).to_numpy()] = rows["probability"].to_numpy()
    labels = to_pandas(classes.alias("truth").to_frame(), types).index.rename("label")
    return pd.DataFrame(table, tasks, labels).sort_index(axis="columns")
