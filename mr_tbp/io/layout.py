"""How a table is laid out, as told by its first lines."""

import csv
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Any

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.columns import CLAIMS, candidates, choose_columns, export_of, find_columns, plain
from mr_tbp.io.options import MAX_COLUMNS, MAX_LINE_BYTES, ReadOptions
from mr_tbp.io.values import Spelling, decimal_mark

BOM = b"\xef\xbb\xbf"
TITLE_ROWS = 50  # The header is among this many first rows.
SAMPLE_ROWS = 1000

_QUESTIONS = "question", "questionid", "attribute", "aspect", "criterion", "dimension", "field", "metric"

Grid = list[list[str]]


class NoHeader(InputError):
    """The lines so far hold no header that says what the columns are."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names  # Of the likeliest header.


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]  # The header's cells, or the keys of JSON objects.
    shape: str = "rows"  # Or "wide", or the name of an export.
    columns: dict[str, str] = field(default_factory=dict)  # Names by role.
    spelling: Spelling = field(default_factory=Spelling)
    separator: str | None = None  # None for JSON Lines, and for tables that are not text.
    width: int = 0  # More than the header's where every row ends with a separator.
    header_lines: int = 0  # With any title.
    header_bytes: int = 0
    preamble: tuple[str, ...] = ()  # The text of those lines.
    multiline: bool = False  # A line break was seen inside quotes.

    @property
    def private(self) -> bool:
        """Whether a whole row may hold what must not reach the output."""
        return self.shape != "rows" or bool(set(self.names) - {"", *self.columns.values()})

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Layout":
        def frozen(fields: dict) -> dict:
            return {
                name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
            }

        fields = frozen(json.loads(text))
        return cls(spelling=Spelling(**frozen(fields.pop("spelling"))), **fields)


def detect_layout(
    head: bytes, options: ReadOptions, name: str = "the input", roles: Sequence[str] = CLAIMS
) -> Layout:
    """From the first whole lines of CSV, TSV or JSON Lines, in UTF-8."""
    lines = head.split(b"\n", 4 * SAMPLE_ROWS)[: 4 * SAMPLE_ROWS]
    text = [line.removeprefix(BOM).decode(errors="replace") + "\n" for line in lines]
    first = next((line.strip() for line in text if line.strip()), None)
    if first is None:
        raise NoHeader(f"{name} is empty")
    if "\0" in first:
        raise InputError(f"{name} is not a text file, nor Parquet, xlsx or gzip")
    if first.startswith("{") or sum(line.startswith('{"') for line in text[:3]) > 1:
        return _json_layout(lines, options, name, roles)
    for number, line in enumerate(text[:3], 1):
        if re.match(r"\s*\[\s*(\{|$)", line):
            raise InputError(f"{name} has JSON from line {number}; remove the text around it")

    allow_long_fields()
    separator = _separator(text, options, roles)
    rows, ends = _grid(text, separator, SAMPLE_ROWS)
    layout = table_layout(rows, options, name, roles, {";": ".,", ",": ""}.get(separator, ","))
    taken = ends[layout.header_lines - 1] if layout.header_lines else 0
    return replace(
        layout,
        separator=separator,
        header_lines=taken,
        header_bytes=min(len(head), sum(map(len, lines[:taken])) + taken),
        preamble=tuple(line.strip() for line in text[:taken]),
        multiline=ends[-1] > len(ends),
    )


def allow_long_fields() -> None:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))


def _grid(text: list[str], separator: str, count: int) -> tuple[Grid, list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(
        (line.replace("\r", " ") for line in text), delimiter=separator, skipinitialspace=True
    )
    rows, ends = [], []
    for row in islice(reader, count):
        rows.append([cell.strip() for cell in row[: MAX_COLUMNS + 1]])
        ends.append(reader.line_num)
    return rows, ends


def _separator(text: list[str], options: ReadOptions, roles: Sequence[str]) -> str:
    """The one that reveals a header, or else the one that splits the rows most evenly."""
    evenness = {}
    for separator in ",\t;|":
        rows = _grid(text, separator, TITLE_ROWS)[0]
        if any(_recognised(row, options, roles) for row in rows):
            return separator
        widths = Counter(len(row) for row in rows if len(row) > 1)
        evenness[separator] = max(widths.values(), default=0), separator != ","
    return max(evenness, key=lambda separator: evenness[separator])


def _recognised(row: list[str], options: ReadOptions, roles: Sequence[str]) -> bool:
    return all(find_columns(row, roles, options).values()) or (roles == CLAIMS and bool(export_of(row)))


def table_layout(
    rows: Grid, options: ReadOptions, name: str, roles: Sequence[str], doubtful: str = "", titled: bool = True
) -> Layout:
    """From a table's first rows. Unless `titled`, the very first is the header."""
    top = _header_row(rows[:TITLE_ROWS], options, roles) if titled else 0
    names, body = rows[top], [row for row in rows[top + 1 :] if any(row)]
    width = max(map(len, rows[top:]))
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit")
    spelling = Spelling(options.decimal, doubtful, options.missing)
    usual_width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    layout = Layout(tuple(names), spelling=spelling, width=max(len(names), usual_width), header_lines=top + 1)

    if roles == CLAIMS and not options.wide and (export := export_of(names)):
        return replace(layout, shape=export)
    try:
        if options.wide:
            raise InputError(f"{name} is no sheet of tasks by workers")
        columns = choose_columns(names, roles, options, name)
    except InputError as error:
        from mr_tbp.io.wide import wide_layout

        if roles == CLAIMS and (
            wide := wide_layout(replace(layout, width=width), body, options, name, titled)
        ):
            return wide
        if _recognised(names, options, roles):
            raise
        hint = " (or --wide, if each column is a worker)" * (
            roles == CLAIMS and len(names) > 2 and not options.wide
        )
        if titled and not any(find_columns(names, roles, options).values()):
            hint += f". If the file has no header, add one such as {','.join(roles)}"
        raise NoHeader(f"{error}{hint}", names) from None
    _check_ids(names, body, columns, name)
    if roles == CLAIMS and not options.task and "property" not in columns:
        _check_one_question(names, body, columns, name)
    place = names.index(columns[roles[-1]])
    labels = pl.Series([row[place] for row in body if len(row) > place], dtype=pl.String)
    spelling = replace(spelling, decimal=options.decimal or decimal_mark(labels))
    return replace(layout, columns=columns, spelling=spelling)


