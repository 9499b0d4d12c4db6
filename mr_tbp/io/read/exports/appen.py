"""The full report of Appen, once CrowdFlower and Figure Eight: a row per judgment."""

from itertools import starmap
from typing import Any

from mr_tbp.io.read.cells import Cells, Table
from mr_tbp.io.read.exports.answers import Answer, Labels, Reading, column, filled, flatten, is_true, optional
from mr_tbp.io.read.exports.forms import Forms, Sheet
from mr_tbp.io.read.unnest import joined


def answers(cells: Cells, table: Table, reading: Reading) -> Sheet:
    options = reading.options
    task, worker = reading.ids(table, "_unit_id", "_worker_id")
    tainted, golden = optional("_tainted", table), optional("_golden", table)
    part = options.property and column(options.property, table)
    own = [name for name in table.layout.names if name and not name.startswith("_")]
    rows = filled(cells, [*task, worker, tainted, golden, part, *own])
    tasks = joined([rows[name] for name in task])
    names = [name for name in own if not name.endswith(("_gold", "_gold_reason"))]
    names = reading.fields.among(tasks.to_list(), {name: rows[name] for name in names})

    def read(line: int, row: dict[Any, Any]) -> Answer:
        # Line breaks part the ticked boxes of an answer, and the accepted answers of a test question.
        fields: Labels = {name: [] for name in names}
        for name in filter(row.get, names):
            flatten(name, row[name].splitlines(), fields)
        tested = names if not golden or is_true(row[golden]) else []
        gold = {name: known for name in tested if "\n" not in (known := row.get(f"{name}_gold") or "\n")}
        left_out = "tainted judgment" if is_true(row.get(tainted)) else None
        return Answer(line, "", None, fields, left_out, gold, property=row.get(part))

    forms = Forms(rows, [tainted, golden, part, *names, *(f"{name}_gold" for name in names)])
    return Sheet(forms, starmap(read, forms), rows[worker], {"": tasks})
