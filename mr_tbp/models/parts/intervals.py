"""95% intervals for numbers and shares."""

from typing import Any

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import NORMAL_975, Columns


def with_interval(block: Block, truth: np.ndarray, variance_ratio: float) -> Columns:
    """Student's interval for a truth with this many times the mean's variance. One claim gives none."""
    sizes = block.sizes
    degrees = np.where(sizes > 1, sizes - 1, np.nan)
    deviation = block.value - np.repeat(block.sum_by_task(block.value) / sizes, sizes)
    sd = np.sqrt(variance_ratio * block.sum_by_task(deviation**2) / degrees / sizes)
    half_width = student_975(degrees) * sd
    return {"truth": truth, "sd": sd, "low": truth - half_width, "high": truth + half_width}


def student_975(degrees: np.ndarray) -> np.ndarray:
    """The 97.5% point of Student's t, by its degrees of freedom. It is within 0.3%, and needs no SciPy."""
    # Fisher's expansion in 1 / degrees; the last two terms make it exact at 1 and 2.
    return np.polyval([0.758, 0.6482, 1.5895, 2.5558, 2.8225, 2.3723, 1.95996], 1 / degrees)


def wilson(share: Any, count: Any) -> tuple[Any, Any]:
    """Wilson's 95% interval for a share of `count` trials. Both may be arrays."""
    centre = count * share + NORMAL_975**2 / 2
    margin = NORMAL_975 * np.sqrt(count * share * (1 - share) + NORMAL_975**2 / 4)
    return (centre - margin) / (count + NORMAL_975**2), (centre + margin) / (count + NORMAL_975**2)
