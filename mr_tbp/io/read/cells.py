"""An open table and its chunks of cells, whatever the format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.errors import InputError
from mr_tbp.io.read.layouts.layout import Layout
from mr_tbp.io.read.options import MAX_LINE_BYTES
from mr_tbp.kinds.values import NO_NUMBER

LINE = "\0line"  # No header has this name.
NOT_UTF8 = "the text is not UTF-8; name its encoding, as in --encoding cp1252"
REJECTED_SCHEMA = {"file": pl.String, "line": pl.Int64, "reason": pl.String, "text": pl.String}
TOO_LONG = f"the row is longer than {MAX_LINE_BYTES >> 20} MB, which is the limit"


class Rejected(NamedTuple):
    line: int
    reason: str
    text: str = ""  # The row as shown to the user. It never includes an unused column.

    def error(
        self, name: str, lines_before: int = 0, unit: str = "line", skippable: bool = True
    ) -> InputError:
        advice = ". --skip-bad-rows leaves such rows out" if skippable else ""
        if self.reason.endswith(NO_NUMBER) and skippable:
            advice += ", and --type categorical takes the labels as classes"
        return InputError(f"{name}, {unit} {lines_before + self.line}: {self.reason}{advice}")


@dataclass
class Cells:
    frame: pl.DataFrame  # `LINE`, and the columns under `column_names`.
    rejected: list[Rejected] = field(default_factory=list)
    lines: int = 0
    tail: bytes = b""  # A last record whose quote is still open.
    tidy: bool = False  # No cell can need trimming.
    lines_before: int = 0
    objects: Iterable[tuple[int, Any]] | None = None  # In place of the frame, for exports in JSON.


@dataclass
class Table:
    """An open file, sheet or frame."""

    name: str
    layout: Layout
    chunks: Iterator[Cells]
    unit: str = "line"
    splittable: bool = False  # Each line is one row of UTF-8 text.
    worker: str | None = None  # The table's worker, where there is one per file or per sheet.
    types: dict[str, str] = field(default_factory=dict)  # By role, of ids and labels that are not text.


def column_names(layout: Layout, width: int = 0) -> list[str]:
    """The header's names, made distinct and as many as the rows have cells."""
    names: dict[str, None] = {}
    for place in range(max(width, layout.width, len(layout.names))):
        name = layout.names[place] if place < len(layout.names) else ""
        names[name if name and name not in names else f"\0{place}"] = None
    return list(names)


def numbered(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.hstack([pl.Series(LINE, np.arange(1, len(frame) + 1, dtype=np.int64))])


def quoted_task(task: str) -> str:
    """As a message names a task, with its property if it has one."""
    return repr(task.replace(PROPERTY_SEPARATOR, ", "))


def count_lines(data: bytes) -> int:
    return data.count(b"\n") + (data[-1:] not in b"\n")
