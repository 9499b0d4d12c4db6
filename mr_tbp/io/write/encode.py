"""Tables of results as CSV, Parquet or JSON Lines."""

import io
from pathlib import Path
from typing import IO

import polars as pl

from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.kinds.values import FORMULA


def split_property(frame: pl.DataFrame) -> pl.DataFrame:
    """Split the engines' ids, which join a task and its property, into two columns again."""
    if frame.schema.get("task") != pl.String or PROPERTY_SEPARATOR not in (frame["task"].first() or ""):  # type: ignore[operator]
        return frame
    parts = frame["task"].str.splitn(PROPERTY_SEPARATOR, 2).struct.rename_fields(["task", "property"])
    return pl.DataFrame(
        [part for column in frame for part in (parts.struct.unnest() if column.name == "task" else [column])]
    )


def _neutralised(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^({FORMULA})", "'$1") if text.str.contains(f"^{FORMULA}").any() else text


def for_output(frame: pl.DataFrame, form: str) -> pl.DataFrame:
    frame = split_property(frame)
    if form != "csv":
        return frame
    frame = frame.with_columns(_neutralised(column) for column in frame if column.dtype == pl.String)
    frame.columns = _neutralised(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return frame


def write_table(frame: pl.DataFrame, target: Path | IO[bytes], form: str, header: bool = True) -> None:
    frame = for_output(frame, form)
    if form == "csv":
        frame.write_csv(target, include_header=header)
    elif form == "jsonl":
        frame.write_ndjson(target)
    else:
        frame.write_parquet(target)


def encode(frame: pl.DataFrame, form: str, header: bool = True) -> bytes:
    buffer = io.BytesIO()
    write_table(frame, buffer, form, header)
    return buffer.getvalue()
