"""How a comparison of two items travels through the engines as a task and a number.

The task names both items, in order of name, and then the question if there is one. So both orders of a pair
are one task. The number is how the first item fared, plus `SWAPPED` if it was shown on the right.
A block's `labels` are its items.
"""

import numpy as np
import polars as pl

from mr_tbp.core.block import sorted_labels
from mr_tbp.core.names import PROPERTY_SEPARATOR, NameIndex

MARK = PROPERTY_SEPARATOR  # Before each part of the task. No other task starts with it, and no id holds it.
LOST, TIED, WON = 0, 1, 2
SWAPPED = 3


def are_comparisons(tasks: pl.Series) -> bool:
    return len(tasks) > 0 and str(tasks[0]).startswith(MARK)


def items_of(tasks: pl.Series) -> tuple[NameIndex, np.ndarray]:
    """The distinct items, and two rows of positions among them: each task's first item, and its second."""
    _, first, second, _ = tasks.str.splitn(MARK, 4).struct.unnest()
    items, places = sorted_labels(pl.concat([first, second]))
    return items, places.reshape(2, -1)
