"""JSON Lines as cells: by Polars where they are well formed, or else line by line."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from mr_tbp.io.read.cells import LINE, Cells, Rejected, count_lines, numbered
from mr_tbp.io.read.formats.json_text import cell_text, loads
from mr_tbp.io.read.layouts.layout import Layout
from mr_tbp.io.read.options import MAX_NESTING

_ALL_BUT_OPENINGS = bytes(set(range(256)) - set(b"[{\n"))


def _json_keys(layout: Layout) -> list[str]:
    return layout.used if layout.shape == "rows" else list(layout.names)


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
        return None  # Polars turns half a surrogate pair into NUL, so ids could collide.
    return Cells(numbered(frame), [], lines)


def careful_json(data: bytes, layout: Layout) -> Cells:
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
    """Each record is its line, its value or error, and its text. Lists and objects stay JSON text."""
    keys = _json_keys(layout)
    ids = (
        []
        if layout.nested
        else [name for role, name in layout.columns.items() if role not in ("label", "truth")]
    )
    rows, rejected = [], []
    for number, record, text in records:
        if not isinstance(record, dict):
            reason = str(record) if isinstance(record, ValueError) else "this is not a JSON object"
            rejected.append(Rejected(number, reason, text))
            continue
        if record and record.keys().isdisjoint(keys):
            rejected.append(Rejected(number, f"the object has none of the keys {', '.join(keys)}", text))
            continue
        if nested := [key for key in ids if type(record.get(key)) in (list, dict)]:
            rejected.append(Rejected(number, f"{nested[0]} holds a list or an object", text))
            continue
        rows.append([*map(cell_text, map(record.get, keys)), number])
    schema = dict.fromkeys(keys, pl.String) | {LINE: pl.Int64}
    return Cells(pl.DataFrame(rows, schema, orient="row"), rejected)
