"""What the exports share: an answer, and the choice among its fields."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import reduce
from operator import and_
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import LINE, Cells, Rejected, Table
from mr_tbp.io.read.formats.json_text import scalar_text
from mr_tbp.io.read.layouts.columns import listed, named
from mr_tbp.io.read.layouts.nested import NOT_MERGED, parsed, shape_of, under
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.pseudonyms import Pseudonyms
from mr_tbp.io.read.unnest import JOINT
from mr_tbp.kinds.values import as_text, trimmed

Labels = dict[str, list[Any]]  # By field. Several labels in one field are several claims.
SHAPE = "no label, but "
_PLACES = re.compile(r"(?i)box|point|coord|span|position|location|click|rect|offset")


@dataclass(frozen=True)
class Unusable:
    """Stands in a field in place of a label."""

    why: str


def drawn(shape: str) -> Unusable:
    return Unusable(SHAPE + shape)


class Answer(NamedTuple):
    line: int
    task: str | None
    worker: str | None
    fields: Labels
    left_out: str | None = None  # Why it does not count.
    gold: Mapping[str, str | None] = MappingProxyType({})
    is_gold: bool = False
    property: str | None = None
    optional: bool = False  # It is no task at all unless it has the chosen field.
    absent: str | None = None  # The workflow in which the worker saw nothing.
    # For exports whose ids hold only within one install, project or job.
    origin: str | None = None  # The file, or the folder of a file per annotation.
    project: str | None = None
    data: Mapping[str, str] = MappingProxyType({})  # What the task shows.
    identity: str | None = None  # Of answers with one identity, the last updated counts.
    updated: str = ""


class Fields:
    """`wanted` is a field's name or any of its dotted parts. A pattern or a list gives properties."""

    def __init__(self, wanted: str | None) -> None:
        self._wanted = wanted
        self._several = bool(wanted and ("*" in wanted or "," in wanted))
        self._matches: dict[str, bool] = {}
        self._answered: dict[str, None] = {}
        self._drawn: dict[str, None] = {}

    def chosen(self, fields: Labels) -> list[str]:
        for name, labels in fields.items():
            if labels:
                self._answered[name] = None
                if isinstance(labels[0], Unusable) and labels[0].why.startswith(SHAPE):
                    self._drawn[name] = None
            if name not in self._matches:
                self._matches[name] = self._wanted is None or matches(self._wanted, name)
        if self._wanted in fields:
            return [self._wanted]
        return [name for name in fields if self._matches[name]]

    def among(self, tasks: Sequence[Any], columns: Mapping[str, Iterable[Any]]) -> list[str]:
        """The columns that may be answers. The others are inputs, which never differ within a task."""
        if self._wanted:
            return list(columns)
        if known := [name for name in self._answered if name in columns]:
            return known

        def varies(values: Iterable[Any]) -> bool:
            first: dict[Any, Any] = {}
            return any(
                first.setdefault(task, value) != value for task, value in zip(tasks, values, strict=True)
            )

        return [name for name, values in columns.items() if varies(values)] or list(columns)

    def check(self, complete: bool = False) -> list[str]:
        """The fields that are read. Raises if the choice is ambiguous or, once `complete`, matches none."""
        found = [name for name in self._answered if self._matches[name]]
        shapes = f". Of those, {listed(self._drawn)} cannot be read: {NOT_MERGED}" * bool(self._drawn)
        if len(found) > 1 and not self._several and self._wanted not in found:
            raise InputError(
                f"several fields could be the answer: {listed(found, 60)}. Choose one with --label{shapes}"
            )
        for wanted in str(self._wanted).split(",") if complete and self._answered and self._wanted else ():
            if self._wanted not in found and not any(matches(wanted, name) for name in found):
                raise InputError(
                    f"the export has no answers in {wanted!r}; "
                    f"its fields are {listed(self._answered)}{shapes}"
                )
        return [name for name in found if name == self._wanted] or found


@dataclass
class Reading:
    """What the readers of one run share."""

    options: ReadOptions
    fields: Fields
    pseudonyms: Pseudonyms
    roles: dict[str, str] = field(default_factory=dict)  # In words, where each comes from.
    seen: set[str] = field(default_factory=set)  # The ids of rows that a later export may repeat.
    jobs: dict[Path, str] = field(default_factory=dict)  # A name for the folder of each.
    dropped: Counter[str] = field(default_factory=Counter)

    def ids(self, table: Table, task: str, worker: str) -> tuple[list[str], str]:
        """The task's and the worker's columns: those that the user named, or else the platform's own."""
        key = [column(name, table) for name in self.options.given("task") or [task]]
        worker = column(self.options.worker or worker, table)
        self.note(key, worker)
        return key, worker

    def note(self, task: Iterable[str], worker: str | None) -> None:
        self.roles |= {"task": " + ".join(task), "worker": worker or ""}
        if self.options.property:
            self.roles["property"] = self.options.property


