"""Claims that the driver reads become the first job's input."""

from pathlib import Path

import polars as pl

from mr_tbp.engines.engine import Claims
from mr_tbp.engines.mapreduce import wire
from mr_tbp.errors import InputError

_LINE_ROWS = 100_000
_FILE_BYTES = 1 << 30


def stage(claims: Claims, kind: str, folder: Path) -> tuple[int, str]:
    """Write them in `folder`, a batch at a time. Gives their number, and a digest of them."""
    folder.mkdir()
    rows = digest = size = 0
    for batch in claims.batches(kind):
        numbered = batch.select("task", "worker", "label", row=pl.int_range(rows, rows + len(batch)))
        rows += len(batch)
        # Polars' hash may change between its versions, which costs only a second grouping.
        digest += int(numbered.hash_rows().to_numpy().sum())
        with (folder / f"part-{size // _FILE_BYTES:05}").open("ab") as file:
            for piece in numbered.iter_slices(_LINE_ROWS):
                size += file.write(wire.Protocol().write("rows", piece) + b"\n")
    if not rows:
        raise InputError("there is no claim to work with")
    return rows, f"{digest % 2**64:x}"
