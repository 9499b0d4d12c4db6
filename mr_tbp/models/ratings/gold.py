"""What gold says of the crowd: a line from its mean ratings to the truth, and the error that remains.

The line needs only sums, so a gold task is judged without its own gold by taking its terms away.
"""

from typing import NamedTuple

import numpy as np

_PRIOR_TASKS = 3.0  # What the crowd's own answer weighs against the gold.
_LEAST_SPREAD = 0.4  # Of the gold over that of the answers. Gold from one end would flatten the line.
TERMS = 7


class Line(NamedTuple):
    """Per task."""

    share: np.ndarray  # How far the line is trusted.
    value: np.ndarray
    shared_variance: np.ndarray  # The error about it that the claims' noise does not explain.


def terms(mean: np.ndarray, variance: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """A row per task, of zeros where the gold is NaN."""
    rows = np.stack([np.ones(len(mean)), mean, gold, mean**2, mean * gold, gold**2, variance], axis=1)
    return np.where(np.isnan(gold)[:, None], 0, rows)


def line(sums: np.ndarray, mean: np.ndarray, variance_of_means: float) -> Line:
    """`sums` has a row of added `terms` for each task."""
    count = np.rint(sums[:, 0])
    x, y, xx, xy, yy, own = sums[:, 1:].T / np.maximum(count, 1)
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    ridge = _PRIOR_TASKS * variance_of_means / np.maximum(count, 1) + 1e-9  # Towards a slope of 1.
    slope = np.maximum((xy + ridge) / (xx + ridge), 0)
    missed = (yy - 2 * slope * xy + slope**2 * xx) * (count + 2) / np.maximum(count - 2, 1)
    informative = (count > 2) & (yy > _LEAST_SPREAD**2 * variance_of_means)
    return Line(
        informative * count / (count + _PRIOR_TASKS), y + slope * (mean - x), np.maximum(missed - own, 0)
    )
