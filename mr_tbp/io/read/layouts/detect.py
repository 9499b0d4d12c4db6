"""A table's layout, as told by its first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from types import MappingProxyType
from typing import Any

from mr_tbp.errors import InputError
from mr_tbp.io.read.formats.delimited import csv_rows
from mr_tbp.io.read.formats.json_text import cell_text, export_of_record, loads, scalar_text
from mr_tbp.io.read.layouts.columns import CLAIMS, candidates, export_of, find_columns
from mr_tbp.io.read.layouts.layout import BOM, HIVE_SEPARATOR, Constants, Grid, Layout, NoHeader
from mr_tbp.io.read.layouts.long import Misread, long_layout
from mr_tbp.io.read.layouts.pairs import pairs_layout, side_columns
from mr_tbp.io.read.layouts.surveys import is_qualtrics
from mr_tbp.io.read.layouts.wide import wide_layout
from mr_tbp.io.read.options import MAX_COLUMNS, ReadOptions

TITLE_ROWS = 50  # The header is among this many first rows.
SAMPLE_ROWS = 1000
UNPARTITIONED: Constants = MappingProxyType({})


def detect_layout(
    head: bytes,
    options: ReadOptions,
    name: str = "the input",
    roles: Sequence[str] = CLAIMS,
    partition: Constants = UNPARTITIONED,
) -> Layout:
    """The layout, judged from the first whole lines of CSV, TSV or JSON Lines in UTF-8."""
    lines = head.split(b"\n", 4 * SAMPLE_ROWS)[: 4 * SAMPLE_ROWS]
    text = [line.removeprefix(BOM).decode(errors="replace") + "\n" for line in lines]
    first = next((line.strip() for line in text if line.strip()), None)
    if first is None:
        raise NoHeader(f"{name} is empty")
    if "\0" in first:
        raise InputError(f"{name} is not a text file, nor Parquet, xlsx or gzip")
    if first.startswith("{") or sum(line.startswith('{"') for line in text[:3]) > 1:
        return _json_layout(lines, options, name, roles, partition)
    for number, line in enumerate(text[:3], 1):
        if re.match(r"\s*\[\s*(\{|$)", line):
            if number == 1:
                raise InputError(
                    f"{name} is a JSON array, and not an object a line; convert it with `jq -c '.[]'`"
                )
            raise InputError(f"{name} has JSON from line {number}; remove the text around it")

    separator = HIVE_SEPARATOR if HIVE_SEPARATOR in first else _separator(text, options, roles)
    rows, ends = _grid(text, separator, SAMPLE_ROWS)
    # Between commas, 1,200 can only be twelve hundred. Files with semicolons may use either mark for either.
    doubtful = {";": ".,", ",": ""}.get(separator, ",")
    layout = table_layout(rows, options, name, roles, partition, doubtful)
    taken = ends[layout.header_lines - 1] if layout.header_lines else 0
    return replace(
        layout,
        separator=separator,
        header_lines=taken,
        header_bytes=min(len(head), sum(map(len, lines[:taken])) + taken),
        preamble=tuple(line.strip() for line in text[:taken]),
        multiline=ends[-1] > len(ends),
    )


def _grid(text: list[str], separator: str, count: int) -> tuple[Grid, list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv_rows((line.replace("\r", " ") for line in text), separator)
    rows, ends = [], []
    for row in islice(reader, count):
        rows.append([cell.strip() for cell in row[: MAX_COLUMNS + 1]])
        ends.append(reader.line_num)
    return rows, ends


def _separator(text: list[str], options: ReadOptions, roles: Sequence[str]) -> str:
    """The separator that reveals a header, or else the one that splits the rows most evenly."""
    evenness = {}
    for separator in ",\t;|":
        rows = _grid(text, separator, TITLE_ROWS)[0]
        if any(_recognised(row, options, roles) for row in rows):
            return separator
        widths = Counter(len(row) for row in rows if len(row) > 1)
        evenness[separator] = max(widths.values(), default=0), separator != ","
    return max(evenness, key=lambda separator: evenness[separator])


def _recognised(row: list[str], options: ReadOptions, roles: Sequence[str]) -> bool:
    special = roles == CLAIMS and bool(export_of(row) or side_columns(row))
    return special or all(find_columns(row, roles, options).values())


def table_layout(
    rows: Grid,
    options: ReadOptions,
    name: str,
    roles: Sequence[str],
    partition: Constants = UNPARTITIONED,
    doubtful: str = "",
    titled: bool = True,
) -> Layout:
    """The layout, judged from a table's first rows. If `titled`, a title may stand above the header."""
    if titled and roles == CLAIMS and (numbered := _by_number(rows, options, partition)):
        names, options, header_lines = numbered
    else:
        header_lines = 1 + (_header_row(rows[:TITLE_ROWS], options, roles) if titled else 0)
        names = rows[header_lines - 1]
    body = [row for row in rows[header_lines:] if any(row)]
    width = max(map(len, [names, *body]))
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit")
    usual_width = max(len(names), Counter(map(len, body)).most_common(1)[0][0] if body else 0)
    spelling = options.spelling(doubtful)
    layout = Layout(tuple(names), spelling=spelling, width=usual_width, header_lines=header_lines)

    if roles == CLAIMS and not options.wide:
        if export := export_of(names):
            return replace(layout, shape=export)
        if pairs := pairs_layout(layout, body, options, name, partition):
            return pairs
    try:
        if options.wide:
            raise InputError(
                f"{name} is no sheet of tasks by workers" if body else f"{name} has only a header"
            )
        return long_layout(layout, body, options, name, roles, partition)
    except Misread:
        raise
    except InputError as error:
        if (
            roles == CLAIMS
            and header_lines
            and (wide := wide_layout(replace(layout, width=width), body, options, name, titled, partition))
        ):
            return wide
        if _recognised(names, options, roles):
            raise
        raise NoHeader(f"{error}{_hint(names, options, roles, titled)}", names) from None


