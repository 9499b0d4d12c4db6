"""Label Studio: annotations inside their tasks, a file for each, or a row for each (CSV and JSON_MIN)."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mr_tbp.io.read.cells import Cells, Rejected, Table
from mr_tbp.io.read.exports.answers import (
    Answer,
    Labels,
    Reading,
    column,
    drawn,
    each_record,
    filled,
    flatten,
    picked,
    records,
)
from mr_tbp.io.read.formats.json_text import scalar_text
from mr_tbp.io.read.layouts.nested import parsed, shape_named

_ABOUT = "id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement"
_ANSWER_KEYS = "choices", "rating", "number", "taxonomy", "datetime", "selected"
_USER = None, "annotator", "completed_by"


def answers(cells: Cells, table: Table, reading: Reading) -> Iterator[Answer | Rejected]:
    if "annotation_id" in table.layout.names:
        return _flat(cells, table, reading)
    return each_record(
        cells, table, "Label Studio", lambda line, task: _nested(line, task, table.name, reading)
    )


def _nested(line: int, task: dict[str, Any], origin: str, reading: Reading) -> Iterator[Answer]:
    options = reading.options
    if "result" in task:  # A target storage has a file for each annotation, with its task inside.
        about = task["task"] if isinstance(task["task"], dict) else {"id": task["task"]}
        task, origin = about | {"annotations": [task]}, str(Path(origin).absolute().parent)
    key, data = options.given("task") or ("id",), task.get("data") or {}
    reading.note(key, options.worker or "completed_by")
    name = picked(key, task, data) if key == ("id",) else picked(key, data, task)
    blank = Answer(
        line,
        name,
        None,
        {},
        property=picked(options.given("property"), data, task),
        origin=origin,
        project=scalar_text(task.get("project")),
        data=_shown(name, data, key, reading),
    )
    annotations = task.get("annotations") or task.get("completions")
    if not annotations:
        yield blank
    for annotation in annotations or ():
        fields: Labels = {}
        for result in annotation.get("result") or ():
            if "from_name" in result:  # A relation between regions has none.
                _add(result["from_name"], result["value"], fields)
        user = annotation.get("completed_by") if options.worker_per == "file" else annotation["completed_by"]
        if options.worker not in _USER:
            user = picked(options.given("worker"), user, annotation, data)
        yield blank._replace(
            worker=_worker(user, reading),
            fields=fields,
            left_out="cancelled annotation"
            if annotation.get("was_cancelled") or annotation.get("skipped")
            else None,
            is_gold=annotation.get("ground_truth") is True,
            identity=_identity(annotation.get("id"), annotation),
            updated=str(annotation.get("updated_at") or ""),
        )


def _flat(cells: Cells, table: Table, reading: Reading) -> Iterator[Answer]:
    options = reading.options
    key = [column(name, table) for name in options.given("task") or ["id"]]
    worker = column(options.worker or "annotator", table)
    part = options.property and column(options.property, table)
    reading.note(key, worker)
    rows = [
        row for row in cells.objects or records(filled(cells, table.layout.names)) if isinstance(row[1], dict)
    ]
    others = [name for name in table.layout.names if name and name not in (*_ABOUT, *key, worker, part)]
    names = reading.fields.among([row for _, row in rows], key, others)
    # The task's data and the answers stand side by side. Data is what tells the tasks apart.
    tasks = [picked(key, dict.fromkeys(key) | row) for _, row in rows]
    shown = [name for name in others if _tells_apart([scalar_text(row.get(name)) for _, row in rows], tasks)]
    for (line, row), task in zip(rows, tasks, strict=True):
        fields: Labels = {}
        for name in names:
            _add(name, parsed(row.get(name)), fields)
        chosen = reading.fields.chosen(fields)
        yield Answer(
            line,
            task,
            _worker(row.get(worker), reading),
            fields,
            property=scalar_text(row.get(part)),
            origin=table.name,
            data=_shown(task, {name: row.get(name) for name in shown if name not in chosen}, key, reading),
            identity=_identity(row.get("annotation_id"), row),
            updated=str(row.get("updated_at") or ""),
        )


def _tells_apart(values: list[str | None], tasks: list[str | None]) -> bool:
    return all(values) and len(set(values)) == len(set(tasks)) == len(set(zip(values, tasks, strict=True)))


def _shown(task: str | None, data: dict[str, Any], key: Sequence[str], reading: Reading) -> dict[str, str]:
    """By this a task is known in another project. With --task, that is only its name."""
    if reading.options.task:
        return {" + ".join(key): task} if task else {}
    return {name: text for name, value in data.items() if (text := scalar_text(value))}


def _add(name: str, value: Any, fields: Labels) -> None:
    """A result that applies to only a region of the data is a shape."""
    for result in value if isinstance(value, list) else [value]:
        if isinstance(result, dict) and (
            shape := shape_named(list(result)) or ("sequence" in result and "a box")
        ):
            result = drawn(shape)
        elif isinstance(result, dict):
            keys = [key for key in result if key in _ANSWER_KEYS or key.endswith("labels")] or ["text"]
            paths, result = keys[0] == "taxonomy", result.get(keys[0])
            if paths and isinstance(result, list):
                result = [" > ".join(map(str, path)) if isinstance(path, list) else path for path in result]
        flatten(name, result, fields)


def _worker(user: Any, reading: Reading) -> str | None:
    """An e-mail address stands for a worker only if --worker asks for it."""
    if isinstance(user, dict):
        user = user.get("id") or user.get("email")
    name = scalar_text(user)
    return (
        reading.pseudonyms.of("annotator", name)
        if name and "@" in name and not reading.options.worker
        else name
    )


def _identity(number: Any, annotation: dict[str, Any]) -> str | None:
    """Another install gives the same number to another annotation, but hardly in the same second."""
    created = re.sub(r"\D", "", str(annotation.get("created_at") or ""))[:14]
    return None if number is None else f"{scalar_text(number)} {created}"
