"""Claims from files or tables, as batches of task, worker and label."""

import logging
import os
from collections import Counter, deque
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp import kinds
from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import LINE, REJECTED_SCHEMA, Rejected, Table, quoted_task
from mr_tbp.io.read.choose_kind import choose_kind
from mr_tbp.io.read.formats.opening import ClaimFiles
from mr_tbp.io.read.layouts.columns import listed
from mr_tbp.io.read.options import MAX_TASK_CLAIMS, ReadOptions
from mr_tbp.io.read.paths import claim_files
from mr_tbp.io.read.pseudonyms import Pseudonyms
from mr_tbp.io.read.remarks import roles_line, warn_of_labels
from mr_tbp.io.read.rows import Parsed, Rows, convert
from mr_tbp.io.read.small_files import SmallFiles
from mr_tbp.io.read.truths import read_task_text, read_truths
from mr_tbp.io.read.wide_rows import SheetsOfWorkers, wide_rows
from mr_tbp.io.read.workers import Anonymous
from mr_tbp.kinds.units import Units
from mr_tbp.kinds.values import classes

__all__ = ["ClaimSource", "ReadOptions", "Tally", "read_task_text", "read_truths"]

_HELD_ROWS = 4_000_000  # Rows that are read ahead are kept up to this many; more are read again.
_NOT_TEXT = ".parquet", ".xlsx", ".xlsm", ".xls", ".ods"
_MOST_LINES = 5  # Of log lines that name the columns, as a folder may have many headers.
_log = logging.getLogger("mr_tbp")


@dataclass
class Tally:
    skip_bad_rows: bool = False
    rows_read: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    rejected: list[pl.DataFrame] = field(default_factory=list)

    def add(self, parsed: Parsed, name: str, lines_before: int = 0, unit: str = "line") -> None:
        self.add_placed(parsed, lambda line: (name, lines_before + line), unit)

    def add_placed(self, parsed: Parsed, place: Callable[[int], tuple[str, int]], unit: str) -> None:
        """For rows that may come from several files. `place` gives a row's file, and its line there."""
        if parsed.rejected:
            if not self.skip_bad_rows:
                raise _error(parsed.rejected[0], place, unit)
            rows = [(*place(line), reason, text) for line, reason, text in parsed.rejected]
            self.rejected.append(pl.DataFrame(rows, REJECTED_SCHEMA, orient="row"))
        self.rows_read += parsed.rows
        self.left_out += parsed.left_out + Counter(
            {"blank label": parsed.blank, "bad row": len(parsed.rejected)}
        )


