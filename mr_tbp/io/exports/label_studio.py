"""Label Studio: JSON with a task's annotations inside it, or CSV and JSON_MIN with a row for each."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mr_tbp.io.cells import Cells, Rejected, Table
from mr_tbp.io.exports.answers import Answer, Fields, Labels, column, filled, flatten, pseudonym, records
from mr_tbp.io.json_text import loads, scalar_text
from mr_tbp.io.options import ReadOptions

_ABOUT = "id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement"
_ANSWER_KEYS = "choices", "rating", "number", "taxonomy", "datetime", "selected"


def answers(cells: Cells, table: Table, options: ReadOptions, choice: Fields) -> Iterator[Answer | Rejected]:
    if "annotation_id" in table.layout.names:
        yield from _flat(cells, table, options, choice)
        return
    for line, task in cells.objects or ():
        try:
            yield from list(_nested(line, task, options))
        except (AttributeError, KeyError, TypeError) as error:
            lacks = f": it lacks {error}" if isinstance(error, KeyError) else ""
            yield Rejected(line, f"this is not a task as Label Studio exports it{lacks}")


def _nested(line: int, task: dict[str, Any], options: ReadOptions) -> Iterator[Answer]:
    name = scalar_text(task["id"] if options.task in (None, "id") else task["data"][options.task])
    part = scalar_text(task["data"][options.property]) if options.property else None
    annotations = task.get("annotations") or task.get("completions")
    if not annotations:
        yield Answer(line, name, None, {}, property=part)
    for annotation in annotations or ():
        fields: Labels = {}
        for result in annotation.get("result") or ():
            if "from_name" in result:  # A relation between regions has none.
                _add(result["from_name"], result["value"], fields)
        yield Answer(
            line,
            name,
            _worker(annotation["completed_by"], options),
            fields,
            "cancelled annotation" if annotation.get("was_cancelled") or annotation.get("skipped") else None,
            is_gold=annotation.get("ground_truth") is True,
            property=part,
            identity=_identity(name, annotation.get("id")),
            updated=str(annotation.get("updated_at") or ""),
        )


def _flat(cells: Cells, table: Table, options: ReadOptions, choice: Fields) -> Iterator[Answer]:
    task, worker = column(options.task or "id", table), column(options.worker or "annotator", table)
    part = options.property and column(options.property, table)
    rows = [
        row for row in cells.objects or records(filled(cells, table.layout.names)) if isinstance(row[1], dict)
    ]
    names = [name for name in table.layout.names if name and name not in (*_ABOUT, task, worker, part)]
    names = choice.among([row for _, row in rows], task, names)
    for line, row in rows:
        fields: Labels = {}
        for name in names:
            value = row.get(name)
            if isinstance(value, str) and value.startswith(("[", "{")):
                with suppress(ValueError):  # Then it is text that starts so.
                    value = loads(value)
            _add(name, value, fields)
        key = scalar_text(row.get(task))
        yield Answer(
            line,
            key,
            _worker(row.get(worker), options),
            fields,
            property=scalar_text(row.get(part)),
            identity=_identity(key, row.get("annotation_id")),
            updated=str(row.get("updated_at") or ""),
        )


def _add(name: str, value: Any, fields: Labels) -> None:
    """A result holds its answer beside where in the data it applies."""
    for result in value if isinstance(value, list) else [value]:
        if isinstance(result, dict):
            keys = [key for key in result if key in _ANSWER_KEYS or key.endswith("labels")] or ["text"]
            paths, result = keys[0] == "taxonomy", result.get(keys[0])
            if paths and isinstance(result, list):
                result = [" > ".join(map(str, path)) if isinstance(path, list) else path for path in result]
        flatten(name, result, fields)


def _worker(user: Any, options: ReadOptions) -> str | None:
    """An e-mail address stands for a worker only if --worker asks for it."""
    if isinstance(user, dict):
        user = user.get(options.worker) or user.get("id") or user.get("email")
    name = scalar_text(user)
    return pseudonym("annotator", name) if name and "@" in name and not options.worker else name


def _identity(task: str | None, annotation: Any) -> str | None:
    return None if annotation is None else f"{task} {scalar_text(annotation)}"
