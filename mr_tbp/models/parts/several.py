"""What the models that accept several truths for a task share."""

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns
from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.errors import InputError


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold < 1:
        raise InputError(f"threshold must be at least 0 and below 1, not {threshold}")


def gold_rows(block: Block) -> pl.DataFrame:
    """A row of task and truth for each known truth. A task's gold is the whole list of its truths."""
    lists = block.tasks.get_column("gold", default=pl.Series([None], dtype=pl.String))
    rows = lists.str.split(PROPERTY_SEPARATOR).to_frame("truth").with_row_index("task")
    return rows.drop_nulls().explode("truth").cast({"task": pl.Int64})


def describe_rates(rates: np.ndarray, claimed: np.ndarray) -> Columns:
    """The columns of `workers.csv`. Both tables have a column for false facts, and one for true ones."""
    with np.errstate(invalid="ignore"):
        precision = claimed[:, 1] / claimed.sum(axis=1)
    return {"precision": precision, "recall": rates[:, 1], "false_positive_rate": rates[:, 0]}
