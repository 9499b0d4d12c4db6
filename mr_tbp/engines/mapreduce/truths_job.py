"""The last job, line 25 of Algorithm 2: each mapper finds the truths of its blocks."""

from typing import Any

from mr_tbp.engines.mapreduce.job import HEAD, Job, Pairs, block_in
from mr_tbp.results.tables import task_results


class TruthsJob(Job):
    """For the driver to read, a block at a time."""

    def mapper(self, key: str, record: Any) -> Pairs:
        if key != HEAD:
            truths = task_results(self.fit, block_in(record, self.order["workers"]), self.order["detailed"])
            yield key, {"job": self.order["job"], "truths": truths, "receipt": record["receipt"]}


if __name__ == "__main__":
    TruthsJob.run()
