"""The types in which a table holds its ids and labels, which are text from there on.

They are named int, uint, float, float32, bool, date, datetime, and "datetime ZONE".
"""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from mr_tbp.io.read.cells import column_names
from mr_tbp.io.read.layouts.layout import Layout

# By what pandas infers of a column's values.
_INFERRED = {"integer": "int", "floating": "float", "mixed-integer-float": "float", "boolean": "bool"}
_INFERRED |= {"date": "date", "datetime": "datetime", "datetime64": "datetime"}


def polars_types(columns: Sequence[pl.Series], layout: Layout) -> dict[str, str]:
    return _by_role(layout, lambda place: _of_polars(columns[place].dtype))


def pandas_types(frame: Any, layout: Layout) -> dict[str, str]:
    types = _by_role(layout, lambda place: _of_pandas(frame.iloc[:, place]))
    if layout.across:
        cells = [place for place, name in enumerate(column_names(layout)) if name in layout.labels]
        if headings := _of_pandas(frame.columns[cells]):
            types[layout.across] = headings
    return types


def _by_role(layout: Layout, type_at: Callable[[int], str | None]) -> dict[str, str]:
    places = {name: place for place, name in enumerate(column_names(layout))}
    sources: dict[str, Sequence[str]] = {role: [name] for role, name in layout.columns.items()}
    sources |= {
        role: names for role, names in (("label", layout.labels), ("worker", layout.workers)) if names
    }
    if layout.key:
        sources.pop("task", None)
    types = {}
    for role, names in sources.items():
        found = {type_at(places[name]) if name in places else None for name in names}
        # A gap makes pandas hold a column of whole numbers as floats.
        if agreed := "float" if found == {"int", "float"} else found.pop() if len(found) == 1 else None:
            types[role] = agreed
    return types


def _of_polars(dtype: pl.DataType) -> str | None:
    if isinstance(dtype, pl.List):
        return _of_polars(dtype.inner)  # type: ignore[arg-type]
    if isinstance(dtype, pl.Datetime):
        return f"datetime {dtype.time_zone or ''}".strip()
    named = {
        pl.UInt64: "uint",
        pl.Float64: "float",
        pl.Float32: "float32",
        pl.Boolean: "bool",
        pl.Date: "date",
    }
    return named.get(dtype.base_type(), "int" if dtype.is_integer() else None)


def _of_pandas(values: Any) -> str | None:
    """The type of a column or an index, whose categories or objects may be of any type."""
    from pandas.api.types import infer_dtype

    dtype = values.dtype
    if dtype.name == "category":
        return _of_pandas(dtype.categories)
    if dtype.name == "object" and hasattr(values, "explode") and infer_dtype(values) == "mixed":
        values = values.explode()  # A cell may hold several labels.
    if zone := getattr(dtype, "tz", None):
        return f"datetime {zone}"
    return {"uint64": "uint", "float32": "float32"}.get(dtype.name.lower()) or _INFERRED.get(
        infer_dtype(values)
    )
