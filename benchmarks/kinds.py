"""Every kind of answer through every command and interface, on a crowd and on a tenth of it."""

import os
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import mr_tbp
from benchmarks import inputs
from benchmarks.cluster import yarn
from benchmarks.measure import MR_TBP, best, best_seconds, show
from mr_tbp import catalog
from mr_tbp.core.names import keys_of

Crowd = tuple[pl.DataFrame, pl.DataFrame]  # Claims, and some known truths.
_GOLD = 200


def _with_gold(claims: pl.DataFrame) -> Crowd:
    """Only time is measured, so any claim will do for a truth."""
    return claims, claims.unique("task", maintain_order=True).head(_GOLD).select("task", truth="label")


def _ratings(size: int) -> Crowd:
    return _with_gold(inputs.numbers(size).with_columns((pl.col("label") // 22 + 1).clip(1, 5)))


def _tags(size: int) -> Crowd:
    """Each worker gives two of twelve tags."""
    half = inputs.numbers(size // 2)
    second = inputs.with_labels(half, 7).with_columns(label="d" + pl.col("label"))
    return _with_gold(pl.concat([inputs.with_labels(half, 5), second]).sort("task", maintain_order=True))


def _texts(size: int) -> Crowd:
    """Eight words, each misheard a tenth of the time."""
    claims, random = inputs.numbers(size), np.random.default_rng(0)
    right = keys_of(claims["task"]) // np.arange(1, 9, dtype=np.uint64)[:, None] % 5000
    heard = np.where(
        random.random(right.shape) < 0.1, random.integers(0, 5000, right.shape), right.astype(int)
    )
    text = pl.concat_str([pl.format("word{}", pl.Series(words)) for words in heard], separator=" ")
    return _with_gold(claims.with_columns(label=text))


def _comparisons(size: int) -> Crowd:
    """A hundred claims an item."""
    random, items = np.random.default_rng(0), size // 100
    score, left = random.normal(size=items), random.integers(items, size=size)
    right = (left + random.integers(1, items, size=size)) % items
    winner = np.where(score[left] - score[right] > random.logistic(size=size), left, right)
    sides = {"left": left, "right": right, "label": winner}
    claims = inputs.numbers(size).select(
        "worker", **{k: pl.format("i{}", pl.Series(v)) for k, v in sides.items()}
    )
    known = pl.DataFrame({"item": [f"i{item}" for item in range(items)], "truth": score})
    return claims, known.head(_GOLD)


# Each kind's crowd, and what share of `--claims` it gets.
KINDS: dict[str, tuple[Callable[[int], Crowd], float]] = {
    "numeric": (lambda size: _with_gold(inputs.numbers(size)), 1),
    "categorical": (lambda size: _with_gold(inputs.with_labels(inputs.numbers(size))), 1),
    "ordinal": (_ratings, 1),
    "multilabel": (_tags, 1),
    "pairwise": (_comparisons, 1),
    "text": (_texts, 0.1),
}
_NOT_FOR = {"pairwise": {"next --check", "compare", "report --since"}}
_STREAMED = "numeric", "categorical"


def _written(folder: Path, kind: str, size: int) -> tuple[Path, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = folder / "claims.csv", folder / "truth.csv"
    for table, path in zip(KINDS[kind][0](size), paths, strict=True):
        table.write_csv(path)
    return paths


def _seconds(folder: Path, kind: str, size: int) -> dict[str, float]:
    (claims, truth), out = _written(folder / f"{kind}-{size}", kind, size), folder / f"{kind}-{size}" / "out"
    again = out.with_name("again")
    lines: dict[str, list[object]] = {
        "fit": [claims, "--type", kind, "-o", out],
        "predict": [claims, "--from", out, "-o", again],
        "evaluate": [out, truth],
        "report": [out],
        "report --since": [again, out],
        "next --budget": [size // 10, out],
        "next --check": [50, out],
        "compare": [claims, "--type", kind, "--gold", truth, "--model", catalog.DEFAULTS[kind]],
        **({"stream": [claims, "--type", kind, "-o", out.with_name("stream")]} if kind in _STREAMED else {}),
    }
    seconds = {
        name: best(*MR_TBP, *name.split(), *line, repeats=1).seconds
        for name, line in lines.items()
        if name not in _NOT_FOR.get(kind, ())
    }
    model = getattr(mr_tbp, catalog.entry(catalog.DEFAULTS[kind]).class_name)(type=kind)
    return seconds | {"Python": best_seconds(partial(model.fit, pl.read_csv(claims)), 1)}


def every_command(folder: Path, options: Namespace) -> None:
    """Python has its table in memory, so no start-up time hides its growth."""
    for kind in options.kinds or KINDS:
        size = int(options.claims * KINDS[kind][1])
        _seconds(folder, kind, 16_000)  # Compiles.
        small, tenth, whole = (_seconds(folder, kind, claims) for claims in (8000, size // 10, size))
        for name, seconds in whole.items():
            what = f"{kind} {name}: {small[name]:.2f} s for 8,000, {seconds:.1f} s for {size:,}; over a tenth"
            show(what, seconds / tenth[name], at_most=12)


def every_runner(folder: Path, options: Namespace) -> None:
    """A fit of a tenth of `--claims`. Each runner must give the embedded runner's answers."""
    runners = options.through or ["inline", "local", "spark", "hadoop"]
    with ExitStack() as stack:
        if "hadoop" in runners:
            stack.enter_context(
                mock.patch.dict(os.environ, HADOOP_HOME=str(stack.enter_context(yarn(folder))))
            )
        for kind in options.kinds or KINDS:
            claims, _ = _written(folder / kind, kind, size := int(options.claims * KINDS[kind][1]) // 10)
            for runner in "embedded", *runners:
                flags = "--type", kind, "--runner", runner, "-o", folder / kind / runner
                show(
                    f"{kind}, {size:,} claims, {runner}: s",
                    best(*MR_TBP, "fit", claims, *flags, repeats=1).seconds,
                )
                found, expected = (
                    pl.read_csv(folder / kind / name / "truths.csv") for name in (runner, "embedded")
                )
                assert_frame_equal(found, expected, check_row_order=False, abs_tol=1e-4)
