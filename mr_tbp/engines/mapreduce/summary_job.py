"""Merges the summaries at the head of many parts of blocks, so that the driver reads just one."""

from collections.abc import Iterable, Iterator
from typing import Any

from mr_tbp.core.summary import ClaimSummary, gathered
from mr_tbp.engines.mapreduce.job import HEAD, Job, Pairs
from mr_tbp.errors import RunError


class SummaryJob(Job):
    def map_pairs(self, pairs: Pairs, step_num: int = 0) -> Pairs:
        yield HEAD, merged((record for key, record in pairs if key == HEAD), self.order["group"])

    def mapper(self, key: str, record: Any) -> Iterator[Any]:
        """Tells mrjob that there is one. `map_pairs` does its work."""
        raise NotImplementedError

    def reducer(self, key: str, heads: Iterable[Any]) -> Pairs:
        yield key, {"job": self.order["job"], "head": merged(heads, self.order["group"])}


def merged(heads: Iterable[dict[str, Any]], job: str) -> dict[str, Any]:
    """One head for all, in the form of `GroupJob`'s."""
    summaries: list[ClaimSummary] = []
    total: dict[str, Any] = {"job": job, "blocks": [], "parts": [], "rows": 0, "tallies": []}
    for head in heads:
        if head["job"] != job or "parts" not in head:
            raise RunError("the blocks hold a stale part file, which another job wrote")
        for name in "blocks", "parts", "rows", "tallies":
            total[name] += head[name]
        if head["survey"]:
            summaries = gathered(summaries, head["survey"])
    return total | {"survey": ClaimSummary.merge(summaries) if summaries else None}


if __name__ == "__main__":
    SummaryJob.run()
