"""JSON Lines as cells: by Polars where they are well formed, or else line by line."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from mr_tbp.io.cells import LINE, Cells, Rejected, count_lines, numbered
from mr_tbp.io.layout import Layout
from mr_tbp.io.options import MAX_NESTING

_ALL_BUT_OPENINGS = bytes(set(range(256)) - set(b"[{\n"))


def _json_keys(layout: Layout) -> list[str]:
    return list(layout.columns.values() if layout.shape == "rows" else layout.names)


def quick_json(data: bytes, layout: Layout) -> Cells | None:
    openings = data.translate(None, _ALL_BUT_OPENINGS)
    if re.search(rb"[^\n]{%d}" % MAX_NESTING, openings):
        return None
    try:
        frame = pl.read_ndjson(data, schema=dict.fromkeys(_json_keys(layout), pl.String))
    except pl.exceptions.PolarsError:
        return None
    lines = count_lines(data)
    nested = len(openings) > 2 * lines and any(column.str.contains(r"^[\[{]").any() for column in frame)
    if nested or len(frame) != lines or frame.to_series().has_nulls():
        return None
    if b"\\u" in data and any(column.str.contains("\0", literal=True).any() for column in frame):
        return None  # Polars makes this of half a surrogate pair, and different ids would be alike.
    return Cells(numbered(frame), [], lines)


def careful_json(data: bytes, layout: Layout) -> Cells:
    from mr_tbp.io.json_text import loads

    def records() -> Iterator[tuple[int, object, str]]:
        for number, line in enumerate(data.split(b"\n"), 1):
            if line.strip():
                text = "" if layout.private else line.decode(errors="replace").strip()
                try:
                    yield number, loads(line), text
                except ValueError as error:
                    yield number, error, text

    cells = json_cells(records(), layout)
    cells.lines = count_lines(data)
    return cells


def json_cells(records: Iterable[tuple[int, object, str]], layout: Layout) -> Cells:
    """From each record's number, its value or error, and its text. A list of labels is a claim for each."""
    from mr_tbp.io.json_text import scalar_text

    keys = _json_keys(layout)
    several = layout.columns.get("label") or layout.columns.get("truth")
    rows, rejected = [], []
    for number, record, text in records:
        if not isinstance(record, dict):
            reason = str(record) if isinstance(record, ValueError) else "this is not a JSON object"
            rejected.append(Rejected(number, reason, text))
            continue
        if record and record.keys().isdisjoint(keys):
            rejected.append(Rejected(number, f"the object has none of the keys {', '.join(keys)}", text))
            continue
        labels = record.get(several)
        for label in (labels or [None]) if isinstance(labels, list) else [labels]:
            values = [label if key == several else record.get(key) for key in keys]
            nested = [key for key, value in zip(keys, values, strict=True) if isinstance(value, list | dict)]
            if nested:
                rejected.append(Rejected(number, f"{nested[0]} holds a list or an object", text))
                break
            rows.append([*map(scalar_text, values), number])
    schema = dict.fromkeys(keys, pl.String) | {LINE: pl.Int64}
    return Cells(pl.DataFrame(rows, schema, orient="row"), rejected)
