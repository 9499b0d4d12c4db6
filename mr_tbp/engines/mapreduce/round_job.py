"""One round of Algorithm 2 in Ouyang et al., for any model. The numbers are its lines.

The driver runs the `while` (2, 22, 23), and takes π from the totals (16).
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from mr_tbp.core.contract import Statistics
from mr_tbp.core.summary import Counts
from mr_tbp.engines.mapreduce.job import HEAD, Job, Pairs, block_in, receipt
from mr_tbp.errors import RunError

TOTALS = "totals"


class RoundJob(Job):
    def mapper_init(self) -> None:
        self.sums = Sums(0, len(self.fit.workers), self.order["job"])  # 5: all s start at 0.

    def mapper(self, key: str, record: Any) -> Pairs:
        """6 to 12: α, β and ζ for each task of a block give s0, and s1 to s3 for each worker."""
        if key != HEAD:
            block = block_in(record, self.fit.workers)
            statistics = self.fit.e_step(block)
            rows = block.worker_rows if len(block) else np.empty(0, np.int64)
            self.sums.add(rows, statistics, record["receipt"])
        yield from ()

    def mapper_final(self) -> Pairs:
        """13: s0 under one key, and s1 to s3 under a key for each chunk d of workers.

        Each key goes out once, so a combiner would have nothing to add. A lone mapper needs no reducer.
        """
        for key, sums in self._chunks():
            yield key, self._solved(sums) if self.order["alone"] else sums

    def _chunks(self) -> Pairs:
        yield TOTALS, self.sums.record(0, 0, self.sums.statistics.totals)
        for chunk, (start, stop) in enumerate(pairwise(self.order["chunks"])):
            yield f"workers-{chunk}", self.sums.record(start, stop, {})

    def reducer(self, key: str, records: Iterable[Any]) -> Pairs:
        yield key, self._solved(added(records))

    def _solved(self, sums: dict[str, Any]) -> dict[str, Any]:
        """17 to 21: each worker's summed s1 to s3 give h and λ."""
        if len(sums["rows"]):
            sums["workers"] = self.fit.m_step(sums["rows"], sums["workers"])
        return sums


class Sums:
    """The statistics of the workers in rows `start` to `stop`, and which blocks they came from."""

    def __init__(self, start: int, stop: int, job: str) -> None:
        self.start, self.stop, self.job = start, stop, job
        self.seen = np.zeros(stop - start, bool)
        self.statistics = Statistics({})
        self.receipt = receipt(Counts())

    def add(self, rows: np.ndarray, statistics: Statistics, blocks: np.ndarray) -> None:
        self.seen[rows - self.start] = True
        self.statistics.add(statistics, rows - self.start, len(self.seen))
        self.receipt += blocks

    def record(self, start: int, stop: int, totals: dict[str, Any]) -> dict[str, Any]:
        """Of the workers seen only. An empty one is sent too, so that every key gets every receipt."""
        places = np.flatnonzero(self.seen[start - self.start : stop - self.start]) + start - self.start
        return {
            "span": [start, stop],
            "job": self.job,
            "rows": places + self.start,
            "workers": {name: table[places] for name, table in self.statistics.workers.items()},
            "totals": totals,
            "receipt": self.receipt,
        }


def added(records: Iterable[dict[str, Any]]) -> dict[str, Any]:
    sums = None
    for record in records:
        start, stop = record["span"]
        sums = sums or Sums(start, stop, record["job"])
        if record["job"] != sums.job:
            raise RunError("statistics made under different parameters met in one job")
        sums.add(record["rows"], Statistics(record["workers"], record["totals"]), record["receipt"])
    assert sums
    return sums.record(sums.start, sums.stop, sums.statistics.totals)


if __name__ == "__main__":
    RoundJob.run()