def _check_ids(names: list[str], body: Grid, columns: dict[str, str], name: str) -> None:
    """Excel saves long numbers rounded, which makes different ids alike."""
    for role in columns.keys() & {"task", "worker"}:
        place = names.index(columns[role])
        for cell in {row[place] for row in body if len(row) > place and "E+" in row[place]}:
            if re.fullmatch(r"[0-9]([.,][0-9]+)?E\+[0-9]{2}", cell):
                raise InputError(
                    f"{name}: the {role} {cell!r} is a long id that a spreadsheet has rounded; "
                    "save the file again with that column as text"
                )


def _check_one_question(names: list[str], body: Grid, columns: dict[str, str], name: str) -> None:
    """A worker's answers to several questions on one task would pass for repeats, and be merged."""
    task, worker = names.index(columns["task"]), names.index(columns["worker"])
    for place, column in enumerate(names):
        if plain(column) in _QUESTIONS and column not in columns.values():
            asked = {
                (row[task], row[worker], row[place]) for row in body if len(row) > max(task, worker, place)
            }
            if len(asked) > len({claim[:2] for claim in asked}):
                raise InputError(
                    f"{name}: a worker answers one task under several values of {column}. Keep those "
                    f"apart with --property {column}, or take them as repeats with --task {columns['task']}"
                )


def _header_row(rows: Grid, options: ReadOptions, roles: Sequence[str]) -> int:
    for place, row in enumerate(rows):
        if _recognised(row, options, roles):
            return place
    # A title fills few of the columns. So may the first row of a sheet with no header, but with labels.
    used = len({place for row in rows for place, cell in enumerate(row) if cell})
    for least in max(2, used - 1), max(2, used // 2 + 1), 0:
        for place, row in enumerate(rows):
            filled = [cell for cell in row if cell]
            below = {cell for later in rows[place + 1 :] for cell in later}
            labels = below.issuperset(filled[1:] or filled) or not "".join(filled).strip("0123456789.,-")
            if filled and (len(filled) >= least or labels or candidates("task", row[:1], options)):
                return place
    return 0


def _json_layout(lines: list[bytes], options: ReadOptions, name: str, roles: Sequence[str]) -> Layout:
    from mr_tbp.io.json_text import loads

    records, failure = [], None
    for number, line in enumerate(lines[:SAMPLE_ROWS], 1):
        try:
            if line.strip() and isinstance(record := loads(line), dict):
                records.append(record)
        except ValueError as error:
            failure = failure or f"{name}, line {number}: {error}"
    if failure and not records:
        raise InputError(failure)
    return records_layout(records, options, name, roles)


def records_layout(values: list[Any], options: ReadOptions, name: str, roles: Sequence[str]) -> Layout:
    """From the first values of a JSON file."""
    from mr_tbp.io.json_text import export_of_record, scalar_text

    records = [value for value in values if isinstance(value, dict)]
    if not records:
        raise NoHeader(f"{name} holds no JSON object")
    names = list(dict.fromkeys(str(scalar_text(key)) for record in records for key in record))[
        : MAX_COLUMNS + 1
    ]
    if roles == CLAIMS and (export := export_of_record(records[0])):
        return Layout(tuple(names), export, spelling=Spelling(options.decimal, missing=options.missing))
    rows = [[scalar_text(record.get(key)) or "" for key in names] for record in records]
    return replace(table_layout([names, *rows], options, name, roles, titled=False), header_lines=0)