class ClaimSource:
    """`source` is a list of paths, folders and globs, or one pandas, Polars or Arrow table."""

    def __init__(self, source: Any, options: ReadOptions) -> None:
        self.source, self.options, self.tally = source, options, Tally(options.skip_bad_rows)
        self._files = ClaimFiles(options)
        self._ahead: Iterator[Rows] | None = None
        self._held: deque[Rows] = deque()
        self._said: set[str] = set()
        self.pseudonyms, self.units = Pseudonyms(), Units()
        self.types: dict[str, str] | None = None  # By role, the types on which all tables so far agree.

    def with_options(self, **changes: Any) -> "ClaimSource":
        """The same claims, to be read in another way."""
        changed = copy(self)
        changed.options, changed._ahead, changed._held = replace(self.options, **changes), None, deque()
        changed._files = ClaimFiles(changed.options)
        return changed

    def first_rows(self) -> Rows | None:
        return next(self._look_ahead(), None)

    @cached_property
    def anonymous(self) -> bool:
        """Whether nothing tells who made each claim."""
        return next((rows.anonymous for rows in self._look_ahead()), False)

    def kind(self, allowed: tuple[str, ...], model: str | None = None) -> str:
        """What the labels are, among the kinds that the model takes. `model` is the user's choice, if any."""
        return choose_kind(self._look_ahead(), allowed, model)

    def batches(self, kind: str, whole: bool = False) -> Iterator[pl.DataFrame]:
        """The claims as task, worker and label. `tally` is complete once the last batch has been taken."""
        self.tally, heavy, some = Tally(self.options.skip_bad_rows), Counter[str](), False
        ahead, self._ahead, self.units = self._ahead or self._pieces(), None, Units()
        unsplit = bool(self.options.split)
        while rows := self._held.popleft() if self._held else next(ahead, None):
            unsplit = unsplit and rows.frame[LINE].is_unique().all()
            parsed = convert(rows, kind, whole=whole, units=self.units)
            self.tally.add_placed(parsed, rows.place, rows.unit)
            if len(batch := parsed.batch):
                if not some and batch["label"].dtype == pl.String and kinds.named(kind).checks_spelling:
                    warn_of_labels(batch["label"], self.options)
                _check_heavy_tasks(batch["task"], heavy)
                some = True
                yield batch
        if self.tally.left_out:
            counts = ", ".join(f"{count:,} ({reason})" for reason, count in self.tally.left_out.items())
            _log.info(f"Left out of {self.tally.rows_read:,} rows: {counts}")
        if unsplit and some:
            _log.warning(f"--split {self.options.split!r} does nothing here: it parts no cell in two")
        if self.options.encoding and all(path.suffix.lower() in _NOT_TEXT for path in self.paths):
            _log.warning("--encoding does nothing here: it is only for text files")
        if not some:
            where, bad = listed(map(str, self.paths), 3) or "the table", self.tally.rejected
            first = f"; the first bad row: {bad[0]['reason'][0]}" if bad else ""
            raise InputError(f"{where} holds no claims{first}")

    def gold(self, given: Any, kind: str, several: bool = False) -> pl.DataFrame | None:
        """The given gold, and the exports' own for other tasks, as task and truth."""
        inline, labels, exported = [], [], False
        # Exports come after all other files, which are read ahead only if there is one.
        more = len(self.paths) > 1 and (
            not self._rereadable
            or any(table.layout.shape not in ("rows", "wide") for table in self._tables(headers_only=True))
        )
        for rows in self._look_ahead():
            if not kinds.named(kind).stored_as_numbers and given is not None:
                labels.append(classes(rows.frame["label"].unique(), rows.spelling))
            exported |= rows.exported
            if not rows.exported and not more:
                break
            if rows.exported and "gold" in rows.frame.columns and not self.options.ignore_gold:
                known = rows.frame.drop_nulls("gold").with_columns(label="gold").drop("worker")
                inline.append(convert(replace(rows, frame=known), kind, "truth").batch.drop_nulls())
        spelling = pl.concat(labels) if labels else None
        gold = None if given is None else read_truths(given, kind, several, spelling, self.options)
        if self.options.ignore_gold and not exported:
            _log.warning("--ignore-gold does nothing here: only a platform's export has gold inside it")
        if not sum(map(len, inline)):
            return gold
        found = pl.concat(inline).unique(maintain_order=True)
        if not several and (unsure := found.filter(pl.col("task").is_duplicated())["task"].n_unique()):
            _log.warning(
                f"The export's gold is not used for {unsure:,} tasks, for which it has several answers"
            )
            found = found.filter(pl.col("task").is_unique())
        if gold is not None:
            found = found.join(gold, on="task", how="anti")
        _log.info(f"The export has gold for {found['task'].n_unique():,} tasks")
        return pl.concat([found] if gold is None else [gold, found]) if len(found) else gold

    def tables(self) -> dict[str, pl.DataFrame]:
        """The reader's own output files, by name."""
        return {"rejected": pl.concat(self.tally.rejected)} if self.tally.rejected else {}

    @cached_property
    def paths(self) -> list[Path]:
        """The files that are read. There are none for a table."""
        if not isinstance(self.source, list | tuple) or not all(
            isinstance(p, str | os.PathLike) for p in self.source
        ):
            return []
        files: dict[Path, Path] = {}
        for given in self.source:
            for path in claim_files(given, self._files):
                files.setdefault(path.resolve(), path)
        return list(files.values())

    @cached_property
    def _rereadable(self) -> bool:
        return all(path.is_file() for path in self.paths)

    def _tables(self, headers_only: bool = False) -> Iterator[Table]:
        for table in self._files.tables(self.source, self.paths, headers_only):
            if table.layout.shape in ("rows", "wide"):
                self._say(roles_line(table.layout.roles(), self.options))
            self.types = table.types if self.types is None else dict(self.types.items() & table.types.items())
            yield table

    def _say(self, line: str) -> None:
        if line not in self._said and len(self._said) < _MOST_LINES:
            self._said.add(line)
            _log.info(line)

    def _pieces(self) -> Iterator[Rows]:
        having: dict[str, dict[bool, str]] = {"property": {}, "worker": {}}
        anonymous = Anonymous()
        for rows in self._shaped():
            if rows.rejected and rows.frame.is_empty() and not self.options.skip_bad_rows:
                # Stop now, rather than read on in search of a first label.
                raise _error(min(rows.rejected), rows.place, rows.unit)
            for role, files in having.items():
                files[role in rows.frame.columns] = rows.name
                if len(files) > 1:
                    raise InputError(f"{files[True]} has a {role} column, and {files[False]} has none")
            if "worker" not in rows.frame.columns:
                rows = replace(rows, frame=anonymous.named(rows.frame), anonymous=True)
            yield rows

    def _shaped(self) -> Iterator[Rows]:
        exports, sheets, long = None, SheetsOfWorkers(), SmallFiles()
        for table in self._tables():
            if table.layout.shape == "rows":
                yield from long.add(table)
            elif table.layout.shape == "wide":
                yield from long.flush()
                for rows in wide_rows(table, self.options, f"{table.name}, " * (len(self.paths) > 1)):
                    if not self.options.wide and table.layout.across == "worker" and len(self.paths) > 1:
                        sheets.check(rows)
                    yield rows
            else:
                from mr_tbp.io.read.exports import Exports

                exports = exports or Exports(self.options, self.pseudonyms)
                exports.add(table)
        yield from long.flush()
        if exports:
            yield from exports.rows(self._say)

    def _look_ahead(self) -> Iterator[Rows]:
        """The rows from the start. What is read here is kept, so that `batches` need not read it again."""
        yield from list(self._held)
        ahead = self._ahead = self._ahead or self._pieces()
        count = sum(len(rows.frame) for rows in self._held)
        while rows := next(ahead, None):
            count += len(rows.frame)
            if count <= _HELD_ROWS or (rows.exported and self._ahead) or not self._rereadable:
                self._held.append(rows)
            else:
                self._ahead, self._held = None, deque()
            yield rows


def _error(row: Rejected, place: Callable[[int], tuple[str, int]], unit: str) -> InputError:
    name, line = place(row.line)
    return row._replace(line=line).error(name, unit=unit)


def _check_heavy_tasks(tasks: pl.Series, heavy: Counter[str]) -> None:
    """Enforce the limit on one task's claims. Only tasks that fill much of a batch are counted."""
    if len(tasks) < 10_000:
        return
    sample = Counter(tasks.gather_every(len(tasks) // 61))
    for task in [task for task, count in sample.items() if count > 3]:
        heavy[task] += int((tasks == task).sum())
        if heavy[task] > MAX_TASK_CLAIMS:
            raise InputError(
                f"the task {quoted_task(str(task))} has more than {MAX_TASK_CLAIMS:,} "
                "claims, which is the limit; is --task the right column?"
            )
