"""Before the first job, if need be: a node samples the claims, which also shows that it can reach them."""

from typing import Any

import numpy as np

from mr_tbp.engines.mapreduce.job import Job, Pairs
from mr_tbp.errors import InputError, RunError
from mr_tbp.io.remote.samples import samples
from mr_tbp.io.remote.stores import File, store_for

_REFUSALS = InputError, RunError, OSError


class LookJob(Job):
    def mapper(self, key: str, _: Any) -> Pairs:
        answer: dict[str, Any] = {"job": self.order["job"], "refusal": None, "writes": False}
        try:
            found = samples([File(*file) for file in self.order["files"]]).items()
            answer["samples"] = {path: [np.frombuffer(data, np.uint8), rows] for path, (data, rows) in found}
        except _REFUSALS as error:
            answer["refusal"] = str(error)
        if output := self.order["output"]:
            try:
                store_for(output).check_writable(output)
                answer["writes"] = True
            except _REFUSALS:
                pass  # Then the driver writes.
        yield key, answer


if __name__ == "__main__":
    LookJob.run()
