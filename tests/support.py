"""Helpers that many tests share."""

import subprocess
import sys

import numpy as np
import polars as pl

from mr_tbp.grouping.blocks import build_block
from mr_tbp.simulation import simulated as crowd  # noqa: F401


def mr_tbp_command(*arguments, status=0, **options):
    """Run the real command, and check how it ended."""
    command = [sys.executable, "-m", "mr_tbp", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def block_of(claims, facts=None):
    if claims["label"].dtype.is_numeric():
        claims = claims.cast({"label": pl.Float64})
    return build_block(claims, facts)


def rmse(estimates, truths):
    """Of a pandas series by task."""
    return float(
        np.sqrt(
            np.mean((estimates.loc[truths["task"].to_list()].to_numpy() - truths["truth"].to_numpy()) ** 2)
        )
    )
