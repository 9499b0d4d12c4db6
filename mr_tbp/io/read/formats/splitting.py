"""Whole lines become cells. Polars parses a well-formed chunk, and only other chunks pay for diagnosis."""

from collections.abc import Iterator

from mr_tbp.io.read.cells import Cells
from mr_tbp.io.read.formats.delimited import careful_csv, quick_csv
from mr_tbp.io.read.formats.json_lines import careful_json, quick_json
from mr_tbp.io.read.layouts.layout import Layout
from mr_tbp.io.read.options import MAX_LINE_BYTES

_FEW_BYTES = 2048  # Python parses this much in less time than a call to Polars takes.
_PIECE_BYTES = 2**19
# Polars would take text that starts with these bytes for compressed data.
_COMPRESSED = b"x^", b"x\x01", b"x\x9c", b"x\xda", b"\x1f\x8b", b"(\xb5/\xfd"


def split_cells(data: bytes, layout: Layout, final: bool = True) -> Cells:
    """Split lines into cells, numbering them from 1. Unless `final`, more lines may follow."""
    if cells := _quick(data, layout, final):
        return cells
    return careful_json(data, layout) if layout.separator is None else careful_csv(data, layout, final)


def split_pieces(data: bytes, layout: Layout, final: bool) -> Iterator[Cells]:
    """As `split_cells`, but a bad row makes only a small piece slow. The last piece has the tail."""
    if cells := _quick(data, layout, final):
        yield cells
        return
    start, reach = 0, _PIECE_BYTES
    while True:
        end = _line_end(data, reach)
        cells = split_cells(data[start:end], layout, final and end == len(data))
        if cells.tail and not cells.lines and end < len(data):
            # The piece lies within one record, which goes on at least to the next quote.
            quote = data.find(b'"', end)
            if (len(data) if quote < 0 else quote) - start > MAX_LINE_BYTES or (quote < 0 and final):
                cells = split_cells(data[start:end], layout)
            elif quote < 0:
                cells.tail, end = data[start:], len(data)
            else:
                reach = max(quote, 2 * end - start)
                continue
        yield cells
        if end == len(data):
            return
        start = end - len(cells.tail)
        reach = start + _PIECE_BYTES


def _line_end(data: bytes, place: int) -> int:
    return data.find(b"\n", place) + 1 or len(data)


def _quick(data: bytes, layout: Layout, final: bool) -> Cells | None:
    if len(data) <= _FEW_BYTES or data.startswith(_COMPRESSED):
        return None
    return quick_json(data, layout) if layout.separator is None else quick_csv(data, layout, final)
