"""`next` against even allocation, the report's size and opening time, and alpha against a peer.

python -m benchmarks.decisions [next] [report] [alpha] [--tasks N] [--claims N] [--seeds N]
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import MR_TBP, best_seconds, command_cost, show
from mr_tbp.report.allocation import advise
from mr_tbp.report.evaluation import evaluate
from mr_tbp.report.folder import Folder
from mr_tbp.report.summary import summary
from tests.folders import fitted
from tests.label_crowds import label_crowd
from tests.support import crowd

EVEN = 10  # Claims per task under even allocation, as in Syn1 and Syn2.
START = 3
STEP = 0.5  # Claims per task between refits.


class Market:
    """Each task's claims wait in a random order, and every policy buys from the front of the same queues."""

    def __init__(self, claims: pl.DataFrame, truths: pl.DataFrame, folder: Path, **plan) -> None:
        self.queues = claims.with_columns(turn=pl.int_range(pl.len()).over("task"))
        self.truths, self.folder, self.plan = truths, folder, plan

    def even(self, per_task: int) -> pl.DataFrame:
        return self.truths.select("task", bought=pl.lit(per_task, pl.Int64))

    def outcome(self, orders: pl.DataFrame) -> tuple[float, float]:
        """Claims per task, and the RMSE or the share of wrong labels after a fit on them."""
        claims = self.queues.join(orders, on="task").filter(pl.col("turn") < pl.col("bought"))
        results = fitted(claims.select("task", "worker", "label"), self.folder, **self.plan)
        scores = evaluate(results, self.truths.select("task", "truth"))["parts"][0]["scores"][results.model]
        return len(claims) / len(orders), scores["rmse"] if "rmse" in scores else 1 - scores["accuracy"]

    def following_next(self, orders: pl.DataFrame) -> pl.DataFrame:
        advice = advise(Folder(self.folder), int(STEP * len(orders))).tasks
        bought = pl.col("bought") + pl.col("extra_claims").fill_null(0)
        return orders.join(advice, on="task", how="left").select("task", bought)

    def knowing_levels(self, orders: pl.DataFrame) -> pl.DataFrame:
        """An oracle: claims in proportion to the noise of each task's true level, as Neyman allocates."""
        known = self.queues.join(self.truths, on="task")
        scatter = known.group_by("level").agg(noise=(pl.col("label") - pl.col("truth")).abs().median())
        share = pl.col("noise") / pl.col("noise").sum() * (orders["bought"].sum() + STEP * len(orders))
        whole = share.cum_sum().floor().cast(pl.Int64)
        tasks = self.truths.join(scatter, on="level").sort("level", "task")
        return tasks.select("task", bought=whole - whole.shift(fill_value=0))

    def saving(self, even: int = EVEN, start: int = START, policy: Callable = following_next) -> float:
        """The share of even allocation's claims that a policy does without, at the same error."""
        _, target = self.outcome(self.even(even))
        orders = self.even(start)
        path = [self.outcome(orders)]
        while path[-1][1] > target and orders["bought"].mean() < 1.5 * even:
            orders = policy(self, orders)
            path.append(self.outcome(orders))
        spent, errors = zip(*path[:-3:-1], strict=True)
        return 1 - float(np.interp(target, errors, spent) if errors[0] <= target else spent[0]) / even


def savings(scratch: Path, options: argparse.Namespace) -> None:
    figures = []
    for seed in range(options.seeds):
        claims, truths = crowd(tasks=options.tasks, per_task=40, seed=seed)
        syn1 = Market(claims, truths, scratch, kind="numeric")
        # Of every five tasks of the upper levels, one is kept.
        easier = truths.filter((pl.col("level") == 1) | (pl.int_range(pl.len()) % 5 == 0))
        labels = label_crowd(options.tasks, 200, per_task=40, seed=seed, hard=0.3)[:2]
        figures.append(
            [
                syn1.saving(),
                syn1.saving(start=6, policy=Market.knowing_levels),
                Market(claims, easier, scratch, kind="numeric").saving(),
                Market(*labels, scratch, kind="categorical").saving(7, 2),
            ]
        )
    names = (
        "next on Syn1",
        "Neyman by the true levels on Syn1",
        "next on Syn1 with 71% easy tasks",
        "next on 4 classes",
    )
    for name, column, target in zip(names, 100 * np.array(figures).T, (25, None, None, 25), strict=True):
        show(f"% fewer claims, {name} ({column.min():.0f} to {column.max():.0f})", column.mean(), target)


def large_report(scratch: Path, options: argparse.Namespace) -> None:
    from playwright.sync_api import sync_playwright

    tasks = options.claims // 10
    for workers in 1_000, tasks:
        name, folder = f"{options.claims:,} claims, {workers:,} workers", scratch / "large"
        command_cost(*MR_TBP, "simulate", "--tasks", tasks, "--workers", workers, "-o", folder)
        command_cost(*MR_TBP, "fit", folder / "claims.csv", "-o", folder)
        show(f"{name}: summary, ms", 1000 * best_seconds(lambda folder=folder: summary(folder)))
        show(f"{name}: next, s", command_cost(*MR_TBP, "next", folder, "--budget", tasks).seconds)
        show(f"{name}: report, s", command_cost(*MR_TBP, "report", folder).seconds)
        show(f"{name}: page, MB", (folder / "report.html").stat().st_size / 1e6, at_most=5)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab = browser.new_page()
            began = time.perf_counter()
            tab.goto((folder / "report.html").as_uri())
            tab.screenshot()
            show(f"{name}: opened and painted, s", time.perf_counter() - began, at_most=2)
            browser.close()


def alpha(scratch: Path, options: argparse.Namespace) -> None:
    import krippendorff

    numbers = crowd(tasks=300)[0].sample(fraction=0.4, seed=0)
    labels = label_crowd(2000)[0].sample(fraction=0.5, seed=0)
    for level, model, claims in ("interval", "mean", numbers), ("nominal", "majority", labels):
        ours = fitted(claims, scratch, model=model).parts[0].agreement().alpha
        codes = claims if level == "interval" else claims.with_columns(pl.col("label").rank("dense"))
        sheet = codes.pivot("task", index="worker", values="label").drop("worker").cast(pl.Float64)
        theirs = krippendorff.alpha(sheet.to_numpy(), level_of_measurement=level)
        show(
            f"alpha, {level} ({ours:.4f}): gap to the krippendorff package", abs(ours - theirs), at_most=1e-9
        )


if __name__ == "__main__":
    sections = {"next": savings, "report": large_report, "alpha": alpha}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    parser.add_argument("--tasks", type=int, default=10_000, help="in the simulations of next")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--claims", type=int, default=10_000_000, help="behind the report")
    arguments = parser.parse_args()
    for section in arguments.sections:
        with tempfile.TemporaryDirectory() as temporary:
            sections[section](Path(temporary), arguments)