def _hint(names: list[str], options: ReadOptions, roles: Sequence[str], titled: bool) -> str:
    found, hint = find_columns(names, roles, options), ""
    if roles == CLAIMS and not (found["worker"] or options.worker or options.wide or options.worker_per):
        hint += ". Or say --wide if each column is a worker, or --worker-per file, sheet or row"
    if titled and not any(found.values()):
        hint += f". If the file has no header, add one such as {','.join(roles)}"
        hint += ", or give the columns' numbers, as in --task 1 --worker 2 --label 3" * (roles == CLAIMS)
    return hint


def _by_number(
    rows: Grid, options: ReadOptions, partition: Constants
) -> tuple[list[str], ReadOptions, int] | None:
    """If the flags count columns from 1: names for them, the flags in those names, and the header lines."""
    first = next(filter(any, rows), [])
    flags = {role: options.given(role) for role in (*CLAIMS, "property") if options.given(role)}
    own = [(role, given) for role, some in flags.items() for given in some if given not in partition]
    if (
        options.wide
        or not own
        or not all(given.isdecimal() and 0 < int(given) <= len(first) for _, given in own)
    ):
        return None
    headed = any(candidates(role, first) for role in CLAIMS)
    counted = list(filter(None, first)) == [str(place) for place in range(len(list(filter(None, first))))]
    if all(given in first for _, given in own) and (headed or counted):  # As pandas heads a table from 0.
        return None
    renamed: dict[str, Any] = {
        role: tuple(given if given in partition else f"column {int(given)}" for given in some)
        for role, some in flags.items()
    }
    headed = any(candidates(role, [first[int(given) - 1]]) for role, given in own)
    names = [f"column {place + 1}" for place in range(len(first))]
    return names, replace(options, **renamed), rows.index(first) + 1 if headed else 0


def _header_row(rows: Grid, options: ReadOptions, roles: Sequence[str]) -> int:
    for place, row in enumerate(rows):
        if _recognised(row, options, roles) or is_qualtrics(row):
            return place
    # Skip rows that fill few columns, as titles do, unless their cells look like the labels below.
    used = len({place for row in rows for place, cell in enumerate(row) if cell})
    for least in max(2, used - 1), max(2, used // 2 + 1), 0:
        for place, row in enumerate(rows):
            filled = [cell for cell in row if cell]
            below = {cell for later in rows[place + 1 :] for cell in later}
            labels = below.issuperset(filled[1:] or filled) or not "".join(filled).strip("0123456789.,-")
            if filled and (len(filled) >= least or labels or candidates("task", row[:1], options)):
                return place
    return 0


def _json_layout(
    lines: list[bytes], options: ReadOptions, name: str, roles: Sequence[str], partition: Constants
) -> Layout:
    records, failure = [], None
    for number, line in enumerate(lines[:SAMPLE_ROWS], 1):
        try:
            if line.strip() and isinstance(record := loads(line), dict):
                records.append(record)
        except ValueError as error:
            failure = failure or f"{name}, line {number}: {error}"
    if failure and not records:
        raise InputError(failure)
    return records_layout(records, options, name, roles, partition)


def records_layout(
    values: list[Any], options: ReadOptions, name: str, roles: Sequence[str], partition: Constants
) -> Layout:
    """The layout, judged from the first values of a JSON file."""
    records = [value for value in values if isinstance(value, dict)]
    if not records:
        raise NoHeader(f"{name} holds no JSON object")
    keys = dict.fromkeys(key for record in records for key in record)
    names = list(dict.fromkeys(str(scalar_text(key)) for key in keys))[: MAX_COLUMNS + 1]
    if roles == CLAIMS and not options.wide and (export := export_of_record(records[0])):
        return Layout(tuple(names), export, spelling=options.spelling())
    rows = [[cell_text(record.get(key)) or "" for key in names] for record in records]
    return replace(
        table_layout([names, *rows], options, name, roles, partition, titled=False), header_lines=0
    )
