"""Platforms' exports. Each reader turns a table into answers, which may have several fields."""

from collections import Counter
from collections.abc import Iterator
from importlib import import_module

import polars as pl

from mr_tbp.io.cells import LINE, Rejected, Table
from mr_tbp.io.exports.answers import Answer, Fields
from mr_tbp.io.exports.forms import Sheet
from mr_tbp.io.options import ReadOptions
from mr_tbp.io.rows import Rows, with_ids

_SCHEMA = {LINE: pl.Int64} | dict.fromkeys(["task", "worker", "property", "label", "gold"], pl.String)


class Exports:
    """All exports of one run, since the fields to choose from and the repeats span the files."""

    def __init__(self, options: ReadOptions) -> None:
        self._options, self._fields = options, Fields(options.label)
        self._pieces: list[Rows] = []
        self._latest: dict[str, tuple[Answer, Table]] = {}
        self._superseded: Counter[str] = Counter()

    def add(self, table: Table) -> None:
        read = import_module(f"mr_tbp.io.exports.{table.layout.shape}").answers
        for cells in table.chunks:
            rejected = [row._replace(line=cells.lines_before + row.line) for row in cells.rejected]
            found = read(cells, table, self._options, self._fields)
            self._pieces.append(self._rows(found, table, rejected))
            self._fields.check()

    def rows(self) -> Iterator[Rows]:
        held: dict[str, tuple[Table, list[Answer]]] = {}
        for answer, table in self._latest.values():
            held.setdefault(table.name, (table, []))[1].append(answer)
        for table, answers in held.values():
            self._pieces.append(self._rows((answer._replace(identity=None) for answer in answers), table, []))
        if self._pieces:
            self._pieces[-1].dropped += self._superseded
        self._fields.check(complete=True)
        return iter(self._pieces)

    def _current(
        self, answers: Iterator[Answer | Rejected], table: Table, rejected: list[Rejected]
    ) -> Iterator[Answer]:
        """Answers that a later export may have changed wait until all files are read."""
        for answer in answers:
            if isinstance(answer, Rejected):
                rejected.append(answer)
            elif answer.identity is None:
                yield answer
            else:
                earlier = self._latest.get(answer.identity)
                self._superseded["repeated annotation"] += earlier is not None
                if earlier is None or answer.updated > earlier[0].updated:
                    self._latest[answer.identity] = answer, table

    def _rows(
        self, found: Iterator[Answer | Rejected] | Sheet, table: Table, rejected: list[Rejected]
    ) -> Rows:
        answers, counts = (found.answers, found.counts()) if isinstance(found, Sheet) else (found, {})
        unread: list[Rejected] = []
        rows, left_out, dropped = [], Counter[str](), Counter[str]()
        by_field = self._fields.several
        with_property = by_field or self._options.property
        for answer in self._current(answers, table, unread):
            count = counts.get(answer.line, 1)
            chosen = self._fields.chosen(answer.fields)
            if not chosen and answer.optional:
                continue
            if not chosen and with_property and not answer.property:
                dropped["blank label"] += count  # With no property, there is no task to keep.
                continue
            claims = [(name, label) for name in chosen for label in answer.fields[name]]
            if answer.left_out or not claims:
                # A blank claim keeps the task in the output.
                if answer.left_out:
                    left_out[answer.left_out] += count
                claims = [(chosen[0] if chosen else "", None)]
            for name, label in claims:
                gold = label if answer.is_gold else answer.gold.get(name)
                part = name if by_field else answer.property
                rows.append((answer.line, answer.task, answer.worker, part or None, label, gold))
        frame = pl.DataFrame(rows, _SCHEMA, orient="row")
        if isinstance(found, Sheet):
            frame, unread = found.claims(frame), found.rejected(unread)
        if not with_property:
            frame = frame.drop("property")
        read = Rows(frame, table.layout.spelling, rejected + unread, left_out, dropped, exported=True)
        return with_ids(read).of(table)
