"""The first job, where each mapper fetches whole files: Parquet, or many files of text."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.engines.mapreduce.group_job import MAX_ROWS, GroupJob
from mr_tbp.engines.mapreduce.job import Pairs
from mr_tbp.engines.mapreduce.tallies import TALLY, Reading, tally_record
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.io.read.formats.files import open_table
from mr_tbp.io.read.layouts.columns import CLAIMS
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.remote.claims import stands_alone
from mr_tbp.io.remote.mirror import Mirror
from mr_tbp.io.remote.samples import streams
from mr_tbp.io.remote.stores import File, save


class ReadJob(GroupJob):
    """A record lists some files. They go through the same readers as on one machine, one at a time."""

    def mapper(self, _: Any, share: Any) -> Pairs:
        options, room = ReadOptions(**self.order["options"]), MAX_ROWS // self.order["files"]
        tallies = []
        with Mirror() as mirror:
            files = streams([File(*file) for file in share["files"]])
            for place, (file, stream) in enumerate(files, share["first"]):
                save(stream, copy := mirror.place(file.path))
                source, kept, has_property = ClaimSource([copy], options), 0, False
                for batch in _batches(source, copy, self.order["kind"]):
                    # Rows' numbers only order the truths.
                    rows = pl.int_range(kept, kept + len(batch)).clip(0, room - 1) + place * room
                    yield from super().mapper(None, batch.select("task", "worker", "label", row=rows))
                    kept, has_property = kept + len(batch), PROPERTY_SEPARATOR in batch["task"][0]
                copy.unlink()
                source.tally.rejected = [
                    bad.with_columns(file=pl.lit(file.path)) for bad in source.tally.rejected
                ]
                tallies.append(Reading(file.path, source.tally, kept, source.units, has_property))
        yield TALLY, tally_record(tallies)


def _batches(source: ClaimSource, path: Path, kind: str) -> Iterator[pl.DataFrame]:
    with open_table(path, source.options, CLAIMS) as table:
        if not stands_alone(table.layout):
            raise InputError(f"{path} is another kind of table than the other files; name the files to read")
    log = logging.getLogger("mr_tbp")
    was, log.disabled = log.disabled, True  # The driver sums up for all files.
    try:
        yield from source.batches(kind)
    except InputError as error:
        if "holds no claims" not in str(error):  # A partition may be empty.
            raise
    finally:
        log.disabled = was


if __name__ == "__main__":
    ReadJob.run()
