"""A chunk of whole lines becomes a batch of claims, wherever the lines come from."""

from dataclasses import replace

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import Cells, Rejected
from mr_tbp.io.read.choose_kind import choose_kind
from mr_tbp.io.read.formats.splitting import split_cells
from mr_tbp.io.read.layouts.layout import BOM, Layout
from mr_tbp.io.read.rows import Parsed, convert, plain_rows
from mr_tbp.kinds.units import Units

__all__ = ["Parsed", "Rejected", "chunk_kind", "parse_chunk"]


def parse_chunk(
    data: bytes, layout: Layout, kind: str, final: bool = True, units: Units | None = None
) -> Parsed:
    """Bad rows are reported, never raised. Unless `final`, an open quote's record is left in `tail`."""
    cells = _cells(data, layout, final)
    return replace(convert(plain_rows(cells, layout), kind, units=units), lines=cells.lines, tail=cells.tail)


def chunk_kind(data: bytes, layout: Layout, allowed: tuple[str, ...], model: str | None = None) -> str:
    """As `ClaimSource.kind`, where only the first lines are at hand."""
    return choose_kind([plain_rows(_cells(data, layout, False), layout)], allowed, model)


def _cells(data: bytes, layout: Layout, final: bool) -> Cells:
    if layout.shape != "rows":
        raise InputError(
            f"this is a {layout.shape} table, which cannot be read line by line; give it as a file"
        )
    # A title and header are replaced by empty lines, so that the other lines keep their numbers.
    start = lines = 0
    while lines < len(layout.preamble) and start < len(data):
        end = data.find(b"\n", start) + 1 or len(data)
        if data[start:end].removeprefix(BOM).decode(errors="replace").strip() not in layout.preamble:
            break
        start, lines = end, lines + 1
    if lines:
        data = (str(layout.separator) * (layout.width - 1) + "\n").encode() * lines + data[start:]
    return split_cells(data, layout, final)
