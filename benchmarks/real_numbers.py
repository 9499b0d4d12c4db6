"""Real sets of numbers with known truths, and how an estimate is scored on one."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import mr_tbp

GOLD_DRAWS = 5


class RealSet(NamedTuple):
    name: str
    claims: pd.DataFrame
    truth: pd.Series

    def rule(self, name: str) -> pd.Series:
        return self.claims.groupby("task")["label"].agg(name)

    def fit(self, gold: pd.Series | None = None) -> pd.DataFrame:
        return mr_tbp.TBP(type="numeric").fit(self.claims, gold=gold).truths_

    def error(self, estimates: pd.Series) -> float:
        """The geometric mean of the RMSE and the mean absolute error, each over the median's."""
        ours, theirs = (
            (x.reindex(self.truth.index) - self.truth).abs() for x in (estimates, self.rule("median"))
        )
        ours = ours.fillna(np.inf)
        return float(np.sqrt(np.sqrt((ours**2).mean() / (theirs**2).mean()) * ours.mean() / theirs.mean()))

    def scores(self, table: pd.DataFrame) -> dict[str, float]:
        """`interval` is the width plus 40 times any miss, over the median's mean absolute error."""
        rows, truth = table.reindex(self.truth.index), self.truth
        miss = (rows["low"] - truth).clip(lower=0) + (truth - rows["high"]).clip(lower=0)
        unit = (self.rule("median")[truth.index] - truth).abs().mean()
        interval = (rows["high"] - rows["low"] + 40 * miss).mean() / unit
        return {"error": self.error(rows["truth"]), "cover": (miss == 0).mean(), "interval": interval}

    def gold_draws(self, count: int) -> Iterator[tuple[pd.Series, "RealSet"]]:
        """Some truths as gold, and the set with the others. Nothing if they are too few."""
        for seed in range(GOLD_DRAWS if len(self.truth) >= 2 * count else 0):
            gold = self.truth.sample(count, random_state=seed)
            yield gold, self._replace(truth=self.truth.drop(gold.index))


def real_sets(folder: Path) -> list[RealSet]:
    """`folder` holds one folder per set, each with claims.csv and truth.csv."""

    def read(path: Path) -> pd.DataFrame:
        return pd.read_csv(path, dtype={"task": str, "worker": str}, keep_default_na=False)

    return [
        RealSet(
            path.name, read(path / "claims.csv"), read(path / "truth.csv").set_index("task")["truth"] * 1.0
        )
        for path in sorted(folder.iterdir())
    ]


def overall(ratios: pd.Series | pd.DataFrame) -> float | pd.Series:
    """Over the sets. Each ratio is clipped to 0.5..2, so that no one set decides it."""
    return np.exp(np.log(ratios.clip(0.5, 2)).mean())
