"""JSON within the limit of nesting, and its values as cells."""

import json
import re
from typing import Any

import numpy as np

from mr_tbp.io.read.cells import NOT_UTF8
from mr_tbp.io.read.options import MAX_NESTING

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
KEY = "_key"  # The column that the keys become, where a whole file is one object.
TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} deep, which is the limit"


def too_deep(data: bytes) -> bool:
    if data.count(b"[") + data.count(b"{") <= MAX_NESTING:
        return False
    brackets = np.frombuffer(_STRING.sub(b"", data).translate(None, _ALL_BUT_BRACKETS), np.uint8)
    steps = (brackets & 2).astype(np.int8) - 1  # Bit 1 is set in [ and {, and clear in ] and }.
    return bool(np.cumsum(steps, dtype=np.int32).max(initial=0) > MAX_NESTING)


def loads(data: bytes | str) -> Any:
    """Parse JSON, or raise a ValueError whose text can be shown to the user."""
    if too_deep(data.encode() if isinstance(data, str) else data):
        raise ValueError(TOO_DEEP)
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"this is not valid JSON ({error.msg.removesuffix(' at')}, column {error.colno})"
        ) from None
    except UnicodeDecodeError:
        raise ValueError(NOT_UTF8) from None


def scalar_text(value: Any) -> str | None:
    """A JSON value as text, or None for null, a list or an object."""
    if isinstance(value, str):
        # JSON can escape half of a surrogate pair, which no UTF-8 text holds.
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if value is None or isinstance(value, list | dict):
        return None
    if type(value) is int:
        return str(value)
    # Numbers as Polars writes them, whichever of the two parses a line.
    return np.format_float_positional(value, trim="-") if isinstance(value, float) else json.dumps(value)


def cell_text(value: Any) -> str | None:
    """As `scalar_text`, with a list or an object as JSON."""
    return json.dumps(value) if isinstance(value, list | dict) else scalar_text(value)


def _are_results(annotations: Any) -> bool:
    return isinstance(annotations, list) and all(
        isinstance(one, dict) and not one.keys().isdisjoint(["result", "completed_by"])
        for one in annotations[:1]
    )


def export_of_record(record: dict[str, Any]) -> str | None:
    if "datasetObjectId" in record or (record.keys() == {"answers"} and isinstance(record["answers"], list)):
        return "sagemaker"
    if {"result", "task", "completed_by"} <= record.keys():
        return "label_studio"
    if isinstance(record.get("data"), dict) and _are_results(
        record.get("annotations", record.get("completions"))
    ):
        return "label_studio"
    return "label_studio" if {"annotation_id", "annotator", "lead_time"} <= record.keys() else None
