"""Zooniverse's classifications: a row each, with the answers nested in JSON."""

from collections.abc import Iterator
from itertools import chain, starmap
from typing import Any

from mr_tbp.io.cells import Cells, Rejected, Table
from mr_tbp.io.exports.answers import (
    Answer,
    Fields,
    Labels,
    column,
    filled,
    flatten,
    is_true,
    matches,
    optional,
    pseudonym,
)
from mr_tbp.io.exports.forms import Forms, Sheet
from mr_tbp.io.json_text import loads
from mr_tbp.io.options import ReadOptions

_LOGGED_OUT = "not-logged-in"


def answers(cells: Cells, table: Table, options: ReadOptions, choice: Fields) -> Sheet:
    task, worker = column(options.task or "subject_ids", table), column(options.worker or "user_name", table)
    given, workflow, gold = (
        optional(name, table) for name in ("annotations", "workflow_id", "gold_standard")
    )
    rows = filled(cells, [task, worker, given, workflow, gold])

    def read(line: int, row: dict[Any, Any]) -> Iterator[Answer | Rejected]:
        try:
            entries = list(_entries(loads(row.get(given) or "[]"), row.get(workflow) or ""))
        except ValueError as error:
            yield Rejected(line, f"in annotations, {error}")
            return
        answer = Answer(line, "", None, {}, is_gold=is_true(row.get(gold)))
        if not options.property:
            for name, value in entries:
                flatten(name, value, answer.fields)
            yield answer
            return
        # Each species of a survey has its own answers.
        found = []
        for name, value in entries:
            fields: Labels = flatten(name, value, {})
            parts = [field for field, labels in fields.items() if labels and matches(options.property, field)]
            found += [answer._replace(fields=fields, property=fields[part][0]) for part in parts[:1]]
        yield from found or [answer]

    # The rest of such a name is the user_ip column.
    private = rows[worker].filter(rows[worker].str.starts_with(_LOGGED_OUT)).unique()
    who = rows[worker].replace({name: pseudonym(_LOGGED_OUT, name) for name in private})
    forms = Forms(rows, [given, workflow, gold])
    return Sheet(forms, chain.from_iterable(starmap(read, forms)), who, {"": rows[task]})


def _entries(annotations: Any, workflow: str) -> Iterator[tuple[str, Any]]:
    """Task T1 of one workflow is not T1 of another, so a field's name starts with its workflow."""
    if not isinstance(annotations, list) or not all(isinstance(entry, dict) for entry in annotations):
        raise ValueError("this is not a list of tasks")
    for annotation in annotations:
        value = annotation.get("value")
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict) and "task" in item:  # A combo task holds others.
                yield from _entries([item], workflow)
                continue
            if isinstance(item, dict):
                item = {
                    key: part
                    for key, part in item.items()
                    if key not in ("filters", "select_label", "option")
                }
            yield f"{workflow}.{annotation.get('task')}".removeprefix("."), item
