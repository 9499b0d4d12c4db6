"""Rows of raw cells become claims, or are rejected with a reason."""

from collections import Counter
from dataclasses import dataclass, field, replace

import polars as pl

from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.io.cells import LINE, Cells, Rejected, Table
from mr_tbp.io.layout import Layout
from mr_tbp.io.values import Spelling, as_text, classes, is_whole, numbers, numbers_or_classes, trimmed

IDS = "task", "property", "worker"


@dataclass
class Rows:
    """Cells by role, before it is known whether the labels are numbers."""

    frame: pl.DataFrame  # `LINE`, task, label, and perhaps worker and property.
    spelling: Spelling
    rejected: list[Rejected] = field(default_factory=list)
    left_out: Counter[str] = field(
        default_factory=Counter
    )  # By reason: rows of the frame that were blanked on purpose.
    dropped: Counter[str] = field(default_factory=Counter)  # And rows that are not in it.
    exported: bool = False
    name: str = "the input"
    unit: str = "line"
    lines_before: int = 0

    def of(self, table: Table, lines_before: int = 0) -> "Rows":
        return replace(self, name=table.name, unit=table.unit, lines_before=lines_before)


@dataclass
class Parsed:
    batch: pl.DataFrame  # task, worker and label, as engines take them.
    line: pl.Series  # Of each row of the batch.
    rejected: list[Rejected]
    blank: int
    rows: int  # All but the empty ones.
    left_out: Counter[str] = field(default_factory=Counter)
    lines: int = 0
    tail: bytes = b""


def plain_rows(cells: Cells, layout: Layout) -> Rows:
    """A truth or a task's text takes the place of the label."""
    roles = {role if role in IDS else "label": name for role, name in layout.columns.items()}
    frame = pl.DataFrame(
        [cells.frame[LINE], *(cells.frame[name].alias(role) for role, name in roles.items())]
    )
    if layout.separator and (frame["label"] == roles["label"]).any():
        # Files joined end to end repeat their header.
        repeats = (pl.col(role).str.strip_chars("\ufeff ").eq_missing(name) for role, name in roles.items())
        frame = frame.filter(~pl.all_horizontal(repeats))
    return with_ids(Rows(frame, layout.spelling, cells.rejected), cells.tidy)


def with_ids(rows: Rows, tidy: bool = False) -> Rows:
    """Make the ids text or leave them whole numbers, drop empty rows, and reject those that lack an id."""
    frame, rejected = rows.frame, list(rows.rejected)
    if isinstance(frame["label"].dtype, pl.List):
        frame = frame.explode("label", empty_as_null=True)
    ids = [role for role in IDS if role in frame.columns]
    untidy = [] if tidy else [role for role in ids if not frame[role].dtype.is_numeric()]
    if not tidy:
        frame = frame.with_columns(
            trimmed(as_text(frame[role])) if role in untidy else as_text(frame[role])
            for role in ids
            if role == "property" or not is_whole(frame[role])
        )

    faults = [(pl.col(role).is_null(), f"the {role} is blank") for role in ids if frame[role].has_nulls()]
    if "task" in untidy and frame["task"].str.contains(PROPERTY_SEPARATOR, literal=True).any():
        held = pl.col("task").str.contains(PROPERTY_SEPARATOR, literal=True)
        faults.append((held, "the task holds the control character U+001F"))
    if faults:
        blank = trimmed(as_text(frame["label"])).is_in(rows.spelling.blanks(False)).fill_null(True)
        if "worker" in ids:
            # A task that nobody has answered yet.
            waiting = blank & frame["task"].is_not_null() & frame["worker"].is_null()
            frame = frame.with_columns(as_text(frame["worker"]).set(waiting, ""))
        frame = frame.filter(~(pl.all_horizontal(pl.col(ids).is_null()) & blank))
        reasons = pl.coalesce(pl.when(fault).then(pl.lit(reason)) for fault, reason in faults)
        frame = _reject(frame, frame.select(reasons).to_series(), rejected)
    return replace(rows, frame=frame, rejected=rejected)


def _reject(frame: pl.DataFrame, reasons: pl.Series, rejected: list[Rejected]) -> pl.DataFrame:
    bad = reasons.is_not_null()
    shown = [role for role in (*IDS, "label") if role in frame.columns]
    text = pl.concat_str(pl.col(shown).cast(pl.String).str.strip_chars().fill_null(""), separator=",")
    rejected += map(
        Rejected._make, frame.filter(bad).select(LINE, reasons.filter(bad).alias("why"), text).rows()
    )
    return frame.filter(~bad)


def shortened(text: pl.Series) -> pl.Series:
    return as_text(text).str.strip_chars().str.replace(r"(?s)^(.{80}).+", "$1…")


def convert(rows: Rows, kind: str, what: str = "label", whole: bool = False) -> Parsed:
    """`kind` is numeric, categorical or mixed, or text for what is to stay as it is.

    With `whole`, ids and classes that came as whole numbers are not written out as text.
    """
    frame, rejected = rows.frame, list(rows.rejected)
    count = len(frame) + len(rejected) + rows.dropped.total()
    problems = None
    if kind == "numeric":
        labels, problems = numbers(frame["label"], rows.spelling)
    elif kind == "mixed":
        labels, problems = numbers_or_classes(frame["label"], rows.spelling)
    elif is_whole(frame["label"]) and rows.spelling.missing is None:
        labels = frame["label"]
    else:
        labels = as_text(frame["label"]) if kind == "text" else classes(frame["label"], rows.spelling)
    if problems is not None:
        # These rows stay as blanks, and so do their tasks.
        _reject(frame, f"the {what} '" + shortened(frame["label"]) + "' " + problems, rejected)
    task = frame["task"]
    if "property" in frame.columns:
        task = as_text(task) + PROPERTY_SEPARATOR + frame["property"]
    batch = pl.DataFrame(
        [task, *([frame["worker"]] if "worker" in frame.columns else []), labels.alias(what)]
    )
    if not whole:
        batch = batch.with_columns(as_text(column) for column in batch if is_whole(column))
    blank = labels.null_count() - rows.left_out.total() - (len(rejected) - len(rows.rejected))
    return Parsed(batch, frame[LINE], sorted(rejected), blank, count, rows.left_out + rows.dropped)
