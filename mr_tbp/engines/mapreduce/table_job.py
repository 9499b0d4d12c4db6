"""The last job, when the output folder is on the cluster: it writes the truths as text."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from mrjob.protocol import BytesValueProtocol

from mr_tbp.engines.mapreduce.job import Pairs
from mr_tbp.engines.mapreduce.truths_job import TruthsJob
from mr_tbp.errors import InputError, RunError
from mr_tbp.io.write.encode import encode


class TableJob(TruthsJob):
    """With `whole`, one reducer writes one file in the input's order. Else each writes a part."""

    OUTPUT_PROTOCOL = BytesValueProtocol

    def mapper(self, key: str, record: Any) -> Pairs:
        for block, found in super().mapper(key, record):
            truths = found["truths"].select(*self.order["columns"], "row")
            yield "all" if self.order["whole"] is not None else block, found | {"truths": truths}

    def reducer_init(self) -> None:
        self.header = True

    def reducer(self, key: str, records: Iterable[Any]) -> Pairs:
        found, whole = list(records), self.order["whole"]
        if whole is not None and not np.array_equal(sum(record["receipt"] for record in found), whole):
            raise RunError("a part file of the blocks is missing, repeated or stale")
        truths = (
            pl.concat([record["truths"] for record in found]).sort("row", maintain_order=True).drop("row")
        )
        for rows in truths.iter_slices(100_000):
            text = encode(rows, self.order["form"], self.header)
            if b"\r" in text:
                raise InputError("an id holds a carriage return, which Hadoop would drop; use --format jsonl")
            self.header = False
            yield key, text.removesuffix(b"\n")


if __name__ == "__main__":
    TableJob.run()
