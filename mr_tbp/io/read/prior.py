"""A classifier's probabilities: a row per task, and a column per class."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import quoted_task
from mr_tbp.io.read.formats.files import open_table
from mr_tbp.io.read.formats.frames import frame_table
from mr_tbp.io.read.layouts.columns import CLAIMS, candidates
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.rows import convert
from mr_tbp.io.read.wide_rows import wide_rows
from mr_tbp.kinds.values import Spelling, classes


def read_prior(source: Any, options: ReadOptions) -> pl.DataFrame:
    """As task and prior: a list of label and probability, which is scaled to add up to 1."""
    wide = ReadOptions(wide=True, label="*", decimal=options.decimal, encoding=options.encoding)
    if isinstance(source, str | os.PathLike):
        opening = open_table(Path(source), wide, CLAIMS)
    else:
        if hasattr(source, "iloc") and not any(source.index.names):
            named = candidates("task", list(map(str, source.columns)))
            source = source if named else source.rename_axis("task")
        opening = nullcontext(replace(frame_table(source, wide, CLAIMS), name="the prior"))  # type: ignore[assignment]

    parts = []
    with opening as table:
        if "task" not in table.layout.columns:
            raise InputError(f"{table.name} needs a column called task, and then a column per class")
        for rows in wide_rows(table, wide):
            parsed = convert(rows, "numeric")
            if parsed.rejected:
                line, reason, _ = parsed.rejected[0]
                advice = "beside task, each column holds a class's probabilities"
                raise InputError(f"{rows.where(line)}: {reason}; {advice}")
            parts.append(parsed.batch.drop_nulls())
    if not sum(map(len, parts)):
        raise InputError(f"{table.name} holds no probabilities")
    cells = pl.concat(parts).rename({"worker": "label", "label": "probability"})
    labels = classes(cells["label"].cast(pl.String), Spelling(case=options.case))
    cells = cells.with_columns(pl.col("task").cast(pl.String), label=labels).drop_nulls()

    probability = pl.col("probability")
    faults = {
        "a negative number; give probabilities, not logits": probability < 0,
        "several rows": pl.struct("task", "label").is_duplicated(),
        "no probability above 0": probability.sum().over("task") == 0,
    }
    for fault, test in faults.items():
        for task in cells.filter(test)["task"].head(1):
            raise InputError(f"{table.name}: the task {quoted_task(task)} has {fault}")
    scaled = pl.struct("label", probability / probability.sum())
    return cells.group_by("task", maintain_order=True).agg(prior=scaled)
