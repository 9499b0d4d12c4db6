"""The claims that the report can search: all of a small run, and a random sample of a large one."""

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.names import keys_of
from mr_tbp.core.numbering import spans
from mr_tbp.storage.fit import Fit

KEPT = "kept_claims"  # The column of `details.parquet`: a list of worker and label, or null.
KEPT_CLAIMS = 200_000


def kept_claims(fit: Fit, block: Block, owner: np.ndarray | None) -> pl.Series:
    """The kept claims by row of truths, on each task's first row. `owner` is as for `Kind.details`."""
    # A prediction notes its own size, as `worker_claims` are those of the saved fit.
    total = fit.notes.get("claims") or fit.worker_claims.sum()
    # The hash of a task's name decides, so every runner and block size keeps the same tasks.
    chance = keys_of(block.tasks["task"]) / 2.0**64
    tasks = np.flatnonzero((chance * total <= KEPT_CLAIMS) & (block.sizes <= KEPT_CLAIMS))
    sizes = block.sizes[tasks]
    claims = spans(block.starts[tasks], sizes)
    pairs = pl.DataFrame(
        {
            "task": np.repeat(tasks, sizes),
            "worker": block.workers.names.gather(block.worker[claims]),
            "label": block.as_given(claims),
        }
    )
    lists = pairs.group_by("task", maintain_order=True).agg(pl.struct("worker", "label").alias(KEPT))[KEPT]
    places = np.full(len(block), len(tasks))  # Of the null that is put after the lists.
    places[tasks] = np.arange(len(tasks))
    if owner is not None:
        places = np.where(pl.Series(owner).is_first_distinct().to_numpy(), places[owner], len(tasks))
    return lists.extend_constant(None, 1).gather(places)
