"""A fit of a tiny made-up crowd, which compiles a model's slow kernels. See `native/ahead.py`."""

import sys

import polars as pl

from mr_tbp.api.fitting import fitting
from mr_tbp.api.plan import Plan
from mr_tbp.io.read.claims import ClaimSource, ReadOptions
from mr_tbp.native import ahead

if __name__ == "__main__":
    ahead.only_slow = True
    row = pl.int_range(60)
    claims = pl.select(task=row // 5, worker=row % 5, label=row // 5 % 3 + (row % 7 == 0))
    with fitting(ClaimSource(claims, ReadOptions()), Plan(model=sys.argv[1], kind=sys.argv[2])) as run:
        list(run.results())
