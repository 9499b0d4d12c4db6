"""One sheet of an xlsx workbook."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import Cells, Table, column_names, numbered
from mr_tbp.io.read.formats.damage import damaged_if
from mr_tbp.io.read.layouts.columns import CLAIMS, candidates, listed
from mr_tbp.io.read.layouts.detect import SAMPLE_ROWS, table_layout
from mr_tbp.io.read.layouts.partitions import partition_columns
from mr_tbp.io.read.options import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, ReadOptions
from mr_tbp.kinds.values import as_text

_FILLED_CELL = re.compile(rb"""\br=["']([A-Za-z]+)([0-9]{1,12})["'][^<>/]*>""")
# Beyond column T or row 999,999. A sheet with no such cell is within the limit.
_FAR_CELL = re.compile(rb"""r=(?<!\wr=)(?<!xmlns:r=)["'](?:[U-Zu-z]|[A-Za-z](?:[A-Za-z]|[0-9]{7}))""")


def workbook_table(path: Path, options: ReadOptions, roles: Sequence[str]) -> Table:
    """The one sheet that has these columns. With a worker per sheet, the first."""
    tables, errors = sheet_tables(path, options, roles)
    if roles != CLAIMS:  # One workbook may hold both the claims and the gold.
        tables = {
            s: table for s, table in tables.items() if not candidates("worker", table.layout.names)
        } or tables
    if options.wide:  # Any sheet can be read as wide, but one of a single column holds notes.
        tables = {sheet: table for sheet, table in tables.items() if len(table.layout.names) > 1} or tables
    if len(tables) > 1 and options.worker_per != "sheet":
        fix = (
            "choose one with --sheet, or say --worker-per sheet"
            if roles == CLAIMS
            else "save the right one as a file of its own"
        )
        raise InputError(f"{path} has several sheets that could be meant, {listed(tables)}; {fix}")
    if not tables:
        raise next(iter(errors.values()))
    return next(iter(tables.values()))


def sheet_tables(
    path: Path, options: ReadOptions, roles: Sequence[str]
) -> tuple[dict[str, Table], dict[str, InputError]]:
    """By sheet: those that have these columns, and what is wrong with the others that are not empty."""
    with damaged_if(
        path, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, fastexcel.FastExcelError
    ):
        _check_size(path)
        book = fastexcel.read_excel(path.read_bytes())
        frames = {sheet: _cells(book, sheet) for sheet in book.sheet_names if options.sheet in (None, sheet)}
    if not frames:
        raise InputError(f"{path} has no sheet {options.sheet!r}; its sheets are {listed(book.sheet_names)}")
    tables, errors = {}, {}
    for sheet, frame in frames.items():
        name = f"{path}, sheet {sheet}"
        rows = [[(cell or "").strip() for cell in row] for row in frame.head(SAMPLE_ROWS).rows()]
        if not any(map(any, rows)):
            continue
        try:
            layout = table_layout(rows, options, name, roles, partition_columns(path))
        except InputError as error:
            errors[sheet] = error
            continue
        frame.columns = column_names(layout, frame.width)
        tables[sheet] = Table(name, layout, iter([Cells(numbered(frame).slice(layout.header_lines))]), "row")
    if not tables and not errors:
        raise InputError(f"{path} is empty")
    return tables, errors


def _check_size(path: Path) -> None:
    """Refuse a workbook that is too large for memory, where a sheet takes a full rectangle of cells."""
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{path} is a zip archive, and no xlsx workbook; unpack it, or save it as xlsx")
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            limit = f"{MAX_WORKBOOK_BYTES >> 20} MB, which is the limit"
            raise InputError(f"{path} unpacks to more than {limit}; save the sheet as CSV")
        for member in archive.infolist():
            # Each member is read to its end, which also exposes one that misstates its size.
            far = sum(bool(_FAR_CELL.search(block)) for block in _blocks(archive, member))
            if far and "worksheets/" in member.filename and _area(_blocks(archive, member)) > MAX_SHEET_CELLS:
                limit = f"{MAX_SHEET_CELLS:,} cells, which is the limit"
                raise InputError(f"{path} has a sheet that spans more than {limit}; delete stray far cells")


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """The member in blocks that overlap, so that no cell's name is cut in two."""
    before = b""
    with archive.open(member) as content:
        while block := content.read(2**22):
            yield before + block
            before = block[-256:]


def _area(blocks: Iterator[bytes]) -> int:
    rows = columns = 0
    for block in blocks:
        if cells := _FILLED_CELL.findall(block):
            letters, numbers = zip(*cells, strict=True)
            rows = max(rows, *map(int, set(numbers)))
            for column in set(letters):
                columns = max(columns, sum((letter & 31) * 26**i for i, letter in enumerate(column[:-9:-1])))
    return rows * columns


def _cells(book: Any, sheet: str) -> pl.DataFrame:
    def load(dtype: str) -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    # As text, numbers come with nine decimals at most.
    columns = []
    for text, number in zip(load("string"), load("float"), strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(as_text(number).zip_with(rounded, text) if rounded.any() else text)
    return pl.DataFrame(columns)
