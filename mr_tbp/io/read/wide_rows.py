"""The cells of a wide table as claims."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import LINE, Table
from mr_tbp.io.read.layouts import surveys
from mr_tbp.io.read.layouts.columns import IDS, plain
from mr_tbp.io.read.layouts.wide import SUMMARIES
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.rows import Rows, with_ids
from mr_tbp.io.read.unnest import joined
from mr_tbp.kinds.values import as_text, trimmed

_SPREADS = {"sd", "std", "stdev", "stddev", "variance", "min", "max"}
_FOOTER_ROWS = 20


def wide_rows(table: Table, options: ReadOptions, prefix: str = "") -> Iterator[Rows]:
    """Unpivot a wide table. Rows without ids are numbered from 1; as workers they get `prefix`."""
    layout, count = table.layout, 0
    columns, across = layout.columns, str(layout.across)
    role = "worker" if across == "task" else "task"
    for cells in table.chunks:
        frame = cells.frame.select(
            LINE,
            *(trimmed(as_text(cells.frame[name])) for name in layout.used),
            *(pl.lit(value, pl.String).alias(name) for name, value in layout.constants.items()),
        )
        dropped = Counter[str]()
        if "time" in columns or "response" in columns:
            frame = frame.filter(pl.any_horizontal(frame[name].is_not_null() for name in layout.used))
            why = surveys.why_no_response({what: frame[name] for what, name in columns.items()})
            dropped.update(why.filter(why != surveys.HEADING))
            frame = frame.filter(why.is_null())
        claims = frame.unpivot(list(layout.labels), index=LINE, variable_name="\0name", value_name="\0label")
        claims = claims.drop_nulls().rename({"\0name": across, "\0label": "label"})
        if role in columns:
            ids = pl.DataFrame(
                {LINE: frame[LINE], role: joined([frame[name] for name in layout.key or [columns[role]]])}
            )
            ids = ids.with_columns(frame[columns[key]].alias(key) for key in columns.keys() & {"property"})
            ids = ids.filter(pl.col(role).is_not_null() | pl.col(LINE).is_in(claims[LINE].implode()))
            # Files joined end to end repeat their header.
            ids = ids.filter(pl.col(role).ne_missing(" | ".join(layout.key) or columns[role]))
        else:
            ids = claims.select(pl.col(LINE).unique().sort()).with_row_index(role, count + 1)
            count += len(ids)
            if role == "worker":
                ids = ids.with_columns(worker=f"{prefix}row " + pl.col(role).cast(pl.String))
        dropped["summary row"] = _footer_rows(ids.tail(_FOOTER_ROWS), role, claims[LINE])
        ids = ids.head(len(ids) - dropped["summary row"])
        if not options.wide and len(twice := ids[role].filter(ids.drop(LINE).is_duplicated()).drop_nulls()):
            raise InputError(
                f"{table.name} has several rows for the {role} {twice[0]!r}. If each row is one claim, name "
                f"the columns with --task, --worker and --label; if each column is a {across}, add --wide"
            )
        # An empty cell is no claim, but a row of them is still a task.
        by_property = across == "property" and len(layout.labels) > 1
        how = "left" if role == "task" and not by_property else "inner"
        claims = ids.join(claims, on=LINE, how=how, maintain_order="left_right")  # type: ignore[arg-type]
        if across == "property" and not by_property:
            claims = claims.drop("property")
        yield with_ids(Rows(claims, layout.spelling, cells.rejected, dropped=dropped)).of(
            table, cells.lines_before
        )


class SheetsOfWorkers:
    """Detects a file per annotator with a column per criterion, where criteria would pass for workers."""

    def __init__(self) -> None:
        self._first: Rows | None = None

    def check(self, rows: Rows) -> None:
        first = self._first = self._first or rows
        ids = [role for role in IDS if role in rows.frame.columns and role in first.frame.columns]
        ours, theirs = (
            each.frame.drop_nulls("label").select(pl.col(ids).cast(pl.String)) for each in (rows, first)
        )
        if rows.name != first.name and 2 * len(ours.join(theirs, on=ids, how="semi")) > len(ours):
            raise InputError(
                f"{first.name} and {rows.name} fill the same columns for the same tasks. If each file is one "
                "worker's, add --worker-per file; if each column is a worker, add --wide"
            )


def _footer_rows(last: pl.DataFrame, role: str, claimed: pl.Series) -> int:
    """How many last rows are a footer: a row such as Total, then only more summaries and notes."""
    count = 0
    for place, (line, cell) in enumerate(last.select(LINE, role).reverse().rows(), 1):
        name = plain(str(cell)).removesuffix(":")
        if name in SUMMARIES:
            count = place
        elif name not in _SPREADS and line in claimed:
            break
    return count
