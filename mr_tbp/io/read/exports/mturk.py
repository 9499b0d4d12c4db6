"""Mechanical Turk's batch results: a row per assignment, which may hold many items."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, starmap
from typing import Any

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import Cells, Rejected, Table
from mr_tbp.io.read.exports.answers import (
    Answer,
    Labels,
    Reading,
    column,
    filled,
    flatten,
    no_column,
    optional,
)
from mr_tbp.io.read.exports.forms import Forms, Sheet
from mr_tbp.io.read.formats.json_text import loads
from mr_tbp.io.read.layouts.columns import plain
from mr_tbp.io.read.layouts.nested import OPENINGS, shape_named
from mr_tbp.io.read.unnest import joined

_NUMBERED = re.compile(r"([^.]*?[^.0-9_\-])[_\-]?([0-9]+)(\..*)?")
_NUMBERED_WITHIN = re.compile(r"([^.]*?[^.0-9_\-])[_\-]?([0-9]+)([^0-9].*)?")  # As in Q1Answer.


def answers(cells: Cells, table: Table, reading: Reading) -> Sheet:
    options = reading.options
    hit, worker = column("HITId", table), column(options.worker or "WorkerId", table)
    status, reject = optional("AssignmentStatus", table), optional("Reject", table)
    part = options.property and column(options.property, table)
    elements: dict[str, dict[str, str]] = {}  # The columns of each element of the form, by option.
    for name in table.layout.names:
        if name.casefold().startswith("answer."):
            element, _, option = name[len("Answer.") :].partition(".")
            elements.setdefault(element, {})[option] = name
    ids = [_task_columns(name, table) for name in options.given("task")] or [{"": hit}]
    reading.note(options.given("task") or [hit], worker)
    # Only numbered inputs show that Q1Answer and Q2Answer are one question on two items.
    within = any(
        name.startswith("Input.") and _NUMBERED_WITHIN.fullmatch(name[len("Input.") :])
        for name in table.layout.names
    )
    wanted = (options.label or "").casefold().removeprefix("answer.")
    given = [name for columns in elements.values() for name in columns.values()]
    rows = filled(
        cells, [hit, worker, status, reject, part, *(name for some in ids for name in some.values()), *given]
    )
    forms, tasks = Forms(rows, [status, reject, part, *given]), dict[str, pl.Series]()

    def task_of(item: str) -> pl.Series:
        if not _has_input(item, ids):
            raise InputError(
                f"{table.name}: --task names an input for each item of a HIT, and "
                + (f"there is none for item {item}" if item else "the answers are not numbered by item")
            )
        task = joined([rows[some.get(item) or some[""]] for some in ids])
        return task + f":{item}" if item and not any(item in some for some in ids) else task

    def read(line: int, row: dict[Any, Any]) -> Iterator[Answer | Rejected]:
        fields: Labels = {}
        try:
            for element, columns in elements.items():
                _add(
                    element,
                    {option: row[name] for option, name in columns.items()},
                    fields,
                    options.split is None,
                )
        except ValueError as error:
            yield Rejected(line, f"in Answer.taskAnswers, {error}")
            return
        # A reason typed under Reject is how a requester rejects in this file.
        rejected = (row.get(status) or "").lower() == "rejected" or row.get(reject)
        for item, names in _items(tuple(fields), wanted, within).items():
            own = {f"Answer.{field}": fields[name] for field, name in names.items()}
            if not reading.fields.chosen(own) or not (any(own.values()) or _has_input(item, ids)):
                continue
            if item not in tasks:
                tasks[item] = task_of(item)
            yield Answer(
                line,
                item,
                None,
                own,
                "rejected assignment" if rejected else None,
                property=row.get(part),
            )

    return Sheet(forms, chain.from_iterable(starmap(read, forms)), rows[worker], tasks)


def _has_input(item: str, ids: list[dict[str, str]]) -> bool:
    return all(item in some or "" in some for some in ids)


def _task_columns(wanted: str, table: Table) -> dict[str, str]:
    """By item: `--task Input.url` stands for Input.url_1, Input.url_2 and so on."""
    if whole := optional(f"Input.{wanted}", table) or optional(wanted, table):
        return {"": whole}
    found = {}
    for name in table.layout.names:
        match = _NUMBERED_WITHIN.fullmatch(name.removeprefix("Input."))
        if match and plain(match[1] + (match[3] or "")) == plain(wanted).removeprefix("input"):
            found[match[2]] = name
    if not found:
        raise no_column(wanted, table)
    return found


def _add(element: str, cells: dict[str, Any], fields: Labels, bars: bool) -> None:
    """With `bars`, a cell such as oak|elm is the ticked boxes of one question."""
    states = {option: (cell or "false").lower() for option, cell in cells.items()}
    if element == "taskAnswers":
        flatten("", loads(cells.get("") or "[]"), fields)
    elif len(cells) > 1 and set(states.values()) <= {"true", "false"}:
        flatten(element, {option: state == "true" for option, state in states.items()}, fields)
    elif shape_named(cells):
        flatten(element, cells if any(cells.values()) else None, fields)
    else:
        for option, cell in cells.items():
            ticked = cell.split("|") if bars and cell and not cell.startswith(OPENINGS) else cell
            flatten(f"{element}.{option}".removesuffix("."), None if cell in ("{}", "[]") else ticked, fields)


@lru_cache(64)
def _items(names: tuple[str, ...], wanted: str, within: bool) -> dict[str, dict[str, str]]:
    """By item, each field and its name in the form. x_1 and x_2 are the field x of two items."""
    parts = {
        name: (_NUMBERED_WITHIN if within else _NUMBERED).fullmatch(name)
        for name in names
        if name.casefold() != wanted
    }
    stems = {name: (match[1] + (match[3] or ""), match[2]) for name, match in parts.items() if match}
    counts = Counter(stem for stem, _ in stems.values())
    items: dict[str, dict[str, str]] = {}
    for name in names:
        field, item = stems[name] if name in stems and counts[stems[name][0]] > 1 else (name, "")
        items.setdefault(item, {})[field] = name
    return items
