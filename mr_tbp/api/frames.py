"""Results as pandas tables that line up with the caller's own."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.write.encode import split_property

if TYPE_CHECKING:
    import pandas as pd

_MOST_CELLS = 2**29  # Of a table of tasks by classes: 4 GB.
# Columns of the results that hold ids or labels under another name.
_ROLES = {
    "truth": "label",
    "item": "left",
    "right": "left",
    "copier": "worker",
    "source": "worker",
    "other": "worker",
}
_NUMBERS = {"int": pl.Int64, "uint": pl.UInt64, "float": pl.Float64, "float32": pl.Float32}


def to_pandas(frame: pl.DataFrame, types: dict[str, str]) -> "pd.DataFrame":
    """Indexed by the first column, and by the property too where the rows have one."""
    import pandas as pd

    frame = split_property(frame)
    index = frame.columns[: 2 if frame.columns[1:2] == ["property"] else 1]
    columns, text = {}, pd.Series([""]).dtype
    for series in frame:
        wanted = types.get(_ROLES.get(series.name, series.name)) if series.dtype == pl.String else None
        if wanted and (typed := _as_it_came(series, wanted)) is not None:
            columns[series.name] = typed
            continue
        # Where pandas keeps text in Arrow, it need not pass through Python's strings.
        direct = series.dtype == pl.String and getattr(text, "storage", None) == "pyarrow"
        columns[series.name] = pd.array(series.to_arrow(), text) if direct else series.to_numpy()
    return pd.DataFrame(columns).set_index(index)


def plain_types(types: dict[str, str]) -> dict[str, Any]:
    """For Spark: the columns of the truths that came as numbers or booleans."""
    plain = _NUMBERS | {"float32": pl.Float64, "bool": pl.Boolean}
    wanted = {name: types.get(_ROLES.get(name, name)) for name in ("task", "property", "item", "truth")}
    return {name: plain[given] for name, given in wanted.items() if given in plain}


def _as_it_came(text: pl.Series, wanted: str) -> Any:
    """`wanted` is one of `io.read.id_types`. None if some text is not of that type, as gold may not be."""
    import pandas as pd

    if wanted.startswith("date"):
        zone = wanted.partition(" ")[2]
        times = pd.to_datetime(text.to_numpy(), format="ISO8601", utc=bool(zone), errors="coerce")
        if times.isna().sum() != text.null_count():
            return None
        return times.date if wanted == "date" else times.tz_convert(zone) if zone else times
    if wanted == "bool":
        typed = text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    else:
        typed = text.cast(_NUMBERS[wanted], strict=False)
    if typed.null_count() != text.null_count():
        return None
    # With a gap, NumPy would make floats of them.
    return pd.array(typed.to_list()) if typed.has_nulls() and "float" not in wanted else typed.to_numpy()


def by_class(rows: pl.DataFrame, classes: pl.Series, types: dict[str, str]) -> "pd.DataFrame":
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
