"""Inputs for the speed benchmarks, ordinary and awkward."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from mr_tbp import catalog
from mr_tbp.core.names import keys_of
from mr_tbp.simulation import simulate, simulated, write_simulation


def numbers(claims: int) -> pl.DataFrame:
    return simulated("syn2", tasks=claims // 10, workers=min(1000, claims // 80), seed=11)[0]


def with_labels(claims: pl.DataFrame, classes: int = 4) -> pl.DataFrame:
    """The same tasks and workers, who are right from 30% to 95% of the time."""
    random, truth = np.random.default_rng(11), (keys_of(claims["task"]) % classes).astype(int)
    wrong = random.random(len(claims)) > 0.3 + 0.65 * (keys_of(claims["worker"]) % 1000) / 1000
    label = (truth + wrong * random.integers(1, classes, len(claims))) % classes
    return claims.with_columns(label="c" + pl.Series(label).cast(pl.String))


def task_text(claims: pl.DataFrame) -> pl.DataFrame:
    """Eight words a task, from one of five vocabularies."""
    tasks, random = claims["task"].unique(maintain_order=True), np.random.default_rng(0)
    words = random.integers(0, 200, (8, len(tasks))) + 200 * random.integers(0, 5, len(tasks))
    text = pl.concat_str([pl.format("word{}", pl.Series(row)) for row in words], separator=" ")
    return tasks.to_frame().with_columns(text=text)


def shuffled(claims: pl.DataFrame) -> pl.DataFrame:
    return claims.sample(fraction=1, shuffle=True, seed=0)


def _long_ids(claims: int) -> pl.DataFrame:
    return numbers(claims).with_columns(
        task="https://images.example.org/survey/2026/camera-" + pl.col("task") + ".jpg",
        worker="volunteer-0f8fad5b-d9cb-469f-a165-" + pl.col("worker"),
    )


def _one_big_task(claims: int) -> pl.DataFrame:
    size = claims // 10
    label = np.random.default_rng(0).normal(50, 10, size).round().clip(0).astype(int)
    big = pl.select(task=pl.lit("big"), worker=pl.format("w{}", pl.int_range(size)), label=label)
    return pl.concat([numbers(claims - size), big])


# At 10M claims the long tail has 1M workers, and so has the one task.
SHAPES: dict[str, Callable[[int], pl.DataFrame]] = {
    "small": lambda _: numbers(8000),
    "sorted": numbers,
    "shuffled": lambda claims: shuffled(numbers(claims)),
    "number-ids": lambda claims: numbers(claims).with_columns(pl.col("task", "worker").str.slice(1)),
    "long-ids": _long_ids,
    "long-tail": lambda claims: simulated("long-tail", tasks=claims // 10, workers=claims // 10)[0],
    "one-task": _one_big_task,
    "50-classes": numbers,
}


def by_kind(shape: str, claims: int) -> dict[str, pl.DataFrame]:
    frame = SHAPES[shape](claims)
    if shape == "50-classes":
        return {"categorical": with_labels(frame, 50)}
    return {"numeric": frame, "categorical": with_labels(frame)}


# Those that take these inputs. `benchmarks.pairwise` times the models of comparisons.
MODELS = [name for name, entry in catalog.MODELS.items() if {"numeric", "categorical"} & {*entry.kinds}]


def kind_for(model: str) -> str:
    return "categorical" if "categorical" in catalog.entry(model).kinds else "numeric"


def simulated_file(scratch: Path, claims: int) -> Path:
    if not (folder := scratch / str(claims)).exists():
        write_simulation(folder, simulate("syn2", tasks=claims // 10))
    return folder / "claims.csv"


def write_shuffled(path: Path, claims: int, piles: int = 20) -> None:
    """A true shuffle of more than memory holds: deal the rows at random into piles, and shuffle each."""
    random, paths = np.random.default_rng(0), [path.with_suffix(f".{pile}") for pile in range(piles)]
    for batch, _ in simulate("syn2", tasks=claims // 10):
        dealt = batch.with_columns(pile=random.integers(piles, size=len(batch)))
        for (pile,), rows in dealt.group_by("pile"):
            with paths[pile].open("ab") as file:
                rows.drop("pile").write_csv(file, include_header=False)
    with path.open("wb") as file:
        file.write(b"task,worker,label\n")
        for pile in paths:
            shuffled(pl.read_csv(pile, has_header=False)).write_csv(file, include_header=False)
            pile.unlink()
