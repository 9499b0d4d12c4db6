"""The tables of a run, opened one after another."""

import logging
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import Table
from mr_tbp.io.read.formats.files import open_table, table_in_memory
from mr_tbp.io.read.layouts.columns import CLAIMS
from mr_tbp.io.read.layouts.layout import NoHeader
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.workers import file_workers, is_not_a_worker

_SMALL_BYTES = 2**16
_HELD_BYTES = 2**25  # Of all the small files that wait to be read, where each counts as 4 kB at least.
_log = logging.getLogger("mr_tbp")


class ClaimFiles:
    """Opens the files of claims. A small file whose header was asked for is kept, and not opened again."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self._headers: dict[Path, Table] = {}
        self._unread: dict[Path, Table] = {}
        self._room = _HELD_BYTES

    def header(self, path: Path) -> Table:
        """The table without its rows."""
        if path not in self._headers:
            if (size := path.stat().st_size) <= min(_SMALL_BYTES, self._room):
                table = self._unread[path] = table_in_memory(path, self.options, CLAIMS)
                self._headers[path] = replace(table, chunks=iter(()))
                self._room -= max(size, 4096)
            else:
                with self._open(path):
                    pass
        return self._headers[path]

    def tables(self, source: Any, paths: Sequence[Path], headers_only: bool = False) -> Iterator[Table]:
        """Of these files or, if there are none, of `source`, which is then a table."""
        options = self.options
        _check_sheet_flags(paths, options)
        if not paths:
            from mr_tbp.io.read.formats.frames import frame_table

            if options.worker_per == "file":
                raise InputError("--worker-per file needs files, and not a table")
            yield frame_table(source, options, CLAIMS)
        for path, worker in zip(paths, file_workers(paths), strict=True):
            if options.worker_per == "sheet":
                yield from _sheets(path, options)
            elif headers_only:
                yield self.header(path)
            else:
                with self._open(path) as table:
                    yield replace(table, worker=worker) if options.worker_per == "file" else table

    @contextmanager
    def _open(self, path: Path) -> Iterator[Table]:
        if path in self._unread:
            yield self._unread.pop(path)
            return
        with open_table(path, self.options, CLAIMS) as table:
            self._headers[path] = replace(table, chunks=iter(()))
            yield table


def _check_sheet_flags(paths: Sequence[Path], options: ReadOptions) -> None:
    if options.sheet or options.worker_per == "sheet":
        books = [path.is_file() and zipfile.is_zipfile(path) for path in paths]
        if not any(books) or (not options.sheet and not all(books)):
            flag = "--sheet" if options.sheet else "--worker-per sheet"
            raise InputError(
                f"{flag} is for xlsx workbooks, "
                f"and {paths[books.index(False)] if paths else 'the table'} is none"
            )


def _sheets(path: Path, options: ReadOptions) -> Iterator[Table]:
    from mr_tbp.io.read.formats.workbook import sheet_tables

    tables, errors = sheet_tables(path, options, CLAIMS)
    for sheet, error in errors.items():
        if not isinstance(error, NoHeader) or not tables:
            raise error
        _log.warning(f"{path}, sheet {sheet} is not read: it is no table of claims")
    for sheet, table in tables.items():
        if is_not_a_worker(sheet):
            _log.warning(f"{table.name} is not read: its name is no worker's")
        else:
            yield replace(table, worker=sheet)
