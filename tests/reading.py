"""Reading files as a run does, without the fit."""

import csv
import io
import json

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from mr_tbp.catalog import DEFAULTS
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource, ReadOptions

ANY_KIND = tuple(DEFAULTS)


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def source_of(source, **options):
    return ClaimSource([source] if hasattr(source, "is_dir") else source, ReadOptions(**options))


def claims_of(source, kind=None, **options):
    source = source if isinstance(source, ClaimSource) else source_of(source, **options)
    return pl.concat(source.batches(kind or source.kind(ANY_KIND))).rows()


def refusal(source, kind=None, **options):
    with pytest.raises(InputError) as caught:
        claims_of(source, kind, **options)
    return str(caught.value)


# Four trees, each named by three workers.
WORKERS = ["wa", "wb", "wc"]
VOTES = {"t1": ["oak", "oak", "elm"], "t2": ["elm"] * 3, "t3": ["oak", "ash", "oak"], "t4": ["ash"] * 3}
BY_TASK = {task: dict(zip(WORKERS, votes, strict=True)) for task, votes in VOTES.items()}
BY_WORKER = {worker: {task: votes[worker] for task, votes in BY_TASK.items()} for worker in WORKERS}
TREES = [(task, worker, label) for task, votes in BY_TASK.items() for worker, label in votes.items()]


def table(path, *rows, **options):
    buffer = io.StringIO()
    csv.writer(buffer, **options).writerows(rows)
    return saved(path, buffer.getvalue())


def json_lines(path, records):
    return saved(path, "".join(json.dumps(record) + "\n" for record in records))


def book(path, **sheets):
    with xlsxwriter.Workbook(path) as written:
        for name, rows in sheets.items():
            sheet = written.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


def _through_parquet(folder, records):
    pl.DataFrame(records).write_parquet(folder / "a.parquet")
    return folder / "a.parquet"


# Each gives a source from a folder and records.
FORMATS = {
    "JSON Lines": lambda folder, records: json_lines(folder / "a.jsonl", records),
    "JSON": lambda folder, records: saved(folder / "a.json", json.dumps(records, indent=1)),
    "wrapped JSON": lambda folder, records: saved(folder / "a.json", json.dumps({"v": 1, "rows": records})),
    "Parquet": _through_parquet,
    "pandas": lambda folder, records: pd.DataFrame(records),
    "CSV": lambda folder, records: saved(folder / "a.csv", pd.DataFrame(records).to_csv(index=False)),
    "CSV from Arrow": lambda folder, records: saved(
        folder / "a.csv", pl.DataFrame(records).to_pandas().to_csv(index=False)
    ),
}
