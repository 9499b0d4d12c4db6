"""What the exports share: an answer, and the choice among its fields."""

import hashlib
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import reduce
from operator import and_
from types import MappingProxyType
from typing import Any, NamedTuple

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.cells import LINE, Cells, Table
from mr_tbp.io.columns import listed, named
from mr_tbp.io.json_text import scalar_text
from mr_tbp.io.values import as_text, trimmed

Labels = dict[str, list[Any]]  # By field. Several labels in one field are several claims.
_log = logging.getLogger("mr_tbp")


class Answer(NamedTuple):
    line: int
    task: str | None
    worker: str | None
    fields: Labels
    left_out: str | None = None  # Why it does not count.
    gold: Mapping[str, str | None] = MappingProxyType({})
    is_gold: bool = False
    property: str | None = None
    identity: str | None = None  # Of answers with one identity, the last updated counts.
    updated: str = ""
    optional: bool = False  # It is no task at all unless it has the chosen field.


class Fields:
    """`wanted` is a field's name or any of its dotted parts. A pattern makes each match a property."""

    def __init__(self, wanted: str | None) -> None:
        self._wanted = wanted
        self.several = bool(wanted and "*" in wanted)
        self._matches: dict[str, bool] = {}
        self._answered: dict[str, None] = {}

    def chosen(self, fields: Labels) -> list[str]:
        for name, labels in fields.items():
            if labels:
                self._answered[name] = None
            if name not in self._matches:
                self._matches[name] = self._wanted is None or matches(self._wanted, name)
        if self._wanted in fields:
            return [self._wanted]
        return [name for name in fields if self._matches[name]]

    def among(self, rows: Iterable[dict[str, Any]], task: str, names: list[str]) -> list[str]:
        """Where a task's inputs and its answers stand side by side: an input never differs within a task."""
        if self._wanted:
            return names
        if known := [name for name in self._answered if name in names]:
            return known
        first: dict[Any, dict[str, Any]] = {}
        varying: set[str] = set()
        for row in rows:
            other = first.setdefault(scalar_text(row.get(task)), row)
            varying.update(name for name in names if row.get(name) != other.get(name))
        return [name for name in names if name in varying] or names

    def check(self, complete: bool = False) -> None:
        found = [name for name in self._answered if self._matches[name]]
        if len(found) > 1 and not self.several and self._wanted not in found:
            raise InputError(
                f"several fields could be the answer: {listed(found, 60)}. Choose one with --label"
            )
        if complete and not found and self._answered:
            raise InputError(
                f"the export has no answers in {self._wanted!r}; its fields are {listed(self._answered)}"
            )
        if complete and found:
            _log.info(f"Reading the answers in {self._wanted if self._wanted in found else listed(found)}")


def matches(wanted: str, name: str) -> bool:
    if "*" in wanted:
        return any(fnmatchcase(name.casefold(), start + wanted.casefold()) for start in ("", "*[.:]"))
    parts = iter(re.split(r"[.:/]", name.casefold()))
    return all(part in parts for part in re.split(r"[.:/]", wanted.casefold()))


def flatten(name: str, value: Any, fields: Labels) -> Labels:
    """Add a JSON value's leaves under dotted names. Options that are true or false give the true ones."""
    if isinstance(value, list):
        for item in value:
            flatten(name, item, fields)
    elif not isinstance(value, dict):
        text = scalar_text(value)
        fields.setdefault(name, []).extend([text] if text else [])
    elif len(value) > 1 and all(isinstance(item, bool) for item in value.values()):
        fields.setdefault(name, []).extend(scalar_text(option) for option, on in value.items() if on)
    else:
        for key, item in value.items():
            flatten(f"{name}.{scalar_text(key)}".removeprefix("."), item, fields)
    return fields


def column(wanted: str, table: Table) -> str:
    found = named(wanted, table.layout.names)
    if not found:
        raise InputError(
            f"{table.name} has no column {wanted!r}; its columns are {listed(table.layout.names, 60)}"
        )
    return found[0]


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


def pseudonym(prefix: str, private: str) -> str:
    return f"{prefix}-{hashlib.sha256(private.encode()).hexdigest()[:12]}"
