"""Zooniverse's classifications: a row each, with the answers nested in JSON."""

import re
from collections.abc import Iterator
from itertools import chain, starmap
from typing import Any

import polars as pl

from mr_tbp.io.read.cells import Cells, Rejected, Table
from mr_tbp.io.read.exports.answers import (
    Answer,
    Labels,
    Reading,
    Unusable,
    filled,
    flatten,
    is_true,
    matches,
    optional,
)
from mr_tbp.io.read.exports.forms import Forms, Sheet
from mr_tbp.io.read.formats.json_text import loads, scalar_text
from mr_tbp.io.read.unnest import joined

_LOGGED_OUT = "not-logged-in"
_NOTHING = re.compile(r"NO?THI?NG.*|NO?A?NI?MA?LS?(HE?RE?|PRE?SE?NT|VI?SI?BLE?|SE*N)?|EMPTY|BLA?NK")
# What the exporter writes where it cannot look an answer up in the workflow.
_UNKNOWN, _FAILED = "unknown answer label", Unusable("the exporter's error text")


def answers(cells: Cells, table: Table, reading: Reading) -> Sheet:
    options = reading.options
    task, worker = reading.ids(table, "subject_ids", "user_name")
    number, given, workflow, gold = (
        optional(name, table) for name in ("classification_id", "annotations", "workflow_id", "gold_standard")
    )
    rows = filled(cells, [*task, worker, number, given, workflow, gold])
    # The names of logged-out volunteers change with each export, so they cannot show a repeated row.
    rows = rows.filter(_are_new(rows[str(number)] + " " + rows[task[0]], reading))

    def read(line: int, row: dict[Any, Any]) -> Iterator[Answer | Rejected]:
        try:
            entries = list(_entries(loads(row.get(given) or "[]"), row.get(workflow) or ""))
        except ValueError as error:
            yield Rejected(line, f"in annotations, {error}")
            return
        choices = [value for _, value in entries if isinstance(value, dict) and "choice" in value]
        nothing = all(map(_saw_nothing, choices)) and any(_saw_nothing(value) for _, value in entries)
        absent = (row.get(workflow) or "") if nothing else None
        whole = Answer(line, "", None, {}, is_gold=is_true(row.get(gold)), absent=absent)
        parts = []
        for name, value in entries:
            fields, part = _fields(name, value, options.label), None
            if _is_menu(value) and sum(other == name for other, _ in entries) > 1:
                part = scalar_text(value["select_label"])  # Month, day and year each have a truth.
            elif options.property and not _saw_nothing(value):
                # Each species of a survey has its own answers.
                part = next(
                    (some[0] for field, some in fields.items() if some and matches(options.property, field)),
                    None,
                )
            if isinstance(part, str):
                parts.append(
                    whole._replace(fields=fields, property=part, optional=not options.property, absent=None)
                )
            elif not options.property:
                for field, labels in fields.items():
                    whole.fields.setdefault(field, []).extend(labels)
        yield from parts
        yield whole._replace(
            optional=any(not part.optional or reading.fields.chosen(part.fields) for part in parts)
        )

    # The rest of such a name is the user_ip column.
    private = rows[worker].filter(rows[worker].str.starts_with(_LOGGED_OUT)).unique()
    who = rows[worker].replace({name: reading.pseudonyms.of(_LOGGED_OUT, name) for name in private})
    forms = Forms(rows, [given, workflow, gold])
    return Sheet(
        forms, chain.from_iterable(starmap(read, forms)), who, {"": joined([rows[name] for name in task])}
    )


def _are_new(ids: pl.Series, reading: Reading) -> pl.Series:
    new = ids.is_null() | (
        ids.is_first_distinct() & pl.Series([key not in reading.seen for key in ids], dtype=pl.Boolean)
    )
    reading.seen.update(ids.drop_nulls())
    reading.dropped["repeated classification"] += len(ids) - int(new.sum())
    return new


def _entries(annotations: Any, workflow: str) -> Iterator[tuple[str, Any]]:
    """Task T1 of one workflow is not T1 of another, so a field's name starts with its workflow."""
    if not isinstance(annotations, list) or not all(isinstance(entry, dict) for entry in annotations):
        raise ValueError("this is not a list of tasks")
    for annotation in annotations:
        value = annotation.get("value", annotation if "error" in annotation else None)
        for item in value if isinstance(value, list) else [value]:
            # A combo task holds other tasks.
            if isinstance(item, dict) and "task" in item and item is not annotation:
                yield from _entries([item], workflow)
            else:
                yield f"{workflow}.{annotation.get('task')}".removeprefix("."), item


def _fields(name: str, value: Any, wanted: str | None) -> Labels:
    if value == _UNKNOWN or (isinstance(value, dict) and "error" in value):
        return {name: [_FAILED]}
    if _is_menu(value):
        # `value` is an option's code, or else what the volunteer typed.
        key = "value" if str(wanted).endswith("value") else "label"
        return flatten(f"{name}.{key}", value.get(key, value.get("value")), {})
    if isinstance(value, dict):
        value = {key: part for key, part in value.items() if key not in ("filters", "option")}
    return flatten(name, value, {})


def _is_menu(value: Any) -> bool:
    return isinstance(value, dict) and "select_label" in value


def _saw_nothing(value: Any) -> bool:
    """As a survey's choice, or as the box that can be ticked beside a survey."""
    choice = value.get("choice") if isinstance(value, dict) else value
    return isinstance(choice, str) and bool(_NOTHING.fullmatch(re.sub(r"[\W_]", "", choice).upper()))
