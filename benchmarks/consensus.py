"""The default for categories on real sets: its constants with sets left out, and what gold adds.

    python -m benchmarks.consensus constants FOLDER [NAME...]
    python -m benchmarks.consensus gold FOLDER

FOLDER has a folder per set, with claims.csv and truth.csv.

`constants` tries the values of each constant, or of those named. A value is barred if a simulated crowd of
tests/hard_crowds.py then fails. The middle value stands, unless another has a clearly smaller loss on the
real sets. Each set is then scored under the values that the other sets chose.
"""

import argparse
import logging
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import mr_tbp
from benchmarks.labels import SCORED, real_sets
from mr_tbp.models.consensus import constants
from tests.hard_crowds import CROWDS, shortfalls

VALUES = {
    "ABILITY_CLAIMS": (2.0, 4.0, 8.0),
    "HABIT_CLAIMS": (1.25, 2.5, 5.0),
    "QUIRK_CLAIMS": (2.5, 5.0, 10.0),
    "LURE_PULL": (0.02, 0.05, 0.1),
    "CROWD_CLAIMS": (15.0, 40.0, 120.0),
    "CROWD_CELL_CLAIMS": (3.0, 10.0, 30.0),
    "LEAD": (1.2, 1.5, 1.8),
    "MOST_LURE": (0.15, 0.25, 0.35),
    "LEAST_LIKENESS": (0.1, 0.2, 0.35),
    "VOTE_POWER": (1.0, 2.0, 3.0),
    "DISTRUST": (600.0, 2000.0, 6000.0),
    "LEAST_TRUST": (0.0, 0.02, 0.1),
    "BASE_HEAT": (1.5, 2.2, 3.3),
    "SHARED_HEAT": (22.0, 33.0, 50.0),
}
SEEDS = range(3), range(3, 6), range(6, 9)
CLEARLY = 0.001  # Of the mean loss.
GOLD, DRAWS = 50, 5


def model():
    return mr_tbp.Consensus(type="categorical")


def under(values):
    return mock.patch.dict(vars(constants), values)


def scores(claims, truth, gold=None):
    """The loss is the error rate plus the Brier score of the confidence, so that both count."""
    found = model().fit(claims, gold).truths_.reindex(truth.index)
    right, confidence = found["truth"] == truth, found["confidence"]
    return {
        "accuracy": right.mean(),
        "confidence": confidence.mean(),
        "gap": abs(confidence.mean() - right.mean()),
        "loss": 1 - right.mean() + ((confidence - right) ** 2).mean(),
    }


def vote(claims, truth):
    """A tie counts by its share."""
    shares = mr_tbp.Majority(type="categorical").fit_predict_proba(claims).reindex(truth.index)
    top = shares.ge(shares.max(axis=1) - 1e-9, axis=0)
    return (
        (top & (top.columns.to_numpy() == truth.to_numpy()[:, None])).sum(axis=1) / top.sum(axis=1)
    ).mean()


def counted_sets(folder, least):
    return {name: (claims, truth) for name, claims, truth, _ in real_sets(folder) if len(truth) >= least}


def show_table(rows):
    table = pd.DataFrame(rows).T.sort_index().drop(columns="loss")
    table.loc["mean"] = table.mean()
    print(table.to_string(float_format="{:.3f}".format))


def failing_crowd():
    return next(
        (kind for seeds in SEEDS for kind, make in CROWDS.items() if shortfalls(model(), make, seeds)), None
    )


def choose_constants(folder, names):
    sets, losses, tried = counted_sets(folder, SCORED), {}, {}
    for name in names or VALUES:
        for value in VALUES[name]:
            change = () if value == getattr(constants, name) else ((name, value),)
            if change not in tried:
                with under(change):
                    tried[change] = failing_crowd() or {key: scores(*sets[key])["loss"] for key in sets}
            if isinstance(tried[change], str):
                print(f"{name} = {value}: barred by {tried[change]}", flush=True)
            else:
                losses[name, value] = tried[change]
                print(f"{name} = {value}: loss {np.mean(list(tried[change].values())):.4f}", flush=True)

    def chosen(by):
        means = pd.DataFrame(losses).loc[by].mean()
        means -= [CLEARLY * (value == VALUES[name][1]) for name, value in means.index]
        return dict(means.groupby(level=0).idxmin().tolist())

    print("Chosen by all sets:", chosen(list(sets)))
    with under(chosen(list(sets))):
        print("Together they fail:", failing_crowd() or "no crowd")
    rows = {}
    for left_out, (claims, truth) in sets.items():
        with under(chosen([name for name in sets if name != left_out])):
            rows[left_out] = {"vote": vote(claims, truth)} | scores(claims, truth)
    print("Each set under the values that the others chose:")
    show_table(rows)


def with_gold(folder):
    rows = {}
    for name, (claims, truth) in counted_sets(folder, 2 * GOLD).items():
        draws = [truth.sample(GOLD, random_state=seed) for seed in range(DRAWS)]
        rows[name] = pd.DataFrame([scores(claims, truth.drop(gold.index), gold) for gold in draws]).mean()
        rows[name]["without gold"] = scores(claims, truth)["accuracy"]
    show_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["constants", "gold"])
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="NAME")
    options = parser.parse_args()
    logging.getLogger("mr_tbp").setLevel(logging.ERROR)
    if options.command == "constants":
        choose_constants(options.folder, options.names)
    else:
        with_gold(options.folder)
