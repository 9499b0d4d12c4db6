"""Mechanical Turk's batch results: a row per assignment, which may hold many items."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, starmap
from typing import Any

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.cells import Cells, Rejected, Table
from mr_tbp.io.columns import listed
from mr_tbp.io.exports.answers import Answer, Fields, Labels, column, filled, flatten, optional
from mr_tbp.io.exports.forms import Forms, Sheet
from mr_tbp.io.json_text import loads
from mr_tbp.io.options import ReadOptions

_NUMBERED = re.compile(r"([^.]*?[^.0-9_\-])[_\-]?([0-9]+)(\..*)?")


def answers(cells: Cells, table: Table, options: ReadOptions, choice: Fields) -> Sheet:
    hit, worker = column("HITId", table), column(options.worker or "WorkerId", table)
    status, reject = optional("AssignmentStatus", table), optional("Reject", table)
    part = options.property and column(options.property, table)
    elements: dict[str, dict[str, str]] = {}  # The columns of each element of the form, by option.
    for name in table.layout.names:
        if name.casefold().startswith("answer."):
            element, _, option = name[len("Answer.") :].partition(".")
            elements.setdefault(element, {})[option] = name
    ids = _task_columns(options.task, table)
    wanted = (options.label or "").casefold().removeprefix("answer.")
    given = [name for columns in elements.values() for name in columns.values()]
    rows = filled(cells, [hit, worker, status, reject, part, *ids.values(), *given])
    forms, tasks = Forms(rows, [status, reject, part, *given]), dict[str, pl.Series]()

    def read(line: int, row: dict[Any, Any]) -> Iterator[Answer | Rejected]:
        fields: Labels = {}
        try:
            for element, columns in elements.items():
                _add(element, {option: row[name] for option, name in columns.items()}, fields)
        except ValueError as error:
            yield Rejected(line, f"in Answer.taskAnswers, {error}")
            return
        # A reason typed under Reject is how a requester rejects in this file.
        rejected = (row.get(status) or "").lower() == "rejected" or row.get(reject)
        for item, names in _items(tuple(fields), wanted).items():
            if item not in tasks:
                whole = rows[ids.get("", hit)]
                tasks[item] = rows[ids[item]] if item in ids else whole + f":{item}" if item else whole
            yield Answer(
                line,
                item,
                None,
                {f"Answer.{field}": fields[name] for field, name in names.items()},
                "rejected assignment" if rejected else None,
                property=row.get(part),
                optional=True,
            )

    return Sheet(forms, chain.from_iterable(starmap(read, forms)), rows[worker], tasks)


def _task_columns(wanted: str | None, table: Table) -> dict[str, str]:
    """By item: `--task Input.url` stands for Input.url_1, Input.url_2 and so on."""
    if not wanted:
        return {}
    if whole := optional(wanted, table) or optional(f"Input.{wanted}", table):
        return {"": whole}
    pattern = re.compile(rf"(?:Input\.)?{re.escape(wanted)}[_\-]?([0-9]+)", re.IGNORECASE)
    found = {match[1]: match[0] for match in map(pattern.fullmatch, table.layout.names) if match}
    if not found:
        raise InputError(
            f"{table.name} has no column {wanted!r}; its columns are {listed(table.layout.names, 60)}"
        )
    return found


def _add(element: str, cells: dict[str, Any], fields: Labels) -> None:
    states = {option: (cell or "false").lower() for option, cell in cells.items()}
    if element == "taskAnswers":
        flatten("", loads(cells.get("") or "[]"), fields)
    elif len(cells) > 1 and set(states.values()) <= {"true", "false"}:
        flatten(element, {option: state == "true" for option, state in states.items()}, fields)
    else:
        for option, cell in cells.items():
            flatten(f"{element}.{option}".removesuffix("."), None if cell == "{}" else cell, fields)


@lru_cache(64)
def _items(names: tuple[str, ...], wanted: str) -> dict[str, dict[str, str]]:
    """By item, each field and its name in the form. x_1 and x_2 are the field x of two items."""
    parts = {name: _NUMBERED.fullmatch(name) for name in names if name.casefold() != wanted}
    stems = {name: (match[1] + (match[3] or ""), match[2]) for name, match in parts.items() if match}
    counts = Counter(stem for stem, _ in stems.values())
    items: dict[str, dict[str, str]] = {}
    for name in names:
        field, item = stems[name] if name in stems and counts[stems[name][0]] > 1 else (name, "")
        items.setdefault(item, {})[field] = name
    return items
