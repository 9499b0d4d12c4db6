"""Evidence for the truth discovery models: python -m benchmarks.sources [--data DIR] [PART ...]

DIR holds categorical/quiz_*, mixed/weather, mixed/flight and multitruth/book_authors, each with
claims.csv and truth.csv. The `peer` part needs the `truthdiscovery` package.
"""

import argparse
import logging
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import mr_tbp
from benchmarks import peers
from benchmarks.measure import show
from mr_tbp import catalog
from tests import source_crowds
from tests.label_crowds import accuracy, label_crowd
from tests.support import crowd


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def beside_truth(model, folder):
    truths = read(folder / "truth.csv")
    keys = truths.set_index([name for name in ("task", "property") if name in truths]).index
    return truths.assign(estimate=model.fit_predict(folder / "claims.csv").reindex(keys).to_numpy())


def share_right(model, folder):
    rows = beside_truth(model, folder)
    return (rows.estimate == rows.truth).mean()


def real(options):
    """The models beside the plain methods, on real claims."""
    if not options.data:
        return print("Without --data, the real sets are left out.")
    weather = options.data / "mixed/weather"
    # With equal weights, CRH is the median and the vote.
    scores = []
    for model in mr_tbp.CRH(max_rounds=0), mr_tbp.CRH():
        rows = beside_truth(model, weather)
        skies, numbers = rows[rows.property == "condition"], rows[rows.property != "condition"]
        errors = numbers.estimate.astype(float) - numbers.truth.astype(float)
        scores.append(
            [(skies.estimate != skies.truth).mean(), errors.abs().mean(), (errors**2).mean() ** 0.5]
        )
    for what, plain, ours in zip(["categories wrong", "mean error", "RMSE"], *scores, strict=True):
        show(f"crh on weather, {what}, against median and vote", ours, at_most=plain)

    quizzes = sorted(options.data.glob("categorical/quiz_*"))
    plain, ours = (
        np.mean([share_right(model(type="categorical"), quiz) for quiz in quizzes])
        for model in (mr_tbp.Majority, mr_tbp.CATD)
    )
    show(f"catd on {len(quizzes)} quizzes, mean accuracy, against majority", ours, at_least=plain)

    flight = options.data / "mixed/flight"
    plain, ours = (share_right(model(), flight) for model in (mr_tbp.Majority, mr_tbp.AccuCopy))
    show("accu-copy on flight, accuracy, against majority", ours, at_least=plain)

    books = options.data / "multitruth/book_authors"
    claims, truths = read(books / "claims.csv"), pl.read_csv(books / "truth.csv", infer_schema=False)
    votes = claims.groupby(["task", "label"]).worker.nunique() / claims.groupby("task").worker.nunique()
    vote = votes[votes >= 0.5].reset_index("label").label
    show("vote on book_authors, F1", source_crowds.f1(vote, truths))
    for name, target in ("LTM", 0.93), ("Correlated", None):
        found = getattr(mr_tbp, name)().fit_predict(books / "claims.csv")
        show(f"{name.lower()} on book_authors, F1", source_crowds.f1(found, truths), at_least=target)
    return None


def planted(options):
    """Copiers and correlation that were put there."""
    for sign, simulate in (
        ("positive", source_crowds.echoing_crowd),
        ("negative", source_crowds.complementary_crowd),
    ):
        draws = [simulate(seed=seed) for seed in range(0, 20, 2)]
        plain, ours = (
            np.mean([source_crowds.f1(model().fit_predict(claims), truths) for claims, truths in draws])
            for model in (mr_tbp.LTM, mr_tbp.Correlated)
        )
        show(f"correlated on planted {sign} correlation, F1, against ltm", ours, at_least=plain)

    workers = options.claims // 10
    claims, truths, _ = label_crowd(options.claims // 5, workers, classes=10, skill=(0.4, 0.8))
    sources = claims["worker"].unique().sort().head(200)
    copies = claims.filter(pl.col("worker").is_in(sources.implode())).with_columns(
        worker="copy-" + pl.col("worker")
    )
    model, began = mr_tbp.AccuCopy(), time.perf_counter()
    right = accuracy(model.fit_predict(pl.concat([claims, copies])), truths)
    show(f"accu-copy on {workers:,} workers with 10 claims each, seconds", time.perf_counter() - began)
    listed = model.tables_["copiers"]
    found = (listed.copier.str.removeprefix("copy-") == listed.source.str.removeprefix("copy-")).sum()
    show(f"  of {len(sources)} planted copiers, found", found)
    mistakes = (
        copies.join(truths, on="task")
        .group_by("worker")
        .agg(wrong=(pl.col("label") != pl.col("truth")).sum())
    )
    telling = set(mistakes.filter(pl.col("wrong") >= 5)["worker"])
    share = len(telling & {*listed.copier, *listed.source}) / len(telling)
    show(f"  of the {len(telling)} who copied 5 mistakes or more, the share found", share)
    show("  other pairs listed", len(listed) - found)
    show(
        "  accuracy, against majority",
        right,
        accuracy(mr_tbp.Majority().fit_predict(pl.concat([claims, copies])), truths),
    )


def peer(options):
    """The same claims and rounds through `truthdiscovery`."""
    labels, numbers = label_crowd(options.claims // 50, 100)[0], crowd(tasks=options.claims // 500)[0]
    cases = [(name, "labels", labels, None) for name in peers.FACT_FINDERS] + [
        ("TruthFinder", "numbers", numbers, peers.near)
    ]
    for folder in ("dog", "web") if options.data else ():
        claims = pl.read_csv(options.data / "categorical" / folder / "claims.csv", infer_schema=False)
        cases += [(name, folder, claims.unique(["task", "worker"]), None) for name in peers.FACT_FINDERS]
    for name, what, claims, implication in cases:
        rounds = 10

        theirs = partial(peers.truthdiscovery_run, name, claims, implication)
        # Their first round of Average·Log is our start. Their TruthFinder's beliefs lag its trust by a round.
        result = theirs(rounds + (name == "AverageLog"))
        beliefs = (theirs(rounds + 1) if name == "TruthFinder" else result).belief
        ours = getattr(mr_tbp, name)(
            max_rounds=rounds, tol=0, type="numeric" if implication else "categorical"
        )
        truths = ours.fit_predict(claims)
        gap = (ours.workers_.trust - pd.Series(result.trust)).abs().max()
        agreed = np.mean(
            [beliefs[t].get(x, 0) >= max(beliefs[t].values()) * (1 - 1e-9) for t, x in truths.items()]
        )
        title = f"{catalog.name_of(ours._fit.model)} on {len(claims):,} claims ({what})"
        show(f"{title}: largest gap in trust", gap, at_most=1e-4)
        show("  share of truths that agree", agreed, at_least=0.999)


PARTS = {part.__name__: part for part in (real, planted, peer)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--claims", type=int, default=1_000_000, help="the size of the largest simulations")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for chosen in arguments.parts or PARTS:
        PARTS[chosen](arguments)
