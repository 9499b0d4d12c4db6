"""A classifier's probabilities as part of the prior, (3), raised to a power that is learned."""

import numpy as np
import polars as pl

from mr_tbp.core.contract import Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.models.consensus import constants
from mr_tbp.models.consensus.options import Options

_LONGEST_STEP = 0.25  # Newton's method overshoots on a classifier that is too sure of itself.
_START_CURVATURE = 2.0  # The precision of a prior around 1, which decides when tasks are few.


def probabilities(options: Options) -> np.ndarray | None:
    """By task and column, with NaN for a task that the classifier did not see. None if it saw none."""
    block = options.block
    if "prior" not in block.unclaimed.columns:
        return None
    key = f"prior {options.classes.tobytes()!r}"
    if key not in block.memo:
        rows = block.tasks.select("prior").with_row_index().drop_nulls().explode("prior").unnest("prior")
        task, chance = rows["index"].to_numpy().astype(np.int64), rows["probability"].to_numpy()
        names = NameIndex.of(rows["label"].cast(pl.String))
        # A class need not be among this block's labels, and a rare label need not be among the fit's.
        column = block.known_labels[options.classes].find(names)
        label = block.labels.find(names)
        rare = (column < 0) & (label >= 0)
        column[rare] = options.find(task[rare], label[rare])
        column[column < 0] = len(options.classes)
        table, used = np.zeros(options.shape), column < options.shape[1]
        np.add.at(table, (task[used], column[used]), chance[used])
        table[np.bincount(task, minlength=len(block)) == 0] = np.nan
        block.memo[key] = table
    return block.memo[key]


def usual(options: Options, shares: np.ndarray) -> np.ndarray:
    """The classifier's mean probability of each kind, against which a task's is measured."""
    table = probabilities(options)
    if table is None or np.isnan(table).all():
        return shares
    means = np.bincount(options.kinds, np.nanmean(table, axis=0), len(shares))
    return means + constants.PRIOR_FLOOR / len(shares)


def log_lift(options: Options, shared: Tables) -> np.ndarray | None:
    """By task and column: how much likelier than usual the classifier finds it."""
    if (table := probabilities(options)) is None:
        return None
    part = np.exp(options.log_part())
    floor, mean = constants.PRIOR_FLOOR / len(shared["shares"]) * part, shared["usual"][options.kinds] * part
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.log((table + floor) / mean), nan=0.0, posinf=0.0)


def next_weight(weight: np.ndarray, totals: Totals) -> np.ndarray:
    if totals["prior_curvature"] <= 0:  # It saw none of these tasks.
        return weight
    slope = totals["prior_slope"] + _START_CURVATURE * (1 - weight)
    step = np.clip(slope / (totals["prior_curvature"] + _START_CURVATURE), -_LONGEST_STEP, _LONGEST_STEP)
    return np.array(np.clip(weight + step, 0, constants.MOST_PRIOR_WEIGHT))
