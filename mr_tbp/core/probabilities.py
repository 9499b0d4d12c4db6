"""Soft labels. Between the engines and the writers they travel as one column, with a list per task."""

import numpy as np
import polars as pl

from mr_tbp.core.numbering import starts_of

PROBABILITIES = "probabilities"  # The column's name, and the output file's.

# Among more classes than this, negligible ones are left out. Else they would be most of the file.
_FEW_CLASSES, _NEGLIGIBLE = 16, 1e-6


def soft_labels(starts: np.ndarray, labels: pl.Series, probability: np.ndarray) -> pl.Series:
    """Task j has the labels `starts[j]:starts[j + 1]`, at least one."""
    task = pl.Series(np.repeat(np.arange(len(starts) - 1, dtype=np.uint32), np.diff(starts))).set_sorted()
    rows = pl.DataFrame({"label": labels, "probability": probability}).to_struct(PROBABILITIES)
    return pl.DataFrame({"task": task, PROBABILITIES: rows}).group_by("task", maintain_order=True).all()[:, 1]


def dense_soft_labels(classes: pl.Series, posterior: np.ndarray) -> pl.Series:
    """The soft labels of a table of tasks by classes."""
    kept = worth_listing(posterior, len(classes))
    starts = starts_of(np.count_nonzero(kept, axis=1))
    return soft_labels(starts, classes.gather(np.nonzero(kept)[1]), posterior[kept])


def worth_listing(probability: np.ndarray, classes: int) -> np.ndarray:
    return probability >= (_NEGLIGIBLE if classes > _FEW_CLASSES else 0)


def certain(label: pl.Expr) -> pl.Expr:
    """The soft label of a known truth."""
    return pl.concat_list(pl.struct(label=label, probability=pl.lit(1.0)))


def probability_rows(results: pl.DataFrame) -> pl.DataFrame:
    """The rows of `probabilities.csv`, in the order of these results: task, label and probability."""
    known = results.select("task", PROBABILITIES).drop_nulls(PROBABILITIES)
    return known.explode(PROBABILITIES).unnest(PROBABILITIES)
