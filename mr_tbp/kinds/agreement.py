"""Krippendorff's alpha from a few sums per task: 1 - disagreement within tasks / that between any claims.

Only tasks with two workers or more take part. No table of pairs is built, so memory is constant
for numbers, and linear in the distinct labels otherwise.
"""

from typing import NamedTuple

import polars as pl

from mr_tbp.kinds.details import LABEL_TOTALS

_CLAIMS = pl.col("claims")


class Agreement(NamedTuple):
    within: float  # Numbers: the variance of a task's claims. Labels: the share of its pairs that differ.
    overall: float  # The same, over all claims, whatever their task.

    @property
    def alpha(self) -> float | None:
        return 1 - self.within / self.overall if self.overall > 0 else None


def interval(tasks: pl.LazyFrame) -> Agreement | None:
    tasks = tasks.filter(_CLAIMS > 1).drop_nulls("variance")
    first = tasks.select("mean").head(1).collect()
    if first.is_empty():
        return None
    # Measured from one of the means, so that a large offset does not cancel the digits.
    gap, variance = pl.col("mean") - first.item(), pl.col("variance")
    sums = tasks.select(
        claims=_CLAIMS.sum(),
        within=(_CLAIMS * variance).sum(),
        total=(_CLAIMS * gap).sum(),
        squares=((_CLAIMS - 1) * variance + _CLAIMS * gap * gap).sum(),
    )
    claims, within, total, squares = sums.collect(engine="streaming").row(0)
    return Agreement(within / claims, (squares - total * (total / claims)) / (claims - 1))


def nominal(tasks: pl.LazyFrame) -> Agreement | None:
    pairable = tasks.filter(_CLAIMS > 1)
    sums = pairable.select(claims=_CLAIMS.sum(), differ=(_CLAIMS * (1 - pl.col("agreement"))).sum())
    claims, differ = sums.collect(engine="streaming").row(0)
    if not claims:
        return None
    totals = (
        tasks.select("label_totals")
        .drop_nulls()
        .select(pl.col("label_totals").str.json_decode(LABEL_TOTALS).struct.unnest())
        .explode("label", "claims")
        .group_by("label")
        .sum()
        .collect(engine="streaming")["claims"]
    )
    return Agreement(differ / claims, float((totals * (totals.sum() - totals)).sum()) / claims / (claims - 1))


def ordinal(tasks: pl.LazyFrame) -> Agreement | None:
    """As `interval`, with each grade at the middle rank of its claims. `counts` holds claims per grade."""
    counts = tasks.filter(_CLAIMS > 1).select("counts").collect().to_series().to_numpy()
    if not len(counts):
        return None
    totals, claims = counts.sum(axis=0), counts.sum(axis=1)
    ranks = (totals.cumsum() - totals / 2) / totals.sum()
    mean = counts @ ranks / claims
    variance = (counts * (ranks - mean[:, None]) ** 2).sum(axis=1) / (claims - 1)
    return interval(pl.LazyFrame({"claims": claims, "mean": mean, "variance": variance}))
