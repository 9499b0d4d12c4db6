"""Rows of raw cells become claims, or are rejected with a reason."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field, replace

import polars as pl

from mr_tbp import kinds
from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.io.read.cells import LINE, Cells, Rejected, Table
from mr_tbp.io.read.comparisons import check_kind, tasks_of, with_sides
from mr_tbp.io.read.layouts.columns import IDS, SIDES
from mr_tbp.io.read.layouts.layout import Layout
from mr_tbp.io.read.unnest import JOINT, KEYS, joined, one_label_a_row, unnested
from mr_tbp.kinds.units import Units
from mr_tbp.kinds.values import Spelling, as_text, is_whole, trimmed


@dataclass
class Rows:
    """Cells by role, before it is known whether the labels are numbers."""

    frame: pl.DataFrame  # `LINE`, task, label, and perhaps worker, property and what `with_sides` adds.
    spelling: Spelling
    rejected: list[Rejected] = field(default_factory=list)
    # Counts by reason, of the rows that stay in the frame with a blank label and of those that were removed.
    left_out: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    exported: bool = False
    binned: bool = False  # Some labels are ranges such as 11-50, so the numbers among them are classes too.
    anonymous: bool = False  # The input names no workers, so they are numbered within each task.
    name: str = "the input"
    unit: str = "line"
    lines_before: int = 0
    # Where small files were joined: for each, what was added to its `LINE`, its name, and `lines_before`.
    files: list[tuple[int, str, int]] = field(default_factory=list)

    def place(self, line: int) -> tuple[str, int]:
        """The file, and the line in it, for a value of `LINE`."""
        if not self.files:
            return self.name, self.lines_before + line
        added, name, lines_before = self.files[bisect_left(self.files, (line,)) - 1]
        return name, lines_before + line - added

    def where(self, line: int) -> str:
        """As a message names that place."""
        name, line = self.place(line)
        return f"{name}, {self.unit} {line}"

    def of(self, table: Table, lines_before: int = 0) -> "Rows":
        frame = self.frame if table.worker is None else self.frame.with_columns(worker=pl.lit(table.worker))
        return replace(self, frame=frame, name=table.name, unit=table.unit, lines_before=lines_before)


@dataclass
class Parsed:
    batch: pl.DataFrame  # task, worker and label, as engines take them.
    line: pl.Series  # Of each row of the batch.
    rejected: list[Rejected]
    blank: int
    rows: int  # How many were read, not counting empty ones.
    left_out: Counter[str] = field(default_factory=Counter)
    lines: int = 0
    tail: bytes = b""


def plain_rows(cells: Cells, layout: Layout) -> Rows:
    """The cells of a long table, by role. In a file of truths or texts, `label` holds those."""
    frame, rejected = cells.frame, list(cells.rejected)
    if layout.separator and layout.header_lines and (frame[last := layout.used[-1]] == last).any():
        # Files joined end to end repeat their header.
        repeats = [frame[name].str.strip_chars("\ufeff ").eq_missing(name) for name in layout.used]
        frame = frame.filter(~pl.all_horizontal(repeats))
    if layout.constants:
        frame = frame.filter(pl.any_horizontal(frame[name].is_not_null() for name in layout.used))
    if layout.nested:
        frame = unnested(frame, layout, rejected)
    frame = frame.with_columns(
        pl.lit(value, pl.String).alias(name) for name, value in layout.constants.items()
    )

    sources = {
        role if role in (*IDS, *SIDES) else "label": frame[name] for role, name in layout.columns.items()
    }
    if layout.key:
        sources["task"] = joined([frame[name] for name in layout.key])
    if layout.keyed:
        sources[layout.keyed] = frame[KEYS]
    claims = pl.DataFrame({LINE: frame[LINE], **sources})
    if "left" in sources:
        claims = with_sides(claims, layout)
    elif layout.workers:
        pairs = zip(layout.workers, layout.labels, strict=True)
        each = (
            claims.with_columns(worker=as_text(frame[who]), label=as_text(frame[what])) for who, what in pairs
        )
        claims = pl.concat(each).sort(LINE, maintain_order=True)
    elif layout.labels:
        claims = pl.concat(_of_property(claims, frame[name]) for name in layout.labels).sort(
            LINE, maintain_order=True
        )
    spelling = replace(layout.spelling, split="") if "text" in layout.columns else layout.spelling
    return with_ids(
        Rows(claims, spelling, rejected), cells.tidy and not layout.constants and not layout.nested
    )


def _of_property(claims: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """The claims of one label column, whose name becomes their property. Empty rows get no property."""
    name: pl.Expr | pl.Series = pl.when(pl.col("task").is_not_null() | labels.is_not_null()).then(
        pl.lit(labels.name)
    )
    if "property" in claims.columns:
        name = trimmed(as_text(claims["property"])) + JOINT + labels.name
    return claims.with_columns(label=as_text(labels), property=name)


def with_ids(rows: Rows, tidy: bool = False) -> Rows:
    """Give each label a row, make the ids text or whole numbers, and reject the rows that lack an id."""
    rejected = list(rows.rejected)
    frame = one_label_a_row(rows.frame, rows.spelling.split, rejected, tidy)
    ids = [role for role in (*SIDES, *IDS) if role in frame.columns]
    untidy = [] if tidy else [role for role in ids if not frame[role].dtype.is_numeric()]
    if not tidy:
        frame = frame.with_columns(
            trimmed(as_text(frame[role])) if role in untidy else as_text(frame[role])
            for role in ids
            if role == "property" or not is_whole(frame[role])
        )

    faults = [(pl.col(role).is_null(), f"the {role} is blank") for role in ids if frame[role].has_nulls()]
    for role in (*SIDES, "task"):
        held = pl.col(role).str.contains(PROPERTY_SEPARATOR, literal=True)
        if role in untidy and frame.select(held.any()).item():
            faults.append((held, f"the {role} holds the control character U+001F"))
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
    roles = ("worker", *SIDES) if "left" in frame.columns else IDS
    shown = [role for role in (*roles, "label") if role in frame.columns]
    text = pl.concat_str(pl.col(shown).cast(pl.String).str.strip_chars().fill_null(""), separator=",")
    rejected += map(
        Rejected._make, frame.filter(bad).select(LINE, reasons.filter(bad).alias("why"), text).rows()
    )
    return frame.filter(~bad)


def shortened(text: pl.Series) -> pl.Series:
    return as_text(text).str.strip_chars().str.replace(r"(?s)^(.{80}).+", "$1…")


def convert(
    rows: Rows, kind: str | None, what: str = "label", whole: bool = False, units: Units | None = None
) -> Parsed:
    """Parse the labels as this kind of claim. With no `kind`, they stay text.

    With `whole`, ids and classes that came as whole numbers are not written out as text.
    `units` are those of the earlier rows.
    """
    frame = rows.frame if kind is None else kinds.named(kind).shaped(rows.frame, rows.spelling)
    rejected = list(rows.rejected)
    count = len(frame) + len(rejected) + rows.dropped.total()
    check_kind(frame, kind, rows.name)
    if kind is None:
        labels, problems = as_text(frame["label"]), None
    else:
        labels, problems = kinds.named(kind).parse(frame, rows.spelling, units or Units())
    if problems is not None:
        # These rows stay in the batch with a blank label, so that their tasks reach the output.
        _reject(frame, f"the {what} '" + shortened(frame["label"]) + "' " + problems, rejected)
    task, unusable = tasks_of(frame, kind, problems)
    left_out = rows.left_out + unusable
    if "property" in frame.columns:
        task = as_text(task) + PROPERTY_SEPARATOR + frame["property"]
    batch = pl.DataFrame(
        [task, *([frame["worker"]] if "worker" in frame.columns else []), labels.alias(what)]
    )
    if not whole:
        batch = batch.with_columns(as_text(column) for column in batch if is_whole(column))
    blank = labels.null_count() - left_out.total() - (len(rejected) - len(rows.rejected))
    return Parsed(batch, frame[LINE], sorted(rejected), blank, count, left_out + rows.dropped)
