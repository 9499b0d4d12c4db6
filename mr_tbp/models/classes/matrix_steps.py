"""For Newton steps on confusion matrices.

Arrays here are by label, class and worker, since NumPy is fast only along a long last axis.
"""

import numpy as np


def workers_last(table: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(table, 0, -1))


def workers_first(table: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(table, -1, 0))


def softmax(logit: np.ndarray) -> np.ndarray:
    """Over the labels."""
    odds = np.exp(logit - logit.max(axis=0))
    return odds / odds.sum(axis=0)


def curvature(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Per cell, about that of the log likelihood, but large enough that no Newton step overshoots."""
    larger = np.maximum(counts, expected)
    return np.minimum(larger, 2 * (larger.sum(axis=0) - larger))
