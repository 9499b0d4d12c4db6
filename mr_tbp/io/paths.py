"""The files that paths, folders and globs stand for."""

import glob
import logging
import os
from collections.abc import Iterable
from pathlib import Path

from mr_tbp.errors import InputError
from mr_tbp.io.columns import CLAIMS, listed, plain
from mr_tbp.io.files import open_table
from mr_tbp.io.layout import NoHeader
from mr_tbp.io.options import ReadOptions
from mr_tbp.io.ownership import REPORT, listed_files, stored_run

_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq", ".json", ".jsonl", ".ndjson", ".xlsx"}
_log = logging.getLogger("mr_tbp")


def expand(given: str | os.PathLike[str]) -> tuple[list[Path], bool]:
    """The files, and whether they were found in a folder or by a glob, and so may be strays."""
    path = Path("/dev/stdin" if given == "-" else given).expanduser()
    if path.exists() and not path.is_dir():
        return [path], False
    if path.is_dir():
        found = _in_folder(path)
    elif any(mark in str(given) for mark in "*?["):
        matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        found = _not_ours(match for match in matches if match.is_file() and _visible(match))
        found += [
            file for match in matches if match.is_dir() and _visible(match) for file in _in_folder(match)
        ]
    else:
        raise InputError(f"{given} does not exist")
    if not found:
        raise InputError(f"there is no CSV, TSV, JSON, Parquet or xlsx file of claims in {given}")
    return found, True


def claim_files(given: str | os.PathLike[str], options: ReadOptions) -> list[Path]:
    """As `expand`, without the strays: truths, notes and other tables that lie beside the claims."""
    paths, found = expand(given)
    if not found:
        return paths
    layouts, strays = {}, {}
    for path in paths:
        try:
            with open_table(path, options, CLAIMS) as table:
                layouts[path] = table.layout
        except NoHeader as error:
            strays[path] = error
    if not layouts:
        raise next(iter(strays.values()))
    widths = {len(layout.names) for layout in layouts.values()}
    for path, stray in strays.items():
        # As wide as the claims, it may well be claims under a mistyped header, or under none.
        if len(stray.names) in widths and {"truth", "gold", "text"}.isdisjoint(map(plain, stray.names)):
            raise InputError(f"{stray}. If it holds no claims, name the files that do in place of {given}")
        _log.warning(f"{path} is not read: it is no table of claims")
    kinds = {layout.shape: str(path) for path, layout in layouts.items()}
    if len(kinds) > 1:
        raise InputError(f"{listed(kinds.values())} are different kinds of table; name the files to read")
    _log.info(f"Reading {listed(map(str, layouts), 5)}")
    return list(layouts)


def _visible(path: Path) -> bool:
    """Not hidden, nor Hadoop's `_SUCCESS`, nor Excel's lock file."""
    return not path.name.startswith((".", "_", "~$"))


def _is_table(path: Path) -> bool:
    name = Path(path.name.lower().removesuffix(".gz"))
    return path.is_file() and (
        name.suffix in _SUFFIXES or (name.name.startswith("part-") and not name.suffix)
    )


def _not_ours(files: Iterable[Path]) -> list[Path]:
    files = list(files)
    ours = {folder: {REPORT, *listed_files(stored_run(folder))} for folder in {file.parent for file in files}}
    return [file for file in files if file.name not in ours[file.parent]]


def _in_folder(folder: Path) -> list[Path]:
    """Its own tables or, if it has none, those of the folders in it."""
    entries = sorted(filter(_visible, folder.iterdir()))
    files = _not_ours(filter(_is_table, entries))
    inner = [entry for entry in entries if entry.is_dir() and not entry.is_symlink()]
    if not files:
        return [file for entry in inner for file in _in_folder(entry)]
    for entry in inner:
        if os.access(entry, os.R_OK) and _not_ours(filter(_is_table, entry.iterdir())):
            _log.warning(f"The folder {entry} is not read. Name it too if it holds claims")
    return files
