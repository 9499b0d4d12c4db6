"""Small files of one layout are joined, since a call to Polars costs as much for five rows as for 5,000."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from mr_tbp.io.read.cells import LINE, Cells, Table
from mr_tbp.io.read.rows import Rows, plain_rows

_SMALL_ROWS = 1000
_JOINED_ROWS = 20_000


class SmallFiles:
    """Turns long tables into rows, in the order given. Small ones wait until `add` or `flush` joins them."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Table, Cells]] = []
        self._rows = 0

    def add(self, table: Table) -> Iterator[Rows]:
        for cells in table.chunks:
            small = 0 < len(cells.frame) < _SMALL_ROWS and not cells.rejected
            if not small or self._rows >= _JOINED_ROWS or not self._fits(table, cells):
                yield from self.flush()
            self._waiting.append((table, cells))
            self._rows += len(cells.frame)
            if not small:
                yield from self.flush()

    def flush(self) -> Iterator[Rows]:
        waiting, self._waiting, self._rows = self._waiting, [], 0
        if len(waiting) > 1 and not _has_percentages(rows := _joined(waiting)):
            yield rows
            return
        for table, cells in waiting:
            yield plain_rows(cells, table.layout).of(table, cells.lines_before)

    def _fits(self, table: Table, cells: Cells) -> bool:
        if not self._waiting:
            return True
        other, its = self._waiting[-1]
        return (
            other.name != table.name
            and (other.layout, other.unit) == (table.layout, table.unit)
            and (its.frame.columns, its.frame.dtypes) == (cells.frame.columns, cells.frame.dtypes)
        )


def _has_percentages(rows: Rows) -> bool:
    """Whether 0.45 beside 45% is a share is judged file by file, so such files stay apart."""
    label = rows.frame["label"]
    return label.dtype == pl.String and label.str.contains("%", literal=True).any()


def _joined(parts: list[tuple[Table, Cells]]) -> Rows:
    """Each file's lines are numbered on from the last line of the file before it."""
    tables, chunks = zip(*parts, strict=True)
    starts = np.cumsum([0, *(cells.frame[LINE][-1] for cells in chunks[:-1])])
    frame = pl.concat([cells.frame for cells in chunks], rechunk=True)
    frame = frame.with_columns(frame[LINE] + np.repeat(starts, [len(cells.frame) for cells in chunks]))
    rows = plain_rows(Cells(frame, tidy=all(cells.tidy for cells in chunks)), tables[0].layout)
    frame = rows.frame
    if tables[0].worker is not None:
        workers = pl.Series([table.worker for table in tables])
        frame = frame.with_columns(worker=workers.gather(np.searchsorted(starts, frame[LINE]) - 1))
    files = [
        (int(start), table.name, cells.lines_before)
        for start, (table, cells) in zip(starts, parts, strict=True)
    ]
    return replace(rows, frame=frame, name=tables[0].name, unit=tables[0].unit, files=files)
