"""The models for categories: agreement with crowd-kit, and accuracy on real sets.

    python -m benchmarks.labels agreement FOLDER
    python -m benchmarks.labels accuracy FOLDER

FOLDER has a folder per set, with claims.csv, truth.csv and perhaps tasks.csv (task, text).
`agreement` needs the benchmark extra.
"""

import argparse
import logging
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mr_tbp
from benchmarks.measure import show
from mr_tbp import catalog

SCORED = 80  # Sets with fewer truths are too noisy for a target.


def estimator(name, **options):
    return getattr(mr_tbp, catalog.MODELS[name].class_name)(**options)


def real_sets(folder):
    """Name, claims, truths by task, and the text if there is any. The scored sets come first."""

    def read(path):
        return pd.read_csv(path, dtype=str, keep_default_na=False) if path.exists() else None

    sets = [
        (
            path.name,
            read(path / "claims.csv"),
            read(path / "truth.csv").set_index("task")["truth"],
            read(path / "tasks.csv"),
        )
        for path in sorted(folder.iterdir())
    ]
    return sorted(sets, key=lambda found: len(found[2]) < SCORED)


def share_right(estimates, truth):
    """Of several truths for a task, the first counts."""
    return float((estimates[~estimates.index.duplicated()].reindex(truth.index) == truth).mean())


def agreement(folder):
    from crowdkit import aggregation

    for name, claims, truth, _ in real_sets(folder):
        # We give a worker one voice on a task, and crowd-kit one per row.
        once = claims.drop_duplicates(["task", "worker"]).astype(object)
        vote = mr_tbp.Majority().fit(once).truths_.query("not tied")["truth"]
        show(
            f"{name}: majority, untied tasks that agree",
            share_right(aggregation.MajorityVote().fit_predict(once), vote),
            1,
        )

        ours = mr_tbp.DawidSkene(prior=0, max_rounds=10, tol=0).fit(once).truths_
        theirs = aggregation.DawidSkene(n_iter=10, tol=-np.inf).fit_predict_proba(once).loc[ours.index]
        chosen = theirs.to_numpy()[np.arange(len(ours)), theirs.columns.get_indexer(ours["truth"])]
        gaps = np.abs(np.array([chosen, theirs.max(axis=1)]) - ours["confidence"].to_numpy())
        show(f"{name}: dawid-skene, largest gap in the posterior", gaps.max(), at_most=1e-6)

        scored = len(truth) >= SCORED
        for own, peer, target in (
            ("glad", aggregation.GLAD, -0.5),
            ("consensus", aggregation.DawidSkene, -1.5),
        ):
            mine, other = (
                share_right(m.fit_predict(claims.astype(object)), truth) for m in (estimator(own), peer())
            )
            what = f"{name}: {own} {mine:.3f}, crowd-kit's {peer.__name__} {other:.3f}; points"
            show(what, 100 * (mine - other), at_least=target if scored else None)


def accuracy(folder):
    """Prints a Markdown table."""
    sets = real_sets(folder)
    names = [name for name, entry in catalog.MODELS.items() if "categorical" in entry.kinds]
    scored = [name for name, _, truth, _ in sets if len(truth) >= SCORED]
    right, confidence = pd.DataFrame(), pd.DataFrame()
    for model in names:
        for name, claims, truth, text in sets:
            text = text[["task", "text"]] if model == "faitcrowd" and text is not None else None
            results = estimator(model, type="categorical").fit(claims, task_text=text).truths_
            results = results.sort_values("confidence", ascending=False, kind="stable")
            right.loc[model, name] = share_right(results["truth"], truth)
            confidence.loc[model, name] = (
                results["confidence"].groupby("task").max().reindex(truth.index).mean()
            )
    table = pd.DataFrame(
        {
            "accuracy": right[scored].mean(axis=1),
            "confidence": confidence[scored].mean(axis=1),
            "worst": (right[scored] - right.loc["majority", scored]).min(axis=1),
            "small": right.drop(columns=scored).mean(axis=1),
        }
    )
    print("| Model |", " | ".join(table.columns), "|\n|---" + "|--:" * table.shape[1] + "|")
    for model, row in table.iterrows():
        print(f"| `{model}` |", " | ".join(f"{100 * figure:.1f}" for figure in row), "|")
    default = table.loc["consensus"]
    show("consensus: mean accuracy", default["accuracy"], at_least=0.80)
    show("consensus: mean confidence less accuracy", default["confidence"] - default["accuracy"], -0.03, 0.03)
    if "web" in scored:
        show("minimax-entropy on web", right.loc["minimax-entropy", "web"], at_least=0.87)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = {"agreement": agreement, "accuracy": accuracy}
    parser.add_argument("command", choices=commands)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    logging.getLogger("mr_tbp").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="crowdkit")
    commands[options.command](options.folder)
