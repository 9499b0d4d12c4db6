"""Proof that a file is one that mr-tbp wrote. Nothing else is ever replaced or removed."""

import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp.storage.fit import FORMAT

RUN, DETAILS, REPORT, CHECKPOINT = "run.json", "details.parquet", "report.html", "checkpoint.npz"
_RUN_KEYS = {"version", "model", "type", "runner", "settings", "rounds", "jobs", "rows_read", "rows_left_out"}
_GENERATOR = b'<meta name="generator" content="mr-tbp">'

# Runs before there were checksums wrote these tables, whose columns begin so.
_EARLY_TABLES = {
    "truths": r"task,(property,)?truth,(sd,low,high,difficulty|confidence,tied),claims$",
    "details": r"task,truth,.*claims,row\b",
    "workers": r"worker,claims\b",
    "rejected": r"file,line,reason,text$",
    "copiers": r"copier,source,probability,",
    "correlations": r"worker,other,facts,",
}
_COPYING_SECONDS = 60  # A file that is this much newer than its `run.json` was edited, and not just copied.


def stored_run(folder: Path) -> dict[str, Any]:
    """The folder's `run.json`, or an empty dict unless mr-tbp wrote it."""
    try:
        run = json.loads((folder / RUN).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return run if _is_run(run) else {}


def _is_run(run: Any) -> bool:
    return isinstance(run, dict) and run.keys() >= _RUN_KEYS


def listed_files(run: Any) -> set[str]:
    """The names that the content of a `run.json` lists, with its own. Empty unless it is ours."""
    if not _is_run(run):
        return set()
    listed = run["files"] if isinstance(run.get("files"), list) else []
    return {RUN, *(name for name in listed if name == Path(str(name)).name)}


def checksum(path: Path) -> str:
    """The size and CRC-32, which are enough to tell an edited or foreign file from ours."""
    total = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
        return f"{file.tell()}-{total:08x}"


def is_ours(path: Path) -> bool:
    """Whether this file of an output folder is as we wrote it."""
    try:
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                return bool(json.loads(archive.read("header.json"))["format"] == FORMAT)
        if path.name == REPORT:
            with path.open("rb") as file:
                return _GENERATOR in file.read(200)
        run = stored_run(path.parent)
        if path.name == RUN or path.name not in listed_files(run):
            return path.name == RUN and bool(run)
        if "checksums" in run:
            return bool(run["checksums"][path.name] == checksum(path))
        edited = path.stat().st_mtime > (path.parent / RUN).stat().st_mtime + _COPYING_SECONDS
        columns = _columns(path)
        return not edited and (columns is None or bool(re.match(_EARLY_TABLES[path.stem], columns)))
    except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile, pl.exceptions.PolarsError):
        return False


def _columns(path: Path) -> str | None:
    """The column names with commas between them, or None for JSON Lines with no row."""
    if path.suffix == ".parquet":
        return ",".join(pl.scan_parquet(path, glob=False).collect_schema())
    with path.open(encoding="utf-8") as file:
        first = file.readline(2**16).strip()
    if path.suffix == ".jsonl":
        return ",".join(json.loads(first)) if first else None
    return first