def matches(wanted: str, name: str) -> bool:
    if "," in wanted:
        return any(matches(part, name) for part in wanted.split(","))
    wanted = wanted.strip()
    if "*" in wanted:
        return any(fnmatchcase(name.casefold(), start + wanted.casefold()) for start in ("", "*[.:]"))
    parts = iter(re.split(r"[.:/]", name.casefold()))
    return all(part in parts for part in re.split(r"[.:/]", wanted.casefold()))


def flatten(name: str, value: Any, fields: Labels) -> Labels:
    """Add a JSON value's leaves under dotted names. Options that are true or false give the true ones."""
    if isinstance(value, str) and ("{" in value or value.startswith("[[")):
        value = parsed(value)
    if (shape := shape_of(value)) and (isinstance(value, dict) or _PLACES.search(name)):
        fields.setdefault(name, []).append(drawn(shape))
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, list) and (shape := shape_of(item)):
                fields.setdefault(name, []).append(drawn(shape))
            else:
                flatten(name, item, fields)
    elif isinstance(value, Unusable):
        fields.setdefault(name, []).append(value)
    elif not isinstance(value, dict):
        text = scalar_text(value)
        fields.setdefault(name, []).extend([text] if text else [])
    elif len(value) > 1 and all(isinstance(item, bool) for item in value.values()):
        fields.setdefault(name, []).extend(scalar_text(option) for option, on in value.items() if on)
    else:
        for key, item in value.items():
            flatten(f"{name}.{scalar_text(key)}".removeprefix("."), item, fields)
    return fields


def shape_in(value: Any) -> str | None:
    return next(filter(None, map(shape_of, value)), None) if isinstance(value, list) else None


def picked(paths: Sequence[str], *records: Any) -> str | None:
    """An id from these keys or dotted paths, each looked for in one record after another."""

    def one(path: str) -> str | None:
        keys = path.split(".")
        for record in records:
            if isinstance(record, dict) and (path in record or keys[0] in record):
                return scalar_text(record[path] if path in record else under(record, keys))
        raise KeyError(path)

    return one_id(list(map(one, paths)))


def one_id(parts: Sequence[str | None]) -> str | None:
    return JOINT.join(part or "" for part in parts) if any(parts) else None


def each_record(
    cells: Cells, table: Table, platform: str, read: Callable[[int, dict[str, Any]], Iterable[Answer]]
) -> Iterator[Answer | Rejected]:
    """The answers of each JSON object, or of each row where the objects were saved as a table."""
    rows = cells.objects
    if rows is None:
        texts = records(filled(cells, table.layout.names))
        rows = ((line, {key: parsed(cell) for key, cell in row.items()}) for line, row in texts)
    for line, record in rows:
        try:
            yield from list(read(line, record))
        except InputError:
            raise
        except ValueError as error:
            yield Rejected(line, str(error))
        except (AttributeError, KeyError, TypeError) as error:
            lacks = f": it lacks {error}" if isinstance(error, KeyError) else ""
            yield Rejected(line, f"this is not a record as {platform} exports it{lacks}")


def column(wanted: str, table: Table) -> str:
    found = named(wanted, table.layout.names)
    if not found:
        raise no_column(wanted, table)
    return found[0]


def no_column(wanted: str, table: Table) -> InputError:
    return InputError(
        f"{table.name} has no column {wanted!r}; its columns are {listed(table.layout.names, 60)}"
    )


def optional(wanted: str | None, table: Table) -> str | None:
    return next(iter(named(wanted, table.layout.names)), None) if wanted else None


def filled(cells: Cells, names: Iterable[str | None]) -> pl.DataFrame:
    """The rows that are not empty: `LINE` in the file, and these columns as trimmed text or null."""
    kept = [name for name in dict.fromkeys(names) if name and name in cells.frame.columns]
    columns = [trimmed(as_text(cells.frame[name])) for name in kept]
    empty = reduce(and_, (column.is_null() for column in columns))
    # Files joined end to end repeat their header.
    header = reduce(and_, (column.eq_missing(column.name) for column in columns[1:] or columns))
    return pl.DataFrame([cells.frame[LINE].cast(pl.Int64) + cells.lines_before, *columns]).filter(
        ~(empty | header)
    )


def records(frame: pl.DataFrame) -> Iterator[tuple[int, dict[Any, Any]]]:
    """Each row of what `filled` gave, with its line."""
    return ((row.pop(LINE), row) for row in frame.iter_rows(named=True))


def is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "1")
