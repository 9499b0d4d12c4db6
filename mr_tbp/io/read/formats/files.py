"""One file, of any format, as its layout and chunks of cells."""

import gzip
import io
import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import TOO_LONG, Cells, Table
from mr_tbp.io.read.formats.damage import GZIP_ERRORS, damaged_if
from mr_tbp.io.read.formats.splitting import split_pieces
from mr_tbp.io.read.layouts.columns import CLAIMS
from mr_tbp.io.read.layouts.detect import detect_layout
from mr_tbp.io.read.layouts.layout import BOM, Layout
from mr_tbp.io.read.layouts.partitions import partition_columns
from mr_tbp.io.read.options import MAX_LINE_BYTES, ReadOptions

CHUNK_BYTES = 6 * 2**20
HEAD_BYTES = 2**18
_log = logging.getLogger("mr_tbp")
_WHOLE_JSON = re.compile(rb"\s*(\[\s*([\[\]{]|\Z)|\{([^\n]*[\[{,])?[ \t\r]*\n)")


@contextmanager
def open_table(path: Path, options: ReadOptions, roles: Sequence[str]) -> Iterator[Table]:
    """Open a file, whose format is told from its content. Text is read without seeking, so pipes work."""
    with path.open("rb") as file:
        yield _watched_table(file, path, options, roles)


def table_in_memory(path: Path, options: ReadOptions, roles: Sequence[str]) -> Table:
    """As `open_table` for a small file, which is read whole so that no handle stays open."""
    data = path.read_bytes()
    buffer_size = min(len(data) + 1, io.DEFAULT_BUFFER_SIZE)
    return _watched_table(io.BufferedReader(io.BytesIO(data), buffer_size), path, options, roles)


def _watched_table(file: IO[bytes], path: Path, options: ReadOptions, roles: Sequence[str]) -> Table:
    """Reading its chunks reports progress, and names the file if it is damaged."""

    def watched(chunks: Iterator[Cells]) -> Iterator[Cells]:
        with _naming_faults(path):
            for cells in chunks:
                if size and not file.closed:  # A decoder closes its file at the end.
                    _log.debug("Reading %s", path.name, extra={"done": file.tell() / size})
                yield cells

    with _naming_faults(path):
        table = _table(file, path, options, roles)
    # Parquet files and workbooks are read by their own libraries, and a pipe has no size.
    size = path.stat().st_size if not file.closed and file.seekable() and file.tell() else 0
    return replace(table, chunks=watched(table.chunks))


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        with damaged_if(path, *GZIP_ERRORS):
            yield
    except UnicodeError as error:
        raise InputError(
            f"{path} is not in the encoding that it is read in ({error}); see --encoding"
        ) from None


def _table(stream: Any, path: Path, options: ReadOptions, roles: Sequence[str]) -> Table:
    magic = stream.peek(8)[:8]
    if is_parquet(magic) or (magic.startswith(b"PAR1") and path.suffix.lower() in (".parquet", ".pq")):
        from mr_tbp.io.read.formats.frames import parquet_table

        return parquet_table(path, options, roles)
    if magic.startswith(b"PK\x03\x04"):
        from mr_tbp.io.read.formats.workbook import workbook_table

        return workbook_table(path, options, roles)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an xls workbook, or has a password; save it as plain xlsx or CSV")
    if magic.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)

    start = stream.peek(HEAD_BYTES)
    encoding = options.encoding or json.detect_encoding(start)
    recoded = not encoding.lower().replace("-", "").startswith("utf8") or (
        b"\r" in start and b"\n" not in start
    )
    if recoded:
        stream = _Recoded(io.TextIOWrapper(stream, encoding))
    head = stream.read(HEAD_BYTES)
    if not _is_whole_json(head.removeprefix(BOM), roles == CLAIMS and not options.worker_per):
        head = _whole_lines(head, stream, str(path), 0)
        layout = detect_layout(head, options, str(path), roles, partition_columns(path))
        if layout.separator or layout.shape == "rows":
            chunks = _chunks(head[layout.header_bytes :].removeprefix(BOM), stream, layout, str(path))
            return Table(str(path), layout, chunks, splittable=not recoded and not layout.multiline)
    from mr_tbp.io.read.formats.json_file import json_table

    return json_table(chain([head], iter(lambda: stream.read(CHUNK_BYTES), b"")), str(path), options, roles)


def is_parquet(head: bytes) -> bool:
    """A CSV header may start with PAR1 too, but goes on in printable characters."""
    return head.startswith(b"PAR1") and not head[:8].decode("latin-1").isprintable()


def _is_whole_json(head: bytes, names_workers: bool) -> bool:
    """Whether this starts one JSON document, rather than CSV or JSON Lines. It may be a single line."""
    line = head.strip()
    one_claim = names_workers and line.endswith(b"}") and line.count(b"{") + line.count(b"[") == 1
    return (line.startswith(b"{") and b"\n" not in line and not one_claim) or bool(_WHOLE_JSON.match(head))


class _Recoded:
    """Text as UTF-8 bytes."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode()

    def readline(self, size: int) -> bytes:
        return self._text.readline(size).encode()


def _whole_lines(data: bytes, stream: IO[bytes], name: str, lines_before: int) -> bytes:
    """`data`, and the rest of its last line."""
    rest = stream.readline(MAX_LINE_BYTES + 1)
    if len(data) - data.rfind(b"\n") - 1 + len(rest) > MAX_LINE_BYTES:
        line = lines_before + data.count(b"\n") + 1
        raise InputError(f"{name}, line {line}: {TOO_LONG}")
    return data + rest


def _chunks(data: bytes, stream: IO[bytes], layout: Layout, name: str) -> Iterator[Cells]:
    lines, final = layout.header_lines, False
    while not final:
        more = stream.read(CHUNK_BYTES)
        final = len(more) < CHUNK_BYTES
        data = _whole_lines(data + more, stream, name, lines)
        del more
        for cells in split_pieces(data, layout, final):
            yield replace(cells, lines_before=lines)
            lines += cells.lines
        data = cells.tail
