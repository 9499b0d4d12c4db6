"""The scores' precision matrix: the Laplacian of the graph of comparisons, plus the prior's precision."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, lapack
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg

from mr_tbp.core.contract import Keyed

EXACT_ITEMS = 1500  # Up to here the matrix is inverted. Past it the variances are sampled.
_DRAWS, _DRAWS_AT_ONCE = 40, 8  # Draws that are solved together share each pass over the links.
_TOLERANCE = 1e-6  # Of a Newton step, whose error the next round mends.


class Graph:
    def __init__(self, pairs: Keyed, items: int, prior_variance: float) -> None:
        """`pairs` has the information on each gap, under the rising keys first × items + second."""
        firsts = np.arange(items + 1) * items
        starts = np.searchsorted(pairs.keys, firsts)
        second = pairs.keys - np.repeat(firsts[:-1], np.diff(starts))
        index = np.int32 if max(items, len(second)) < 2**31 else np.int64
        # Each link is held once, as adding the transpose would cost as much as a solve.
        self._links = sparse.csr_array(
            (pairs.values, second.astype(index), starts.astype(index)), (items, items)
        )
        self._back_links, self._prior = self._links.T, 1 / prior_variance
        self.diagonal = self._links @ np.ones(items) + self._back_links @ np.ones(items) + self._prior

    def _times(self, columns: np.ndarray) -> np.ndarray:
        return self.diagonal[:, None] * columns - self._links @ columns - self._back_links @ columns

    @cached_property
    def group(self) -> np.ndarray:
        """Items are in one group if a chain of comparisons joins them."""
        return connected_components(self._links, directed=False)[1]

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(self.group, values) / np.bincount(self.group))[self.group]

    def solve(self, vector: np.ndarray) -> np.ndarray:
        return _solve(self._times, self.diagonal, vector[:, None], _TOLERANCE)[:, 0]

    def following(self, shift: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Some items' shifts, with those by which the items in the mask `free` follow them."""

        def at_free(columns: np.ndarray) -> np.ndarray:
            return free[:, None] * self._times(columns)

        return shift + _solve(at_free, self.diagonal, -at_free(shift[:, None]), _TOLERANCE)[:, 0]

    def rough_variances(self) -> np.ndarray:
        """A cheap estimate of the variances, which allows only for the uncertainty of direct opponents."""
        squares = self._links.power(2)
        return 1 / (self.diagonal - squares @ (1 / self.diagonal) - (1 / self.diagonal) @ squares)

    def variances(self) -> np.ndarray:
        """The variance of each score about its group's mean. Comparisons cannot tell that mean itself."""
        items, sizes = len(self.diagonal), np.bincount(self.group)[self.group]
        if items <= EXACT_ITEMS:
            upper = (sparse.diags_array(self.diagonal) - self._links).toarray("F")  # All that LAPACK reads.
            root = lapack.dtrtri(cholesky(upper, overwrite_a=True), overwrite_c=True)[0]
            return np.einsum("ij,ij->i", root, root) - 1 / (self._prior * sizes)
        # An item's variance given all others is known, so only the small remainder is left to chance.
        random, own, rest = np.random.default_rng(0), 1 - 1 / sizes, np.zeros(items)
        for _ in range(_DRAWS // _DRAWS_AT_ONCE):
            pushes = self._pushes(random)
            for push, moved in zip(pushes.T, _solve(self._times, self.diagonal, pushes, 1e-4).T, strict=True):
                rest += (self.centred(moved) - own * push / self.diagonal) ** 2
        return own**2 / self.diagonal + rest / _DRAWS

    def _pushes(self, random: np.random.Generator) -> np.ndarray:
        """Random columns whose covariance is the matrix. A link's shock needs only a random sign."""
        shocks, ones = self._links.sqrt(), np.ones(len(self.diagonal))
        pushes = random.standard_normal((len(ones), _DRAWS_AT_ONCE)) * np.sqrt(self._prior)
        for push in pushes.T:
            shocks.data *= 1 - 2 * random.integers(2, size=shocks.nnz, dtype=bool).view(np.int8)
            push += shocks @ ones - ones @ shocks
        return pushes


def _solve(
    times: Callable[[np.ndarray], np.ndarray], diagonal: np.ndarray, columns: np.ndarray, tolerance: float
) -> np.ndarray:
    """Conjugate gradients, on all the columns as one long vector. `times` multiplies by the matrix."""
    size, shape = columns.size, columns.shape
    matrix = LinearOperator((size, size), lambda vector: times(vector.reshape(shape)).ravel(), dtype=float)
    scaling = sparse.diags_array(np.repeat(1 / diagonal, shape[1]))
    return cg(matrix, columns.ravel(), rtol=tolerance, M=scaling)[0].reshape(shape)
