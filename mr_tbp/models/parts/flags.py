"""The columns of `workers.csv` that mark whose work to look at."""

from collections.abc import Callable

import numpy as np
import polars as pl

from mr_tbp.core.contract import Columns


def flag_columns(flagged: np.ndarray, verdict: Callable[[int], tuple[str, str]]) -> Columns:
    """`flagged` is a mask of the workers, and `verdict` gives a flagged one's flag and its reason."""
    rows = np.flatnonzero(flagged)
    found = pl.DataFrame(
        list(map(verdict, rows.tolist())), {"flag": pl.String, "flag_reason": pl.String}, orient="row"
    )
    return {column.name: column.clear(len(flagged)).scatter(rows, column) for column in found}
