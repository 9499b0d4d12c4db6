"""Argilla's records, flattened or not, of version 1 or 2: each question has a list of responses."""

from collections.abc import Iterator
from typing import Any

from mr_tbp.io.read.cells import Cells, Rejected, Table
from mr_tbp.io.read.exports.answers import Answer, Reading, each_record, flatten, picked
from mr_tbp.io.read.formats.json_text import scalar_text


def answers(cells: Cells, table: Table, reading: Reading) -> Iterator[Answer | Rejected]:
    return each_record(cells, table, "Argilla", lambda line, record: _answers(line, record, reading))


def _answers(line: int, record: dict[str, Any], reading: Reading) -> Iterator[Answer]:
    options, places = reading.options, (record, record.get("fields"), record.get("metadata"))
    key = (
        options.given("task") or [name for name in ("external_id", "id") if record.get(name) is not None][:1]
    )
    reading.note(key or ["the row's number"], options.worker or "user_id")
    task, part = picked(key, *places) or str(line), picked(options.given("property"), *places)
    answered = False
    for question, response in _responses(record):
        own = options.worker in (None, "users", f"{question}.responses.users")
        worker = (
            scalar_text(response["user_id"]) if own else picked(options.given("worker"), response, *places)
        )
        status = response.get("status") or "submitted"
        name = f"{question}.responses" if str(options.label).endswith(".responses") else question
        fields = flatten(name, response.get("value"), {})
        answered |= bool(reading.fields.chosen(fields))
        left_out = None if status == "submitted" else f"{status} response"
        yield Answer(line, task, worker, fields, left_out, property=part, optional=True)
    if not answered:
        yield Answer(line, task, None, {}, property=part)


def _responses(record: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each has a `user_id`, a `value` and perhaps a `status`."""
    for key, value in record.items():
        if key.endswith(".responses"):
            users = record[f"{key}.users"] or []
            states = record.get(f"{key}.status") or [None] * len(users)
            for label, user, status in zip(value or [], users, states, strict=True):
                yield key.removesuffix(".responses"), {"user_id": user, "value": label, "status": status}
        elif key == "responses" and isinstance(value, dict):
            yield from ((question, response) for question, some in value.items() for response in some or ())
        elif isinstance(value, dict) and isinstance(value.get("user_id"), list):  # A list for each part.
            yield from (
                (key, dict(zip(value, parts, strict=True))) for parts in zip(*value.values(), strict=True)
            )
        elif isinstance(value, list):
            for response in (item for item in value if isinstance(item, dict) and "user_id" in item):
                for question, given in (
                    response["values"] or {} if "values" in response else {key: response}
                ).items():
                    yield question, response | given
