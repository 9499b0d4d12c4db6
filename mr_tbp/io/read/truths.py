"""Files with a row per task: gold, truths and task text."""

import logging
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import Table, quoted_task
from mr_tbp.io.read.formats.files import open_table
from mr_tbp.io.read.layouts.columns import TEXTS, TRUTHS
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.paths import expand
from mr_tbp.io.read.rows import convert, plain_rows
from mr_tbp.kinds.categories import NO_TAG
from mr_tbp.kinds.values import folded

_DEFAULTS = ReadOptions()
_log = logging.getLogger("mr_tbp")


def read_truths(
    source: Any,
    kind: str,
    several: bool = False,
    spelled_as: pl.Series | None = None,
    options: ReadOptions = _DEFAULTS,
) -> pl.DataFrame:
    """A file, table or mapping as task and truth, without blanks. `several` allows many per task.

    A class that differs from one of `spelled_as` only in case, or in how its accents are encoded, takes
    that spelling: Excel makes true TRUE, and macOS keeps the accents of file names as separate characters.
    """
    return _read(source, TRUTHS, kind, several, spelled_as, options)


def read_task_text(source: Any, options: ReadOptions = _DEFAULTS) -> pl.DataFrame:
    """As task and text."""
    return _read(source, TEXTS, None, False, None, options)


def respelled(truths: pl.Series, labels: pl.Series | None) -> pl.Series:
    if labels is None or truths.dtype != pl.String or labels.dtype != pl.String:
        return truths
    labels = labels.drop_nulls().unique()
    lower = folded(labels)
    alone = lower.is_unique()
    alike = folded(truths).replace_strict(lower.filter(alone), labels.filter(alone), default=None)
    return alike.cast(pl.String).fill_null(truths)


def _tables(source: Any, roles: Sequence[str], options: ReadOptions) -> list[AbstractContextManager[Table]]:
    options = replace(options, worker=None, label=None, wide=False, sheet=None, worker_per=None)
    if not isinstance(source, str | os.PathLike):
        from mr_tbp.io.read.formats.frames import frame_table

        return [nullcontext(frame_table(source, options, roles))]
    paths, found = expand(source)
    if found and Path(source).is_dir() and not all(path.name.startswith("part-") for path in paths):
        raise InputError(f"{source} is a folder; name the file of {roles[1]}s in it")
    return [open_table(path, options, roles) for path in paths]


def _read(
    source: Any,
    roles: Sequence[str],
    kind: str | None,
    several: bool,
    labels: pl.Series | None,
    options: ReadOptions,
) -> pl.DataFrame:
    what, parts = roles[1], []
    for opening in _tables(source, roles, options):
        with opening as table:
            for cells in table.chunks:
                parsed = convert(plain_rows(cells, table.layout), kind, what)
                if parsed.rejected:
                    raise parsed.rejected[0].error(
                        table.name, cells.lines_before, table.unit, skippable=False
                    )
                parts.append(parsed.batch.with_columns(line=parsed.line + cells.lines_before))
    if not (rows := sum(map(len, parts))):
        raise InputError(f"{table.name} holds no {what}")
    frame = pl.concat(parts).drop_nulls(what)
    if (frame[what].cast(pl.String) == NO_TAG).all():  # Among tags, that is what a blank becomes.
        raise InputError(f"{table.name} holds no {what}: that column is blank in every row. Fill it in")
    if len(frame) < rows:
        _log.info(f"Left out of {rows:,} rows of {table.name}: {rows - len(frame):,} (blank {what})")
    frame = frame.with_columns(respelled(frame[what], labels))
    if frame["task"].n_unique() < len(frame):
        frame = frame.unique(["task", what], keep="first", maintain_order=True)
        twice = frame.filter(pl.col("task").is_duplicated())
        if len(twice) and not several:
            (task, first, line), (_, second, other) = twice.filter(task=twice["task"][0]).head(2).rows()
            raise InputError(
                f"{table.name}, {table.unit}s {line} and {other}: the task "
                f"{quoted_task(task)} has two {what}s, {first!r} and {second!r}"
            )
    return frame.drop("line")
