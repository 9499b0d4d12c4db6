"""Some claims of each block's least certain tasks, as JSON, for the report. It is null on all other rows."""

import json
from itertools import islice

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.names import PROPERTY
from mr_tbp.kinds.details import sparse

SHOWN_TASKS = 12
SHOWN_CLAIMS = 40
SHOWN_PROPERTIES = 12  # The first by name.


def shown_claims(block: Block, rows: pl.DataFrame, owner: np.ndarray | None) -> pl.Series:
    """The shown claims for each of these rows of results. `owner` is as for `Kind.details`."""
    tasks = rows.with_row_index("place")
    parts = [tasks]
    if block.has_properties:
        tasks = tasks.with_columns(PROPERTY).filter(pl.col("property").rank("dense") <= SHOWN_PROPERTIES)
        parts = tasks.partition_by("property")
    places = pl.concat([least_certain(part)["place"] for part in parts])
    shown = _shown(block, places.to_numpy() if owner is None else owner[places])
    return sparse(len(rows), places, shown).alias("shown")


def least_certain(tasks: pl.DataFrame) -> pl.DataFrame:
    """The least certain tasks, in order. Ties go by name, so the choice does not depend on the blocks."""
    signs = {
        "sd": pl.col("sd"),
        "confidence": 1 - pl.col("confidence"),
        "variance": (pl.col("variance") / pl.col("claims")).sqrt(),
        "agreement": 1 - pl.col("agreement"),
    }
    uncertainty = pl.coalesce(*(sign for name, sign in signs.items() if name in tasks.columns), 0.0)
    if "gold" in tasks.columns:
        uncertainty = pl.when(pl.col("gold").is_null()).then(uncertainty).otherwise(-1)
    values = tasks.select(uncertainty).to_series().to_numpy()
    least = np.partition(values, -SHOWN_TASKS)[-SHOWN_TASKS] if len(tasks) > SHOWN_TASKS else 0
    near = tasks[np.flatnonzero(values >= max(least, 0))]
    return near.sort(-uncertainty, "claims", "task", maintain_order=True).head(SHOWN_TASKS)


def _shown(block: Block, tasks: np.ndarray) -> pl.Series:
    """Per task, pairs of worker and claim. Claims are sorted, so even steps through them keep their shape."""
    sizes = block.starts[tasks + 1] - block.starts[tasks]
    kept, steps = np.minimum(sizes, SHOWN_CLAIMS)[:, None], np.arange(SHOWN_CLAIMS)
    places = block.starts[tasks, None] + steps * (sizes[:, None] - 1) // np.maximum(kept - 1, 1)
    claims = places[steps < kept]
    pairs = zip(
        block.workers[block.worker[claims]].names.to_list(), block.as_given(claims).to_list(), strict=True
    )
    return pl.Series([json.dumps(list(islice(pairs, count))) for count in kept.ravel()], dtype=pl.String)
