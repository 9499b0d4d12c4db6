"""What an engine is: it holds the claims and does the adding, and knows no model's maths."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, Self

import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Tables, Totals
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.io.remote.samples import Sample
from mr_tbp.io.remote.stores import File
from mr_tbp.storage.fit import Fit


class Claims(Protocol):
    def batches(self, kind: str, whole: bool = False) -> Iterator[pl.DataFrame]:
        """Columns task, worker and label: Float64 if `kind` is numeric, else text. Null if blank.

        With `whole`, a column of whole numbers may stand for their text.
        """


class Engine(ABC):
    jobs = 0  # Passes over the claims so far. On a cluster each is a job.
    remote = False  # Whether the work is done by jobs, whose tasks may read and write S3 and HDFS.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:  # noqa: B027
        """Release what the run made."""

    @abstractmethod
    def group(self, claims: Claims, kind: str, facts: pl.DataFrame | None) -> ClaimSummary:
        """Turn the claims into blocks, once. `facts` is as for `build_block`."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """In order of key, and lazily: the loop takes its sample from the first few."""

    @abstractmethod
    def round(self, fit: Fit) -> tuple[Tables, Totals]:
        """Map and reduce: every worker's new tables, and the totals."""

    @abstractmethod
    def results(self, fit: Fit, detailed: bool = True) -> Iterator[pl.DataFrame]:
        """`task_results` for every block."""

    def record(self) -> dict[str, Any]:
        """For `run.json`."""
        return {"jobs": self.jobs}

    def bookmark(self) -> dict[str, Any] | None:
        """For a checkpoint: where the blocks are, if they outlive the run."""
        return None

    def look(self, files: Sequence[File]) -> dict[str, Sample] | None:
        """Samples of remote files, or None if the engine's tasks cannot read them where they are."""
        return None

    def write_tables(self, fit: Fit, folder: str, form: str) -> list[str] | None:
        """Have the tasks write the results, to be moved to a remote `folder`. Gives where, if they can."""
        return None
