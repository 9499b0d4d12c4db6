"""Label Studio: annotations inside their tasks, a file for each, or a row for each (CSV and JSON_MIN)."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mr_tbp.io.read.cells import LINE, Cells, Rejected, Table
from mr_tbp.io.read.exports.answers import (
    Answer,
    Labels,
    Reading,
    column,
    drawn,
    each_record,
    filled,
    flatten,
    one_id,
    picked,
)
from mr_tbp.io.read.formats.json_text import scalar_text
from mr_tbp.io.read.layouts.nested import parsed, shape_named

_ABOUT = "id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement"
_ANSWER_KEYS = "choices", "rating", "number", "taxonomy", "datetime", "selected"
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))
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
            identity=_identity(annotation.get("id"), annotation.get("created_at")),
            updated=str(annotation.get("updated_at") or ""),
        )


def _flat(cells: Cells, table: Table, reading: Reading) -> Iterator[Answer]:
    options = reading.options
    key, worker = reading.ids(table, "id", "annotator")
    part = options.property and column(options.property, table)
    lines, cells_of = _columns(cells, table.layout.names)
    texts = cells_of
    if cells.objects is not None:
        texts = {name: list(map(scalar_text, values)) for name, values in cells_of.items()}
    others = [name for name in table.layout.names if name and name not in (*_ABOUT, *key, worker, part)]
    tasks = [one_id(parts) for parts in zip(*(texts[name] for name in key), strict=True)]
    names = reading.fields.among(tasks, {name: cells_of[name] for name in others})
    # The task's data and the answers stand side by side. Data is what tells the tasks apart.
    shown = [name for name in others if _tells_apart(texts[name], tasks)]
    blank = [None] * len(lines)
    users, parts, numbers, created, updated = (
        cells_of.get(name or "", blank)
        for name in (worker, part, "annotation_id", "created_at", "updated_at")
    )
    # Many rows have the same answers or the same task, so each is worked out once.
    forms: dict[str, tuple[Labels, tuple[str, ...]]] = {}
    data: dict[tuple[str | None, tuple[str, ...]], dict[str, str]] = {}
    for row, (line, task) in enumerate(zip(lines, tasks, strict=True)):
        given = [cells_of[name][row] for name in names]
        if (form := repr(given)) not in forms:
            fields: Labels = {}
            for name, value in zip(names, given, strict=True):
                _add(name, parsed(value), fields)
            chosen = reading.fields.chosen(fields)
            forms[form] = fields, tuple(name for name in shown if name not in chosen)
        fields, inputs = forms[form]
        if (task, inputs) not in data:
            data[task, inputs] = _shown(task, {name: texts[name][row] for name in inputs}, key, reading)
        yield Answer(
            line,
            task,
            _worker(users[row], reading),
            fields,
            property=scalar_text(parts[row]),
            origin=table.name,
            data=data[task, inputs],
            identity=_identity(numbers[row], created[row]),
            updated=str(updated[row] or ""),
        )


def _columns(cells: Cells, names: Sequence[str]) -> tuple[list[int], dict[str, list[Any]]]:
    """The rows' lines, and their values by column."""
    if cells.objects is None:
        columns = filled(cells, names).to_dict(as_series=False)
        return columns.pop(LINE), columns
    rows = [(line, row) for line, row in cells.objects if isinstance(row, dict)]
    return [line for line, _ in rows], {name: [row.get(name) for _, row in rows] for name in names}


def _tells_apart(values: list[str | None], tasks: list[str | None]) -> bool:
    return all(values) and len(set(values)) == len(set(tasks)) == len(set(zip(values, tasks, strict=True)))


def _shown(task: str | None, data: dict[str, Any], key: Sequence[str], reading: Reading) -> dict[str, str]:
    """The data by which a task is recognised in another project. With --task, only its name."""
    if reading.options.task:
        return {" + ".join(key): task} if task else {}
    return {name: text for name, value in data.items() if (text := scalar_text(value))}


def _add(name: str, value: Any, fields: Labels) -> None:
    """A result that applies to only a region of the data is a shape."""
    for result in value if isinstance(value, list) else [value]:
        if isinstance(result, dict) and (shape := shape_named(result) or ("sequence" in result and "a box")):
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


def _identity(number: Any, created: Any) -> str | None:
    """An annotation's id and the second in which it was made, since ids repeat between installs."""
    second = str(created or "").encode(errors="ignore").translate(None, _NOT_DIGITS)[:14].decode()
    return None if number is None else f"{scalar_text(number)} {second}"
