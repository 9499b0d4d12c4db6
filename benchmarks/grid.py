"""Whole fits: models by shapes of input by interfaces. Each slice prints a Markdown table of seconds."""

import os
import time
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import polars as pl

import mr_tbp
from benchmarks import inputs
from benchmarks.cluster import yarn
from benchmarks.measure import fit_cost
from mr_tbp import catalog

INTERFACES = "python", "embedded", "inline", "local", "hadoop", "spark"


def _seconds(model: str, interface: str, claims: pl.DataFrame, path: Path) -> float:
    text = path.with_name("text.csv") if model == "faitcrowd" else None
    if interface != "python":
        flags = "--model", model, "--runner", interface, *(["--task-text", text] if text else [])
        return fit_cost(path, *flags, repeats=1).seconds
    began = time.perf_counter()
    getattr(mr_tbp, catalog.entry(model).class_name)().fit_predict(claims, task_text=text)
    return time.perf_counter() - began


def table(
    folder: Path, size: int, models: Iterable[str], interfaces: Iterable[str], shapes: Iterable[str]
) -> None:
    """`python` has its table in memory. The others are `mr-tbp fit --runner` on a CSV file."""
    cells: dict[tuple[str, str], dict[str, str]] = {(m, i): {} for m in models for i in interfaces}
    with ExitStack() as stack:
        if "hadoop" in interfaces:
            stack.enter_context(
                mock.patch.dict(os.environ, HADOOP_HOME=str(stack.enter_context(yarn(folder))))
            )
        for shape in shapes:
            for kind, claims in inputs.by_kind(shape, size).items():
                claims.write_csv(path := folder / "claims.csv")
                inputs.task_text(claims).write_csv(folder / "text.csv")
                for (model, interface), row in cells.items():
                    if inputs.kind_for(model) == kind:
                        if shape == "small" and interface in ("python", "embedded"):
                            _seconds(model, interface, claims, path)  # Compiles.
                        row[shape] = f"{_seconds(model, interface, claims, path):.3g}"
    print("| Model | Through |", " | ".join(shapes), "|\n|---|---" + "|--:" * len(list(shapes)) + "|")
    for (model, interface), row in cells.items():
        print(
            f"| `{model}` | {interface} |",
            " | ".join(row.get(shape, "") for shape in shapes),
            "|",
            flush=True,
        )


def every_model(folder: Path, options: Namespace) -> None:
    models, shapes = options.models or inputs.MODELS, options.shapes or inputs.SHAPES
    table(folder, options.claims, models, options.through or ["embedded"], shapes)


def every_interface(folder: Path, options: Namespace) -> None:
    shapes = options.shapes or ["small", "sorted", "long-tail"]
    table(folder, options.claims, options.models or ["tbp"], options.through or INTERFACES, shapes)
