"""Toloka's results: a row per task and worker, with no task id."""

from itertools import starmap
from typing import Any

import polars as pl

from mr_tbp.io.read.cells import Cells, Table
from mr_tbp.io.read.exports.answers import Answer, Labels, Reading, column, filled, flatten, optional
from mr_tbp.io.read.exports.forms import Forms, Sheet
from mr_tbp.io.read.unnest import joined

_LEFT_OUT = "rejected", "skipped", "expired"


def answers(cells: Cells, table: Table, reading: Reading) -> Sheet:
    options = reading.options

    def starting(prefix: str) -> list[str]:
        return [name for name in table.layout.names if name.upper().startswith(prefix)]

    # By name, since the order of the columns may differ between files.
    inputs = sorted(starting("INPUT:"))
    if options.task:
        inputs = [optional(f"INPUT:{name}", table) or column(name, table) for name in options.given("task")]
    worker = column(options.worker, table) if options.worker else optional("ASSIGNMENT:worker_id", table)
    status = optional("ASSIGNMENT:status", table)
    part = options.property and (
        optional(f"INPUT:{options.property}", table) or column(options.property, table)
    )
    reading.note(inputs, worker)
    golden = {name: optional("GOLDEN:" + name.partition(":")[2], table) for name in starting("OUTPUT:")}
    content = [status, part, *golden, *golden.values()]
    rows = filled(cells, [*inputs, worker, *content])

    def read(line: int, row: dict[Any, Any]) -> Answer:
        state = (row.get(status) or "").lower()
        fields: Labels = {}
        for name in golden:
            # Older results escape the commas inside JSON.
            flatten(name, row[name] and row[name].replace("\\,", ","), fields)
        return Answer(
            line,
            "",
            None,
            fields,
            f"{state} assignment" if state in _LEFT_OUT else None,
            {name: row.get(gold) for name, gold in golden.items()},
            property=row.get(part),
        )

    forms = Forms(rows, content)
    who = rows[worker] if worker else pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    return Sheet(forms, starmap(read, forms), who, {"": joined([rows[name] for name in inputs])})
