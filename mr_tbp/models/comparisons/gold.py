"""Items of known quality. Only their order is used, so the gold may be in any unit."""

import numpy as np
from scipy.optimize import isotonic_regression

from mr_tbp.models.comparisons.graph import Graph


def in_order(score: np.ndarray, gold: np.ndarray, graph: Graph) -> np.ndarray:
    """The nearest scores that keep the gold items in their known order. The others follow their opponents."""
    known = np.flatnonzero(~np.isnan(gold))
    # Items of equal gold may stand in any order, and so may those of different groups.
    known = known[np.lexsort((score[known], gold[known], graph.group[known]))]
    apart = score[known] + graph.group[known] * (np.ptp(score) + 1)
    shift = np.zeros(len(score))
    shift[known] = isotonic_regression(apart, weights=graph.diagonal[known]).x - apart
    return score + graph.following(shift, np.isnan(gold))
