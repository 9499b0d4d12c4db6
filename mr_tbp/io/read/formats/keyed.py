"""A file that is one JSON object: a wrapper around its records, or keyed by task or by worker."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from mr_tbp.io.read.formats.json_text import KEY, cell_text, export_of_record
from mr_tbp.io.read.layouts.columns import CLAIMS, IDS, candidates, export_of, named
from mr_tbp.io.read.layouts.layout import NoHeader
from mr_tbp.io.read.layouts.nested import under
from mr_tbp.io.read.options import ReadOptions

_CLEAR = 0.8  # The spread within a task must be under this share of the spread within a worker.


def entries(
    document: Any, options: ReadOptions, name: str, roles: Sequence[str]
) -> tuple[list[Any], ReadOptions] | None:
    """Its records, and the options with the role of their keys. None if the object is itself a record."""
    if (
        not isinstance(document, dict)
        or not document
        or export_of_record(document)
        or export_of(list(document))
    ):
        return None
    values = list(document.values())
    if sum(_has_role(role, document, options) for role in roles) > 1 and all(
        isinstance(value, dict) for value in values
    ):
        rows = dict.fromkeys(row for column in values for row in column)  # As pandas writes a table.
        return [{column: cells.get(row) for column, cells in document.items()} for row in rows], options
    flags = [given for role in (*IDS, "label") for given in options.given(role)]
    if named("id", list(document)) or any(flag.partition(".")[0] in document for flag in flags):
        return None
    if any(candidates(role, list(document)) for role in ("task", "worker")):
        return None
    tables = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(tables) == 1:
        return tables[0], options
    if not all(isinstance(value, dict) for value in values):
        flat = not any(isinstance(value, list | dict) for value in values)
        if flat and roles == CLAIMS and not options.worker_per:
            return None
        return [{KEY: key, "label": value} for key, value in document.items()], options
    inner = list(dict.fromkeys(key for value in values[:100] for key in value))
    if any(_has_role(role, inner, options) for role in roles):
        return [{KEY: key, **value} for key, value in document.items()], options
    return _by_both(document, options, name)


def _has_role(role: str, names: Any, options: ReadOptions) -> bool:
    tops = {part.partition(".")[0] for given in options.given(role) for part in given.split(",")}
    return bool(not tops.isdisjoint(names) or candidates(role, list(names), inner=True))


def _by_both(document: dict[str, Any], options: ReadOptions, name: str) -> tuple[list[Any], ReadOptions]:
    """Keyed by task and then by worker, or the other way round."""
    cells = (cell for row in document.values() for cell in row.values() if isinstance(cell, dict))
    found = candidates("label", list(next(cells, {})), options)
    if len(found) == 1:
        document, options = under(document, ["*", "*", *found]), replace(options, label=None)
    if options.worker_per == "row":
        options = replace(options, worker=KEY, worker_per=None)
    elif options.wide:
        options = replace(options, task=KEY, wide=False)
    elif not any(named(given, [KEY]) for given in (*options.given("task"), *options.given("worker"))):
        outer = _outer_role(document, name)
        options = replace(options, **{outer: KEY})  # type: ignore[arg-type]
    return [{KEY: key, "label": value} for key, value in document.items()], options


def _outer_role(document: dict[str, Any], name: str) -> str:
    """Whether the outer keys are tasks or workers. A task's claims are more alike than a worker's."""
    rows = [
        (outer, inner, cell_text(label)) for outer, row in document.items() for inner, label in row.items()
    ]
    claims = pl.DataFrame(
        rows, dict.fromkeys(["outer", "inner", "label"], pl.String), orient="row"
    ).drop_nulls()
    numbers = claims["label"].cast(pl.Float64, strict=False)
    if numbers.null_count() or numbers.n_unique() <= 10:
        spread = (pl.len() - pl.col("label").unique_counts().cast(pl.Float64).pow(2).sum() / pl.len()) / (
            pl.len() - 1
        )
    else:
        claims, spread = claims.with_columns(numbers.rank()), pl.col("label").var()
    outer, inner = (
        claims.group_by(keys).agg(spread.alias("spread"))["spread"].fill_nan(None).mean()
        for keys in ("outer", "inner")
    )
    if (
        isinstance(outer, float)
        and isinstance(inner, float)
        and min(outer, inner) < _CLEAR * max(outer, inner)
    ):
        return "task" if outer < inner else "worker"
    raise NoHeader(
        f"{name} is keyed twice, and its outer keys, such as {next(iter(document))!r}, may be "
        f"tasks or workers; "
        f"say which with --task key or --worker key"
    )
