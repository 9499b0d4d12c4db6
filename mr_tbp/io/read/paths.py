"""The files that paths, folders and globs stand for."""

import glob
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from mr_tbp.errors import InputError
from mr_tbp.io.read.formats.json_text import KEY
from mr_tbp.io.read.formats.opening import ClaimFiles
from mr_tbp.io.read.layouts.columns import QUESTIONS, listed, plain
from mr_tbp.io.read.layouts.layout import Layout, NoHeader
from mr_tbp.io.read.layouts.partitions import partition_columns
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.workers import is_not_a_worker
from mr_tbp.io.write.ownership import REPORT, listed_files, stored_run

_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq", ".json", ".jsonl", ".ndjson", ".xlsx"}
# Without an ending: the parts of Hadoop, Hive and Trino, and Label Studio's file per annotation.
_PART = re.compile(r"part-[^.]*|[0-9]+(_[0-9]+(_copy_[0-9]+)?)?|[0-9]{8}_[0-9]{6}_[0-9]{5}_[^.]*")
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


def claim_files(given: str | os.PathLike[str], files: ClaimFiles) -> list[Path]:
    """As `expand`, without the truths, notes and other stray tables that lie beside the claims."""
    paths, found = expand(given)
    if not found:
        return paths
    options = files.options
    if options.worker_per == "file":
        for path in [path for path in paths if is_not_a_worker(path.stem) and len(paths) > 1]:
            _log.warning(f"{path} is not read: its name is no worker's")
            paths.remove(path)
    layouts, strays = {}, {}
    for path in paths:
        try:
            layouts[path] = files.header(path).layout
        except NoHeader as error:
            strays[path] = error
    if not layouts:
        raise next(iter(strays.values()))
    if any(layout.names_workers for layout in layouts.values()) and not options.worker_per:
        for path in [path for path, layout in layouts.items() if not layout.names_workers]:
            strays[path] = NoHeader(f"{path} has no worker column", layouts.pop(path).names)
    if len({layout.names for layout in layouts.values()}) > 1:
        # A column that was taken for want of another may hold anything, where other files name theirs.
        for path in [path for path, layout in layouts.items() if layout.guessed]:
            names = layouts.pop(path).names
            strays[path] = NoHeader(f"{path} has the columns {listed(names)}, unlike other files", names)
        if not layouts:
            raise InputError(f"{strays[path]}; name the columns with --task and --label")
    if not all(KEY in layout.names for layout in layouts.values()):  # Keyed JSON may be a file of settings.
        strays |= {path: NoHeader(str(path)) for path, layout in layouts.items() if KEY in layout.names}
        layouts = {path: layout for path, layout in layouts.items() if path not in strays}
    _check_partitions(layouts, options)
    widths = {len(layout.names) for layout in layouts.values()}
    for path, stray in strays.items():
        # A table as wide as the claims may well be claims under a mistyped header, or under none.
        if (
            KEY not in stray.names
            and len(stray.names) in widths
            and {"truth", "gold", "text"}.isdisjoint(map(plain, stray.names))
        ):
            raise InputError(f"{stray}. If it holds no claims, name the files that do in place of {given}")
        _log.warning(f"{path} is not read: it is no table of claims")
    kinds = {layout.shape: str(path) for path, layout in layouts.items()}
    if len(kinds) > 1:
        raise InputError(f"{listed(kinds.values())} are different kinds of table; name the files to read")
    _log.info(f"Reading {listed(map(str, layouts), 5)}")
    return list(layouts)


def _check_partitions(layouts: dict[Path, Layout], options: ReadOptions) -> None:
    """A worker's answers to several questions on one task would pass for repeats, and be merged."""
    if options.task or any("property" in layout.columns for layout in layouts.values()):
        return
    folders = {
        pair
        for path, layout in layouts.items()
        for pair in partition_columns(path).items()
        if pair[0] not in layout.sources
    }
    for column, values in Counter(column for column, _ in folders).items():
        if values > 1 and plain(column) in QUESTIONS:
            raise InputError(
                f"the claims are partitioned by {column}. Keep its values apart with --property {column}, "
                "or name the task's column with --task to merge them"
            )


def _visible(path: Path) -> bool:
    """Not hidden, nor Hadoop's `_SUCCESS`, nor Excel's lock file."""
    return not path.name.startswith((".", "_", "~$"))


def _is_table(path: Path) -> bool:
    name = Path(path.name.lower().removesuffix(".gz"))
    return path.is_file() and (name.suffix in _SUFFIXES or bool(_PART.fullmatch(name.name)))


def _not_ours(files: Iterable[Path]) -> list[Path]:
    files = list(files)
    ours = {folder: {REPORT, *listed_files(stored_run(folder))} for folder in {file.parent for file in files}}
    return [file for file in files if file.name not in ours[file.parent]]


def _in_folder(folder: Path) -> list[Path]:
    """The folder's tables and those of its partitions. If it has none, those of all its subfolders."""
    entries = sorted(filter(_visible, folder.iterdir()))
    files = _not_ours(filter(_is_table, entries))
    inner = [entry for entry in entries if entry.is_dir() and not entry.is_symlink()]
    parts = [entry for entry in inner if "=" in entry.name or not files]
    for entry in sorted(set(inner) - set(parts)):
        if os.access(entry, os.R_OK) and _not_ours(filter(_is_table, entry.iterdir())):
            _log.warning(f"The folder {entry} is not read. Name it too if it holds claims")
    return files + [file for entry in parts for file in _in_folder(entry)]
