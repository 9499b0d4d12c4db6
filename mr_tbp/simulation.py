"""Simulated crowds with known truths, as section 8.1 of the TBP paper defines them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.write.ownership import checksum
from mr_tbp.storage.atomic import replacing

# Tasks and workers. `long-tail` is Syn2 where a worker's activity falls with rank, by Zipf's law.
PRESETS = {"syn1": (10_000, 100), "syn2": (100_000, 1_000), "long-tail": (100_000, 100_000)}
_BIAS_RANGE = np.array([5.0, 15.0, 30.0])
_PRECISION_RANGE = np.array([0.01, 0.001, 0.0001]), np.array([0.1, 0.02, 0.005])
_BATCH_CLAIMS = 1_000_000
_RECORD = ".mr-tbp-simulation"  # The checksums of the files that were last written.


def simulate(
    preset: str, tasks: int | None = None, workers: int | None = None, per_task: int = 10, seed: int = 0
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Batches of claims, each with its truths (task, truth, level)."""
    tasks, workers = tasks or PRESETS[preset][0], workers or PRESETS[preset][1]
    per_task = min(per_task, workers)
    random = np.random.default_rng(seed)
    bias = random.uniform(-_BIAS_RANGE, _BIAS_RANGE, (workers, 3))
    noise = random.uniform(*_PRECISION_RANGE, (workers, 3)) ** -0.5
    activity = 1 / np.arange(1, workers + 1) if preset == "long-tail" else np.ones(workers)
    step = max(1, _BATCH_CLAIMS // per_task)
    for first in range(0, tasks, step):
        count = min(step, tasks - first)
        truth, level = random.uniform(5, 100, count), random.integers(0, 3, count)
        worker = _draw_workers(random, activity, count, per_task).ravel()
        task = np.repeat(np.arange(count), per_task)
        centre, spread = truth[task] + bias[worker, level[task]], noise[worker, level[task]]
        label = random.normal(centre, spread)
        negative = np.arange(len(label))
        while len(negative := negative[label[negative] < 0]):
            label[negative] = random.normal(centre[negative], spread[negative])
        names = "t" + pl.int_range(first + 1, first + count + 1, eager=True).cast(pl.String)
        claims = {"task": names.gather(task), "worker": "w" + pl.Series(worker + 1).cast(pl.String)}
        yield (
            pl.DataFrame(claims | {"label": np.rint(label).astype(np.int64)}),
            pl.DataFrame({"task": names, "truth": np.rint(truth).astype(np.int64), "level": level + 1}),
        )


def simulated(preset: str = "syn1", **crowd: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`simulate` in one piece."""
    claims, truths = zip(*simulate(preset, **crowd), strict=True)
    return pl.concat(claims), pl.concat(truths)


def _draw_workers(random: np.random.Generator, activity: np.ndarray, tasks: int, size: int) -> np.ndarray:
    """`size` different workers per task."""
    if 4 * size > len(activity):
        return np.argsort(random.exponential(size=(tasks, len(activity))) / activity, axis=1)[:, :size]
    chance = activity / activity.sum()
    drawn = np.sort(random.choice(len(activity), (tasks, size), p=chance), axis=1)
    rows = np.arange(tasks)
    while len(rows := rows[(np.diff(drawn[rows], axis=1) == 0).any(axis=1)]):
        again = drawn[rows]
        repeated = np.diff(again, axis=1, prepend=-1) == 0
        again[repeated] = random.choice(len(activity), repeated.sum(), p=chance)
        drawn[rows] = np.sort(again, axis=1)
    return random.permuted(drawn, axis=1)


def write_simulation(folder: Path, batches: Iterator[tuple[pl.DataFrame, pl.DataFrame]]) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file; -o takes a folder")
    folder.mkdir(parents=True, exist_ok=True)
    with (
        replacing(folder / _RECORD) as record,
        replacing(folder / "claims.csv") as claims_draft,
        replacing(folder / "truth.csv") as truth_draft,
    ):
        with claims_draft.open("wb") as claims_file, truth_draft.open("wb") as truth_file:
            for number, (claims, truths) in enumerate(batches):
                claims.write_csv(claims_file, include_header=not number)
                truths.drop("level").write_csv(truth_file, include_header=not number)
        written = [checksum(claims_draft), checksum(truth_draft)]
        earlier = (folder / _RECORD).read_text().split() if (folder / _RECORD).exists() else []
        for path in folder / "claims.csv", folder / "truth.csv":
            if path.exists() and (path.is_dir() or checksum(path) not in earlier + written):
                raise InputError(
                    f"{path} is not from the last simulation, and this one would replace it; "
                    "move it or give another -o"
                )
        record.write_text("\n".join(written))
