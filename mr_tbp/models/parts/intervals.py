"""95% intervals for numbers."""

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns


def with_interval(block: Block, truth: np.ndarray, variance_ratio: float) -> Columns:
    """For an estimate with this many times the variance of the mean. One claim gives no interval."""
    sizes = block.sizes
    freedom = np.where(sizes > 1, sizes - 1, np.nan)
    deviation = block.value - np.repeat(block.sum_by_task(block.value) / sizes, sizes)
    sd = np.sqrt(variance_ratio * block.sum_by_task(deviation**2) / freedom / sizes)
    half_width = student_975(freedom) * sd
    return {"truth": truth, "sd": sd, "low": truth - half_width, "high": truth + half_width}


def student_975(freedom: np.ndarray) -> np.ndarray:
    """The 97.5% point of Student's t, within 0.3%, without the half second that importing SciPy takes."""
    # Fisher's expansion in 1 / freedom; the last two terms make it exact at 1 and 2.
    return np.polyval([0.758, 0.6482, 1.5895, 2.5558, 2.8225, 2.3723, 1.95996], 1 / freedom)
