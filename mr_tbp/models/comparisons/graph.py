"""The scores' precision matrix: the Laplacian of the graph of comparisons, plus the prior's precision."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, lapack
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from mr_tbp.core.contract import Keyed

EXACT_ITEMS = 1500  # Up to here the matrix is inverted. Past it the variances are sampled.
_DRAWS = 40
_TOLERANCE = 1e-8


class Graph:
    def __init__(self, pairs: Keyed, items: int, prior_variance: float) -> None:
        """`pairs` has the information on each gap, under the rising keys first × items + second."""
        self._first, self._second = np.divmod(pairs.keys, items)
        self._information, self._prior = pairs.values, 1 / prior_variance
        starts = np.searchsorted(self._first, np.arange(items + 1))
        self._links = sparse.csr_array((pairs.values, self._second, starts), (items, items))
        self.diagonal = self._links.sum(0) + self._links.sum(1) + self._prior
        self._matrix = sparse.diags_array(self.diagonal, format="csr") - self._links - self._links.T

    @cached_property
    def group(self) -> np.ndarray:
        """Items are in one group if a chain of comparisons joins them."""
        return connected_components(self._links, directed=False)[1]

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(self.group, values) / np.bincount(self.group))[self.group]

    def solve(self, vector: np.ndarray, tolerance: float = _TOLERANCE) -> np.ndarray:
        return _solve(self._matrix, vector, tolerance)

    def following(self, shift: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Some items' shifts, with those by which the items in the mask `free` follow them."""
        shift = shift.copy()
        if free.any():
            shift[free] = _solve(self._matrix[free][:, free], -(self._matrix @ shift)[free], _TOLERANCE)
        return shift

    def rough_variances(self) -> np.ndarray:
        """A cheap estimate of the variances, which allows only for the uncertainty of direct opponents."""
        squares = self._links.power(2)
        return 1 / (self.diagonal - squares @ (1 / self.diagonal) - (1 / self.diagonal) @ squares)

    def variances(self) -> np.ndarray:
        """The variance of each score about its group's mean. Comparisons cannot tell that mean itself."""
        items, sizes = len(self.diagonal), np.bincount(self.group)[self.group]
        if items <= EXACT_ITEMS:
            root = lapack.dtrtri(cholesky(self._matrix.toarray("F"), overwrite_a=True), overwrite_c=True)[0]
            return np.einsum("ij,ij->i", root, root) - 1 / (self._prior * sizes)
        # An item's variance given all others is known, so only the small remainder is left to chance.
        random, own, rest = np.random.default_rng(0), 1 - 1 / sizes, np.zeros(items)
        for _ in range(_DRAWS):
            shocks = random.standard_normal(len(self._first)) * np.sqrt(self._information)
            push = np.bincount(self._first, shocks, items) - np.bincount(self._second, shocks, items)
            push += random.standard_normal(items) * np.sqrt(self._prior)
            rest += (self.centred(self.solve(push, 1e-4)) - own * push / self.diagonal) ** 2
        return own**2 / self.diagonal + rest / _DRAWS


def _solve(matrix: sparse.csr_array, vector: np.ndarray, tolerance: float) -> np.ndarray:
    return cg(matrix, vector, rtol=tolerance, M=sparse.diags_array(1 / matrix.diagonal()))[0]
