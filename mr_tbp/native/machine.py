"""Memory access that Numba lacks, for use inside kernels. `lanes_ir` holds the code."""

from typing import Any

import numpy as np


def prefetch(array: np.ndarray, offset: Any) -> None:
    """Start to bring this element into the cache."""


def read_word(address: Any) -> Any:
    """The eight bytes at an address, as a uint64."""
