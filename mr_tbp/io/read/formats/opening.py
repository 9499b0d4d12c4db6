"""The tables of a run, opened one after another."""

import logging
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import Table
from mr_tbp.io.read.formats.files import open_table
from mr_tbp.io.read.layouts.columns import CLAIMS
from mr_tbp.io.read.layouts.layout import NoHeader
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.workers import file_workers, is_not_a_worker

_log = logging.getLogger("mr_tbp")


def claim_tables(source: Any, paths: Sequence[Path], options: ReadOptions) -> Iterator[Table]:
    """Of these files or, if there are none, of `source`, which is then a table."""
    if options.sheet or options.worker_per == "sheet":
        books = [path.is_file() and zipfile.is_zipfile(path) for path in paths]
        if not any(books) or (not options.sheet and not all(books)):
            flag = "--sheet" if options.sheet else "--worker-per sheet"
            raise InputError(
                f"{flag} is for xlsx workbooks, "
                f"and {paths[books.index(False)] if paths else 'the table'} is none"
            )
    if not paths:
        from mr_tbp.io.read.formats.frames import frame_table

        if options.worker_per == "file":
            raise InputError("--worker-per file needs files, and not a table")
        yield frame_table(source, options, CLAIMS)
    for path, worker in zip(paths, file_workers(paths), strict=True):
        if options.worker_per == "sheet":
            yield from _sheets(path, options)
            continue
        with open_table(path, options, CLAIMS) as table:
            yield replace(table, worker=worker) if options.worker_per == "file" else table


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
