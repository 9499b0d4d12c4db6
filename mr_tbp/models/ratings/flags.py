"""Raters who need a look, by how their grades follow the other raters' mean on the same tasks."""

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns
from mr_tbp.models.parts.flags import flag_columns

TERMS = 6
_LEAST_CLAIMS = 12
_WEAK, _ERRORS = 0.4, 3.5  # Of the usual correlation, and standard errors below it.
_NARROW = 0.2  # Ordinary raters' grades have more than this share of the variance of the others' means.
_FLAT = 0.01  # The variance of a constant rater's grades, over that of the others' means.


def record(block: Block, grade: np.ndarray) -> np.ndarray:
    """Per worker: the sums of 1, x, m, x², xm and m², where x is a grade and m the others' mean."""
    others = (block.claims_by_task - 1)[block.task]
    mean = (block.sum_by_task(block.weight * grade)[block.task] - grade) / np.maximum(others, 1)
    weight = (others > 0) * (block.weight == 1.0) * 1.0
    terms = 1, grade, mean, grade * grade, grade * mean, mean * mean
    return np.stack([block.sum_by_worker(weight * term) for term in terms], axis=1)


def _centred(records: np.ndarray) -> tuple[np.ndarray, ...]:
    count = records[:, 0]
    x, m, xx, xm, mm = records[:, 1:].T / np.maximum(count, 1)
    return count, (xx - x * x).clip(0), xm - x * m, (mm - m * m).clip(0)


def use_of_scale(records: np.ndarray) -> np.ndarray:
    """From 0 for a rater who gives every task one grade, to 1 for any ordinary one."""
    count, xx, _, mm = _centred(records)
    return np.minimum((count * xx + 1) / (count * mm + 1) / _NARROW, 1)


def flags(records: np.ndarray) -> Columns:
    count, xx, xm, mm = _centred(records)
    correlation = xm / np.sqrt(xx * mm + 1e-9)
    judged = (count >= _LEAST_CLAIMS) & (mm > 1e-6)
    usual = np.median(correlation[judged]) if judged.any() else 0
    errors = np.sqrt(np.maximum(count - 3, 0))
    own = np.arctanh(0.999 * correlation)
    weak = judged & (correlation < _WEAK * usual) & ((np.arctanh(0.999 * usual) - own) * errors > _ERRORS)

    def verdict(row: int) -> tuple[str, str]:
        ratings, others = (
            f"{count[row]:.0f} ratings",
            f"the other workers' (correlation {correlation[row]:.2f})",
        )
        if xx[row] < _FLAT * mm[row]:
            return "constant", f"{ratings} hardly vary, on tasks that others tell apart"
        if own[row] * errors[row] < -_ERRORS:
            return "reversed", f"{ratings} run against {others}"
        return "random", f"{ratings} do not follow {others}"

    return flag_columns(weak, verdict)
