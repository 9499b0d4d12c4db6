"""Small stand-ins for remote files, from which the readers judge the columns and the type of label."""

import gzip
import io
import math
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import IO, NamedTuple

import polars as pl

from mr_tbp.io.read.formats.damage import GZIP_ERRORS, POLARS_ERRORS, damaged_if
from mr_tbp.io.read.formats.files import HEAD_BYTES, is_parquet
from mr_tbp.io.read.layouts.columns import QUESTIONS, plain
from mr_tbp.io.read.layouts.partitions import partition_columns
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.remote.stores import File, store_for

GZIP_RATIO = 5  # For sizing the blocks and ordering the truths only.
FEW_FILES = 16  # Up to here every file is sampled.
_SMALL_BYTES = 1 << 22  # Such files are fetched whole, together.
_PROPERTIES = 100
_FIRST_ROWS, _SPREAD_ROWS = 1000, 5000


class Sample(NamedTuple):
    data: bytes  # A valid file of the same format. Empty if the file is neither Parquet nor plain lines.
    rows: int  # Of the whole file, about.


class TooLarge(Exception):
    """Parquet's index is at its end and `hadoop fs` cannot seek, so a sample costs the whole file."""


def representatives(files: Sequence[File], options: ReadOptions) -> list[File]:
    """Files to sample: a few from all over, and one per property, whose labels may differ in type."""
    if len(files) <= FEW_FILES:
        return list(files)
    names = {plain(name) for name in options.given("property") or ["property", *QUESTIONS]}
    by_property, by_place = defaultdict(list), defaultdict(list)
    for place, file in enumerate(files):
        values = partition_columns(file.path).items()
        by_property[tuple(value for key, value in values if plain(key) in names)].append(file)
        by_place[4 * place // len(files)].append(file)
    groups = [*list(by_property.values())[:_PROPERTIES], *by_place.values()]
    # Not the smallest, which Spark often leaves without a row.
    return sorted({sorted(group, key=lambda file: file.size)[len(group) * 3 // 4] for group in groups})


def streams(files: Sequence[File]) -> Iterator[tuple[File, IO[bytes]]]:
    """As `Store.streams`, from any stores."""
    for scheme, some in groupby(files, lambda file: file.path.partition("//")[0]):
        yield from store_for(f"{scheme}//").streams(list(some))


def samples(files: Sequence[File], most_bytes: float = math.inf) -> dict[str, Sample]:
    """Raises `TooLarge` rather than fetch more than about `most_bytes` of Parquet."""
    small = [file for file in files if file.size <= _SMALL_BYTES]
    found = {file.path: _sample(file, stream, math.inf) for file, stream in streams(small)}
    large = [file for file in files if file.size > _SMALL_BYTES]
    for file in large:
        with store_for(file.path).open(file.path) as stream:
            found[file.path] = _sample(file, stream, most_bytes / len(large))
    return found


def _sample(file: File, stream: IO[bytes], most_bytes: float) -> Sample:
    zipped = file.path.endswith(".gz")  # Hadoop goes by the name.
    try:
        head = (gzip.GzipFile(fileobj=stream) if zipped else stream).read(2 * HEAD_BYTES)
    except GZIP_ERRORS:
        return Sample(b"", 0)
    if is_parquet(head) and not zipped:
        if file.size > most_bytes:
            raise TooLarge
        return _parquet_sample(file, head, stream)
    whole = len(head) < 2 * HEAD_BYTES
    head = head if whole else head[: head.rfind(b"\n") + 1]
    if b"\0" in head or not head.strip() or re.match(rb"\s*(\[|\{\s*\n)", head):
        return Sample(b"", 0)
    size = len(head) if whole else file.size * (GZIP_RATIO if zipped else 1)
    return Sample(head, (head.count(b"\n") + 1) * size // len(head))


def _parquet_sample(file: File, head: bytes, rest: IO[bytes]) -> Sample:
    """Its first rows, and rows from all over it, as it may be sorted by property."""
    with tempfile.NamedTemporaryFile() as copy:
        copy.write(head)
        shutil.copyfileobj(rest, copy)
        copy.flush()
        with damaged_if(file.path, *POLARS_ERRORS):
            scan = pl.scan_parquet(copy.name, glob=False, hive_partitioning=False)
            rows = scan.select(pl.len()).collect().item()
            place = pl.col("\0place")
            kept = (place < _FIRST_ROWS) | (place % (rows // _SPREAD_ROWS + 1) == 0)
            sample = scan.with_row_index("\0place").filter(kept).drop("\0place").collect(engine="streaming")
    sample.write_parquet(data := io.BytesIO())
    return Sample(data.getvalue(), rows)
