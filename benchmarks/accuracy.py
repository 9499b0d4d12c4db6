"""The numeric models' errors, intervals and flags: `python -m benchmarks.accuracy [FOLDER]`.

FOLDER holds one folder per real set, each with claims.csv and truth.csv.
"""

import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl

import mr_tbp
from benchmarks.measure import show
from benchmarks.real_numbers import RealSet, overall, real_sets
from mr_tbp.simulation import simulated
from tests.number_crowds import with_spammers


def error(estimates: pd.Series, truth: pd.Series) -> float:
    return float(np.sqrt(((estimates.reindex(truth.index) - truth) ** 2).mean(skipna=False)))


def coverage(table: pd.DataFrame, truth: pd.Series) -> float:
    rows = table.reindex(truth.index)
    return float(((rows["low"] <= truth) & (truth <= rows["high"])).mean())


def by_task(truths: pl.DataFrame) -> pd.Series:
    return pd.Series(truths["truth"].to_numpy(), truths["task"].to_list())


def simulations() -> None:
    for preset in "syn1", "syn2", "long-tail":
        rows = []
        for seed in range(5):
            claims, truths = simulated(preset, seed=seed)
            truth, fitted = by_task(truths), mr_tbp.TBP(shared_error=0).fit(claims)
            median, found = (
                error(mr_tbp.Median().fit_predict(claims), truth),
                error(fitted.truths_["truth"], truth),
            )
            converged = error(mr_tbp.TBP(tol=1e-4).fit_predict(claims), truth)
            paper = error(mr_tbp.TBPPaper().fit_predict(claims), truth) / median
            rows.append(
                [
                    found / median,
                    paper,
                    coverage(fitted.truths_, truth),
                    fitted.run_["jobs"],
                    found / converged,
                ]
            )
        table = np.array(rows)
        show(
            f"{preset}: tbp's RMSE over the median's, mean of 5 seeds",
            table[:, 0].mean(),
            at_most=0.7 if preset == "syn2" else 0.75,
        )
        show(f"{preset}: the same, worst seed", table[:, 0].max(), at_most=0.75)
        show(f"{preset}: tbp-paper's, mean", table[:, 1].mean())
        show(f"{preset}: coverage of 95% intervals, mean", table[:, 2].mean(), 0.92, 0.97)
        show(f"{preset}: the same, worst seed", table[:, 2].min(), 0.92, 0.97)
        show(f"{preset}: jobs, most", table[:, 3].max(), at_most=None if preset == "long-tail" else 8)
        show(f"{preset}: RMSE over the fully converged fit's, worst", table[:, 4].max(), at_most=1.005)


def attacks() -> None:
    claims, truths = simulated("syn2")
    spoiled, spammers = with_spammers(claims, 0.3)
    honest = claims.filter(~pl.col("worker").is_in(list(spammers)))
    fitted, clean = mr_tbp.TBP().fit(spoiled), mr_tbp.TBP().fit_predict(honest)
    truth = by_task(truths)[clean.index]
    ratio = error(fitted.truths_["truth"], truth) / error(clean, truth)
    show("syn2, 30% spammers: RMSE over a fit on the honest alone", ratio, at_most=1.1)
    flagged = fitted.workers_["flag"].notna()
    show("  spammers flagged", flagged[list(spammers)].mean(), at_least=0.9)
    show("  honest workers flagged", flagged.drop(list(spammers)).mean(), at_most=0.02)
    claims = claims.cast({"label": pl.Float64})
    before = mr_tbp.TBP().fit_predict(claims)
    after = mr_tbp.TBP().fit_predict(claims.with_columns(claims["label"].clone().scatter(0, 1e25)))
    moved = (after - before).drop(claims["task"][0]).abs().max() / before.std()
    show("syn2, one claim of 1e25: the most that another truth moves, in spreads", moved, at_most=0.01)


def sureal(claims: pd.DataFrame) -> pd.Series:
    """Netflix's model of bias and inconsistency, solved by alternating projection."""
    from sureal.dataset_reader import RawDatasetReader
    from sureal.subjective_model import SubjectMLEModelProjectionSolver

    voices = claims.groupby(["task", "worker"])["label"].mean()
    tasks = voices.index.unique("task")
    videos = [
        {"content_id": 0, "asset_id": number, "path": task, "os": voices[task].to_dict()}
        for number, task in enumerate(tasks)
    ]
    reference = [{"content_id": 0, "content_name": "all", "path": "all"}]
    reader = RawDatasetReader(SimpleNamespace(ref_videos=reference, dis_videos=videos, ref_score=5.0))
    with redirect_stdout(StringIO()), np.errstate(all="ignore"):
        return pd.Series(SubjectMLEModelProjectionSolver(reader).run_modeling()["quality_scores"], tasks)


def real_set(real: RealSet) -> dict[str, float]:
    table = real.fit()
    rivals = {
        "tbp-paper": mr_tbp.TBPPaper().fit_predict(real.claims),
        "mean": real.rule("mean"),
        "sureal": sureal(real.claims),
    }
    row = real.scores(table) | {name: real.error(found) for name, found in rivals.items()}
    draws = []
    for gold, rest in real.gold_draws(50):
        mean = rivals["mean"]
        line = pd.Series(np.polynomial.Polynomial.fit(mean[gold.index], gold, 1)(mean), mean.index)
        scores = rest.scores(real.fit(gold))
        errors = {"no gold": rest.error(table["truth"]), "line": rest.error(line)}
        draws.append({"gold": scores["error"], "gold cover": scores["cover"]} | errors)
    return row | pd.DataFrame(draws).mean().to_dict()


def on_real_sets(folder: Path) -> None:
    sets = real_sets(folder)
    table = pd.DataFrame({real.name: real_set(real) for real in sets}).T
    print(table.to_string(float_format="{:.3g}".format, na_rep=""))
    scores = overall(table)
    show("real sets: tbp's error over the median's", scores["error"], at_most=0.91)
    for name in "tbp-paper", "mean", "sureal":
        show(f"  {name}'s", scores[name])
    show(
        "  tbp's worst set with 20 truths",
        table["error"][[len(s.truth) >= 20 for s in sets]].max(),
        at_most=1.05,
    )
    show("  cover", table["cover"].mean(), at_least=0.88)
    show("  interval score", np.exp(np.log(table["interval"]).mean()), at_most=11.5)
    show("with 50 gold tasks: error", scores["gold"], at_most=0.87)
    show("  without them, on the same sets", scores["no gold"])
    show("  a line from the claims' mean to the gold", scores["line"])
    show("  cover", table["gold cover"].mean(), at_least=0.9)


if __name__ == "__main__":
    simulations()
    attacks()
    if sys.argv[1:]:
        on_real_sets(Path(sys.argv[1]))
