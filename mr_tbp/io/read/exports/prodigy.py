"""Prodigy's `db-out`: a record per annotation, whose `answer` is only the button that ended it."""

from collections.abc import Iterator
from typing import Any

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import Cells, Rejected, Table
from mr_tbp.io.read.exports.answers import (
    Answer,
    Labels,
    Reading,
    drawn,
    each_record,
    flatten,
    picked,
    shape_in,
)
from mr_tbp.io.read.formats.json_text import scalar_text
from mr_tbp.io.read.layouts.columns import listed
from mr_tbp.io.read.unnest import JOINT

_DRAWN = "ner_manual", "spans_manual", "image_manual", "audio_manual", "pos_manual", "relations"


def answers(cells: Cells, table: Table, reading: Reading) -> Iterator[Answer | Rejected]:
    return each_record(cells, table, "Prodigy", lambda line, record: _answers(line, record, table, reading))


def _answers(line: int, record: dict[str, Any], table: Table, reading: Reading) -> Iterator[Answer]:
    options = reading.options
    task = options.given("task") or ("id" if record.get("id") is not None else "_input_hash",)
    worker = options.worker or ("_annotator_id" if record.get("_annotator_id") else "_session_id")
    reading.note(task, worker)
    fields, button = _fields(record, options.label), record["answer"]
    name = picked(task, record)
    # One text may be asked about with several labels or spans, and these must then name the tasks too.
    asked = (
        _question(record, options.property)
        if "answer" in fields or record.get("_view_id") == "choice"
        else ""
    )
    shown = JOINT.join(filter(None, [name if options.task else str(record["_input_hash"]), asked]))
    counts = button == "accept" or (button == "reject" and "answer" in fields)
    yield Answer(
        line,
        name,
        picked([worker], record) if options.worker else scalar_text(record.get(worker)),
        fields,
        None if counts else "rejected example" if button == "reject" else "ignored example",
        property=picked(options.given("property"), record),
        origin=table.name,
        data={"the input and what is asked of it": shown},
    )


def _fields(record: dict[str, Any], wanted: str | None) -> Labels:
    """Unless --label names another, the answer is where the record's interface puts it."""
    if wanted:
        found: Labels = {}
        for key in {part.partition(".")[0] for part in wanted.split(",")} & record.keys() or record:
            flatten(key, record[key], found)
        return found
    if isinstance(record.get("accept"), list) or record.get("options"):
        return {"accept": [scalar_text(option) for option in record.get("accept") or ()]}
    if typed := next((key for key in (record.get("field_id"), "user_input") if key in record), None):
        return flatten(typed, record[typed], {})
    if record.get("_view_id") in _DRAWN or (record.get("_view_id") == "blocks" and "spans" in record):
        return {"spans": [drawn(shape_in(record.get("spans")) or "a span")]}
    if record.get("_view_id") in ("blocks", "text_input") and "label" not in record:
        raise InputError(
            f"Prodigy's {record['_view_id']} interface may put the answer under any key; choose one of "
            f"{listed(key for key in record if not key.startswith('_'))} with --label"
        )
    return {"answer": [scalar_text(record["answer"])]}


def _question(record: dict[str, Any], property_key: str | None) -> str:
    spans = (
        f"{span.get('start')}-{span.get('end')} {span.get('label')}" for span in record.get("spans") or ()
    )
    label = None if property_key == "label" else scalar_text(record.get("label"))
    return ", ".join(filter(None, [label, *spans]))
