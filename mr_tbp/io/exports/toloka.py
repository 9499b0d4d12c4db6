"""Toloka's results: a row per task and worker, with no task id."""

from itertools import starmap
from typing import Any

import polars as pl

from mr_tbp.io.cells import Cells, Table
from mr_tbp.io.exports.answers import Answer, Fields, column, filled, optional
from mr_tbp.io.exports.forms import Forms, Sheet
from mr_tbp.io.options import ReadOptions

_LEFT_OUT = "rejected", "skipped", "expired"


def answers(cells: Cells, table: Table, options: ReadOptions, choice: Fields) -> Sheet:
    def starting(prefix: str) -> list[str]:
        return [name for name in table.layout.names if name.upper().startswith(prefix)]

    # By name, since the order of the columns may differ between files.
    inputs = sorted(starting("INPUT:"))
    if options.task:
        inputs = [optional(f"INPUT:{options.task}", table) or column(options.task, table)]
    worker, status = (
        column(options.worker or "ASSIGNMENT:worker_id", table),
        optional("ASSIGNMENT:status", table),
    )
    part = options.property and column(options.property, table)
    golden = {name: optional("GOLDEN:" + name.partition(":")[2], table) for name in starting("OUTPUT:")}
    content = [status, part, *golden, *golden.values()]
    rows = filled(cells, [*inputs, worker, *content])

    def read(line: int, row: dict[Any, Any]) -> Answer:
        state = (row.get(status) or "").lower()
        return Answer(
            line,
            "",
            None,
            {name: [row[name]] if row[name] else [] for name in golden},
            f"{state} assignment" if state in _LEFT_OUT else None,
            {name: row.get(gold) for name, gold in golden.items()},
            property=row.get(part),
        )

    forms = Forms(rows, content)
    return Sheet(forms, starmap(read, forms), rows[worker], {"": _task([rows[name] for name in inputs])})


def _task(inputs: list[pl.Series]) -> pl.Series:
    if len(inputs) == 1:
        return inputs[0]
    parts = [part.fill_null("").str.replace_many(["\\", "|"], ["\\\\", "\\|"]) for part in inputs]
    blank = pl.all_horizontal(part.is_null() for part in inputs)
    return pl.select(pl.when(~blank).then(pl.concat_str(parts, separator=" | "))).to_series()
