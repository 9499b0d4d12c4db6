"""What gold buys: the published figure's interval, and `next --check` against random tasks.

python -m benchmarks.gold_loop DATA [--draws N] [--refits N]

DATA holds numeric/ and categorical/, with a folder per set that has claims.csv and truth.csv.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from mr_tbp.report.checks import to_check
from mr_tbp.report.evaluation import evaluate
from mr_tbp.report.folder import Folder
from mr_tbp.report.views import views_of
from tests.folders import fitted
from tests.label_crowds import label_crowd
from tests.support import crowd

LEAST_TASKS = 70
DESIGNS = "check 30", "random 30", "random 50"


def sets(data: Path) -> Iterator[tuple[str, str, pl.DataFrame, pl.DataFrame]]:
    """Only tasks with a truth are kept, so that the figure over all tasks is known."""
    numbers, truths = crowd(tasks=1000)
    yield "simulated", "numeric", numbers.with_columns(pl.col("label") * 0.7 + 5), truths
    yield "simulated", "categorical", *label_crowd(1000)[:2]
    for kind in "numeric", "categorical":
        for folder in sorted((data / kind).iterdir()):
            claims, truths = (
                pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("claims", "truth")
            )
            claims = claims.drop_nulls("label").join(truths, on="task", how="semi")
            if claims["task"].n_unique() >= LEAST_TASKS:
                yield folder.name, kind, claims, truths.join(claims, on="task", how="semi")


def drawn(folder: Folder, truths: pl.DataFrame, design: str, seed: int) -> pl.DataFrame:
    way, count = design.split()
    if way == "random":
        return truths.sample(int(count), seed=seed)
    return truths.join(to_check(folder, int(count), seed), on="task", how="semi")


def error(part: dict) -> float:
    scores = part["scores"][part["method"]]
    return scores["rmse"] if "rmse" in scores else 1 - scores["accuracy"]


def figures(part: dict, whole: dict) -> list[tuple[bool, float, float]]:
    """Whether each interval covers, its width, and the width from the known truths alone."""
    true = {each.get("label"): each["estimate"] for each in whole["figures"] if each["figure"] != "total"}
    return [
        (each["low"] <= true[label] <= each["high"], each["high"] - each["low"], np.ptp(each["known_alone"]))
        for each in part["figures"]
        if each["figure"] != "total" and (label := each.get("label")) in true
    ]


def measure(
    claims: pl.DataFrame, truths: pl.DataFrame, kind: str, scratch: Path, options: argparse.Namespace
) -> dict:
    truths = truths.select(pl.col("task", "truth").cast(pl.String))
    folder = fitted(claims, scratch / "plain", kind=kind)
    (whole,) = evaluate(folder, truths)["parts"]
    row, refitted = {}, []
    for design in DESIGNS:
        known = (
            drawn(folder, truths, design, seed).rename({"truth": "known"}) for seed in range(options.draws)
        )
        parts = [views_of(folder, each)[0].measured for each in known]
        row[f"score's miss, {design}"] = np.mean([(error(part) - error(whole)) ** 2 for part in parts]) ** 0.5
        errors = []
        for seed in range(options.refits):
            again = fitted(claims, scratch / "again", kind=kind, gold=drawn(folder, truths, design, seed))
            errors.append(error(evaluate(again, truths)["parts"][0]))
            refitted += figures(evaluate(again)["parts"][0], whole) if design == DESIGNS[-1] else []
        row[f"error after refit, {design}"] = np.mean(errors)
    for name in "score's miss", "error after refit":
        unit = row.pop(f"{name}, {DESIGNS[-1]}")
        row |= {f"{name}, {design}": row[f"{name}, {design}"] / unit for design in DESIGNS[:-1]}
    covered, width, alone = np.mean([each for part in parts for each in figures(part, whole)], axis=0)
    return row | {
        "covers": covered,
        "width": width / alone,
        "covers after refit": np.mean(refitted, axis=0)[0],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--refits", type=int, default=4)
    arguments, rows = parser.parse_args(), []
    logging.getLogger("mr_tbp").setLevel(logging.ERROR)
    print("Errors are relative to those with 50 random gold tasks, and widths to the known truths' alone.")
    for name, kind, claims, truths in sets(arguments.data):
        with tempfile.TemporaryDirectory() as temporary:
            found = measure(claims, truths, kind, Path(temporary), arguments)
        print(f"{name:22}{kind:12}", *(f"{value:.3f}" for value in found.values()), flush=True)
        rows.append({"kind": kind, "real": name != "simulated"} | found)
    for (kind, real), table in pl.DataFrame(rows).group_by("kind", "real", maintain_order=True):
        print(f"\n{kind}, {f'mean of {len(table)} real sets' if real else 'simulated'}")
        for column in table.drop("kind", "real"):
            print(f"  {column.name:32}{column.mean():.3f} ({column.min():.2f} to {column.max():.2f})")
