"""Lines of CSV or TSV as cells: by Polars where they are well formed, or else row by row."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from mr_tbp.io.read.cells import LINE, NOT_UTF8, Cells, Rejected, column_names, count_lines, numbered
from mr_tbp.io.read.layouts.layout import BOM, HIVE_SEPARATOR, Layout
from mr_tbp.io.read.options import MAX_LINE_BYTES


def csv_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))
    quote = None if separator == HIVE_SEPARATOR else '"'
    return csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict)


def _tidy(data: bytes, layout: Layout) -> bool:
    marks = b" \t\v\f\"'\x1f[{(".replace(str(layout.separator).encode(), b"")
    return data.isascii() and not any(mark in data for mark in marks)


def quick_csv(data: bytes, layout: Layout, final: bool) -> Cells | None:
    assert layout.separator
    quoted, tail = b'"' in data and layout.separator != HIVE_SEPARATOR, b""
    if b"\r" in data and data.count(b"\r") > data.count(b"\r\n"):
        return None
    if quoted:
        end = _well_quoted(data, layout.separator)
        if not end or (final and end < len(data)):
            return None
        data, tail = data[:end], data[end:]
    names = column_names(layout)
    if len(names) > 16 and data.count(b"\n") * len(names) > 8 * len(data):
        return None  # Polars would pad each of many empty lines to the full width.
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=layout.separator,
            quote_char='"' if quoted else None,
            schema=dict.fromkeys(names, pl.String),
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        return None
    if any(frame[name].count() for name in names[len(layout.names) :]) or _may_be_cut_short(frame, layout):
        return None
    lines = count_lines(data) if quoted else len(frame)
    frame = numbered(frame)
    if lines != len(frame):
        breaks = pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n", literal=True)).cast(pl.Int64)
        frame = frame.with_columns(pl.col(LINE) + breaks.cum_sum() - breaks)
    return Cells(frame, [], lines, tail, _tidy(data, layout))


def _well_quoted(data: bytes, separator: str) -> int:
    """Where the last whole record ends, or 0 if a quote stands where Polars might misread it."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    borders = np.zeros(256, bool)
    borders[list(f'{separator}"\r\n'.encode())] = True
    # Quotes open and close in turn, and a doubled one closes and opens.
    for outside in quotes[::2] - 1, quotes[1::2] + 1:
        if not borders[text.take(outside, mode="clip")].all():
            return 0
    end, count = len(data), len(quotes)
    while count % 2:
        end = data.rfind(b"\n", 0, quotes[count - 1]) + 1
        count = int(np.searchsorted(quotes, end))
    return end


def _may_be_cut_short(frame: pl.DataFrame, layout: Layout) -> bool:
    """Whether a line has only one cell, as a footer does. Polars pads it, so it would pass for a task."""
    if frame.width < 2 or not frame.to_series(1).has_nulls() or layout.shape == "wide":
        return False
    first, *others = frame.columns
    return bool(
        frame.select((pl.all_horizontal(pl.col(others).is_null()) & pl.col(first).is_not_null()).any()).item()
    )


def careful_csv(data: bytes, layout: Layout, final: bool) -> Cells:
    raw = data.removeprefix(BOM).split(b"\n")
    if not raw[-1]:
        raw.pop()
    lines = [line.decode(errors="surrogateescape") + "\n" for line in raw]
    names, wanted = column_names(layout), len(layout.names)
    used = [place for place, name in enumerate(names) if name in layout.used]
    used = used if layout.shape == "rows" else list(range(wanted))
    columns: list[list[str | None]] = [[] for _ in used]
    numbers, rejected, consumed, plain = [], [], len(lines), data.isascii()

    for start, end, row in _records(lines, layout):
        if row is None and end > len(lines) and not final and sum(map(len, raw[start:])) < MAX_LINE_BYTES:
            consumed = start
            break
        if row == []:
            continue
        reason = None
        if row is None:
            reason, end = (
                "a quote is not closed, text follows its end, or a carriage return is astray",
                start + 1,
            )
        elif len(row) != wanted and (any(map(str.strip, row[wanted:])) or _lone(row, layout)):
            reason = f"the row has {len(row)} field{'s' * (len(row) > 1)}, and the header has {wanted}"
        else:
            row += [""] * (wanted - len(row))
            if not plain and re.search("[\udc80-\udcff]", "".join(row[place] for place in used)):
                reason = NOT_UTF8
        if reason or row is None:
            text = "" if layout.private else b"\n".join(raw[start:end]).decode(errors="replace").strip()
            rejected.append(Rejected(start + 1, str(reason), text))
            continue
        numbers.append(start + 1)
        for column, place in zip(columns, used, strict=True):
            column.append(row[place] or None)

    series = [pl.Series(names[place], column, pl.String) for place, column in zip(used, columns, strict=True)]
    tail = b"".join(line + b"\n" for line in raw[consumed:])
    frame = pl.DataFrame([*series, pl.Series(LINE, numbers, pl.Int64)])
    return Cells(frame, rejected, consumed, tail, _tidy(data, layout))


def _lone(row: list[str], layout: Layout) -> bool:
    return len(row) == 1 and bool(row[0].strip()) and layout.shape != "wide"


def _records(lines: list[str], layout: Layout) -> Iterator[tuple[int, int, list[str] | None]]:
    """Each record's span of lines and its cells. A broken one has none, and costs only its first line.

    One that is still open where the lines end has a span that goes past them.
    """
    separator = str(layout.separator)
    padding = re.compile(rf'(?<=") +(?=[{separator}\r\n])')

    start = end = 0
    row: list[str] | None

    def reader(source: Iterable[str]) -> Iterator[list[str]]:
        return csv_rows(source, separator, strict=True)

    def feed(first: int) -> Iterator[str]:
        nonlocal end
        for end in range(first + 1, len(lines) + 1):
            yield lines[end - 1]
        end = len(lines) + 1

    while start < len(lines):
        try:
            for cells in reader(feed(start)):
                yield start, end, cells
                start = end
        except csv.Error:
            try:
                row = next(reader([padding.sub("", lines[start])]))
            except csv.Error:
                # Many programs write TSV without quoting, so a quote there may be plain text.
                unquoted = lines[start].rstrip("\r\n").split(separator)
                fits = separator == "\t" and len(unquoted) == len(layout.names) and end <= len(lines)
                row = unquoted if fits else None
            yield start, end if row is None else start + 1, row
            start += 1
