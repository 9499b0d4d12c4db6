"""Rankings from comparisons: on real sets, in simulation, and their speed beside crowd-kit and evalica.

    python -m benchmarks.pairwise real --data DIR
    python -m benchmarks.pairwise simulated
    python -m benchmarks.pairwise speed [--claims N]

DIR has a folder for each set, with claims.csv and truth.csv. `speed` needs the benchmark extra and a
quiet machine.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mr_tbp
from benchmarks.measure import best_seconds, show
from tests.comparisons import contest, covered

CROWDS: dict[str, dict[str, Any]] = {
    "judges alike": {},
    "judges differ, side bias 0.5": {"spread": 0.5, "side": 0.5},
    "ties, side bias -0.3": {"tie": 1, "side": -0.3},
    "a quarter guess": {"odd": [0] * 5},
    "a fifth oppose": {"odd": [-1] * 4},
    "one judge, side bias 1": {"judges": 1, "side": 1.0},
    "wide gaps": {"score_sd": 2.5},
    "20 claims an item": {"items": 200, "judges": 200},
    "6 claims an item": {"items": 300, "claims": 900},
}
_SEEDS = range(100, 140)


def real(options: argparse.Namespace) -> None:
    rows = {}
    for folder in sorted(options.data.iterdir()):
        claims = pd.read_csv(folder / "claims.csv", dtype=str)
        truth = pd.read_csv(folder / "truth.csv", dtype={"item": str}, index_col="item")["truth"]
        wins = pd.concat(
            (claims["label"] == claims[side]).set_axis(claims[side]) for side in ("left", "right")
        )
        scores = {
            "noisy-bradley-terry": mr_tbp.NoisyBradleyTerry().fit_predict(claims),
            "bradley-terry": mr_tbp.BradleyTerry().fit_predict(claims),
            "win rate": wins.groupby(level=0).mean(),
        }
        rows[folder.name] = {name: truth.corr(score, method="spearman") for name, score in scores.items()}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


def simulated(options: argparse.Namespace) -> None:
    for name, crowd in CROWDS.items():
        figures = []
        for seed in _SEEDS:
            claims, scores, _ = contest(seed, **crowd)
            model = mr_tbp.NoisyBradleyTerry().fit(claims)
            figures.append([covered(model.truths_, scores).mean(), model.run_["learned"]["side_bias"]])
        cover, side = np.mean(figures, axis=0)
        show(f"{name}: side bias found {side:.2f}; intervals cover", cover, 0.92, 0.97)


def speed(options: argparse.Namespace) -> None:
    """Each is given the same pandas table of text, and gives scores by item."""
    import evalica
    from crowdkit.aggregation import NoisyBradleyTerry

    def by_evalica(frame: pd.DataFrame, winners: list[Any]) -> pd.Series:
        return evalica.bradley_terry(frame["left"], frame["right"], winners).scores

    def frame_of(claims: int, items: int) -> pd.DataFrame:
        return contest(
            items=items, judges=max(claims // 200, 2), claims=claims, spread=0.3
        ).claims.to_pandas()

    for items in 100, 1000, 5000:
        frame = frame_of(options.claims, items)
        winners = [evalica.Winner.X if won else evalica.Winner.Y for won in frame["label"] == frame["left"]]
        theirs = best_seconds(partial(by_evalica, frame, winners))
        ours = best_seconds(partial(mr_tbp.BradleyTerry().fit_predict, frame))
        what = f"{len(frame):,} claims, {items:,} items"
        show(f"{what}: evalica's {theirs:.2f} s over our {ours:.2f} s", theirs / ours, at_least=1)

    frame = frame_of(options.claims // 10, 100)  # crowd-kit would take far too long over all of them.
    theirs = best_seconds(partial(NoisyBradleyTerry().fit_predict, frame), repeats=1)
    ours = best_seconds(partial(mr_tbp.NoisyBradleyTerry().fit_predict, frame))
    show(f"{len(frame):,} claims, noisy: crowd-kit's {theirs:.2f} s over our {ours:.2f} s", theirs / ours, 30)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, simulated, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--claims", type=int, default=1_000_000)
    given = parser.parse_args()
    if given.part == "real" and not given.data:
        parser.error("real needs --data")
    parts[given.part](given)
