"""Which tasks an expert should settle."""

import numpy as np
import polars as pl

from mr_tbp import kinds
from mr_tbp.errors import InputError
from mr_tbp.report.folder import Folder
from mr_tbp.report.views import View, views_of


def to_check(folder: Folder, count: int, seed: int = 0) -> pl.DataFrame:
    """A stratified random sample of the answered tasks without gold, as `task` and a `truth` to fill in.

    Similar tasks are put side by side, and one is drawn from each of `count` equal runs. So the sample spans
    the answers and their uncertainty, yet every task is as likely as any other, and scores are unbiased.
    """
    tasks = pl.concat([_similar_together(view, count) for view in views_of(folder)])
    if tasks.is_empty():
        raise InputError("every answered task has a gold truth, so none is left to check")
    count, rng = min(count, len(tasks)), np.random.default_rng(seed)
    # The runs start at a random place and wrap around, so it is chance which of them are one task longer.
    edges = np.arange(count + 1) * len(tasks) // count
    places = (rng.integers(edges[:-1], edges[1:]) + rng.integers(len(tasks))) % len(tasks)
    # Shuffled, so that an expert who stops early still has a fair sample.
    return tasks[rng.permutation(places)].with_columns(
        truth=pl.lit(kinds.named(folder.kind).unanswered, pl.String)
    )


def _similar_together(view: View, count: int) -> pl.DataFrame:
    stratum, uncertainty = view.strata(max(count * view.counts["answers"] // view.folder.run["tasks"], 1))
    tasks = view.by_task.filter(pl.col("gold").is_null(), pl.col("claims") > 0)
    tasks = tasks.select("task", stratum=stratum, uncertainty=uncertainty)
    # Uncertainty rises in one stratum and falls in the next, so tasks on both sides of a border are alike.
    way = pl.col("stratum").rank("dense").fill_null(0).cast(pl.Int64) % 2 * 2 - 1
    return tasks.sort("stratum", pl.col("uncertainty") * way, "task").select("task").collect()
