"""Platforms' exports. Each reader turns a table into answers, which may have several fields."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import LINE, Rejected, Table
from mr_tbp.io.read.exports import appen, argilla, label_studio, mturk, prodigy, sagemaker, toloka, zooniverse
from mr_tbp.io.read.exports.answers import SHAPE, Answer, Fields, Reading, Unusable
from mr_tbp.io.read.exports.counts import with_counts
from mr_tbp.io.read.exports.forms import Sheet
from mr_tbp.io.read.exports.origins import Held, reconciled
from mr_tbp.io.read.layouts.columns import listed
from mr_tbp.io.read.layouts.nested import NOT_MERGED
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.pseudonyms import Pseudonyms
from mr_tbp.io.read.remarks import roles_line
from mr_tbp.io.read.rows import Rows, with_ids
from mr_tbp.io.read.unnest import JOINT

_READERS: dict[str, Any] = {
    reader.__name__.rpartition(".")[2]: reader
    for reader in (appen, argilla, label_studio, mturk, prodigy, sagemaker, toloka, zooniverse)
}
# `why` says why a claim is left out, and `absent` in which workflow its worker saw nothing.
_COLUMNS = "task", "worker", "property", "field", "label", "gold", "why", "absent"
_SCHEMA = {LINE: pl.Int64} | dict.fromkeys(_COLUMNS, pl.String)


class Exports:
    """All exports of one run, since the fields to choose from and the repeats span the files."""

    def __init__(self, options: ReadOptions, pseudonyms: Pseudonyms) -> None:
        self._reading = Reading(options, Fields(options.label), pseudonyms)
        self._pieces: list[Rows] = []
        self._held: Held = []
        self._shapes: set[str] = set()

    def add(self, table: Table) -> None:
        self._shapes.add(table.layout.shape)
        for cells in table.chunks:
            rejected = [row._replace(line=cells.lines_before + row.line) for row in cells.rejected]
            found = _READERS[table.layout.shape].answers(cells, table, self._reading)
            unread: list[Rejected] = []
            frame = self._frame(
                self._current(found.answers if isinstance(found, Sheet) else found, table, unread)
            )
            if isinstance(found, Sheet):
                frame, unread = found.claims(frame), found.rejected(unread)
            self._keep(frame, table, rejected + unread)
            self._reading.fields.check()

    def rows(self, say: Callable[[str], None]) -> Iterator[Rows]:
        reading = self._reading
        for table, answers in reconciled(self._held, reading):
            self._keep(self._frame(answers), table, [])
        fields = reading.fields.check(complete=True)
        label = listed(fields) + " (each a property)" * (len(fields) > 1)
        reading.pseudonyms.check_recognised()
        _check_usable(pl.concat(piece.frame.select("field", "label", "why") for piece in self._pieces))
        pieces = with_counts(self._pieces) if "zooniverse" in self._shapes else self._pieces
        pieces[-1].dropped += reading.dropped

        unnamed = not any(piece.frame["worker"].count() for piece in pieces)
        anonymous = unnamed and self._shapes <= {"toloka", "prodigy"} and not reading.options.worker
        if reading.options.worker_per == "row" and not anonymous:
            raise InputError("the export names its workers; leave out --worker-per row")
        if len(fields) > 1:
            part = pl.when(pl.col("field").is_not_null()).then(
                pl.concat_str("property", "field", separator=JOINT, ignore_nulls=True)
            )
            pieces = [replace(piece, frame=piece.frame.with_columns(property=part)) for piece in pieces]
        with_property = any(piece.frame["property"].count() for piece in pieces)
        if reading.options.property and not with_property:
            raise InputError(f"no answer of the export has a property {reading.options.property!r}")
        say(
            roles_line(
                reading.roles | {"label": label or "none"} | ({"worker": ""} if anonymous else {}),
                reading.options,
            )
        )
        return (_finished(piece, with_property, anonymous) for piece in pieces)

    def _keep(self, frame: pl.DataFrame, table: Table, rejected: list[Rejected]) -> None:
        self._pieces.append(Rows(frame, table.layout.spelling, rejected, exported=True).of(table))

    def _current(
        self, answers: Iterable[Answer | Rejected], table: Table, rejected: list[Rejected]
    ) -> Iterator[Answer]:
        """Answers that another file may change or rename wait until all files are read."""
        for answer in answers:
            if isinstance(answer, Rejected):
                rejected.append(answer)
            elif answer.origin is None:
                yield answer
            else:
                self._reading.fields.chosen(answer.fields)
                self._held.append((answer._replace(worker=table.worker) if table.worker else answer, table))

    def _frame(self, answers: Iterable[Answer]) -> pl.DataFrame:
        rows = []
        for answer in answers:
            chosen = self._reading.fields.chosen(answer.fields)
            if not chosen and answer.optional:
                continue
            claims: list[tuple[str | None, Any]] = [
                (name, label) for name in chosen for label in answer.fields[name]
            ]
            if answer.left_out or not claims:
                # A blank claim keeps the task in the output.
                claims = [
                    (chosen[0] if chosen else None, Unusable(answer.left_out) if answer.left_out else None)
                ]
            for name, label in claims:
                label, why = (None, label.why) if isinstance(label, Unusable) else (label, None)
                gold = label if answer.is_gold else answer.gold.get(name or "")
                ids = answer.line, answer.task, answer.worker, answer.property or None
                rows.append((*ids, name, label, gold, why, None if label or why else answer.absent))
        return pl.DataFrame(rows, _SCHEMA, orient="row")


def _check_usable(claims: pl.DataFrame) -> None:
    """A stray shape is left out. A field of them is refused."""
    shape = pl.col("why").str.starts_with(SHAPE)
    fields = claims.group_by("field", maintain_order=True).agg(
        pl.col("label").count(), shape.sum().alias("shapes"), pl.col("why").filter(shape).first()
    )
    for field, _, _, why in fields.filter(pl.col("shapes") > pl.col("label")).rows():
        raise InputError(f"the answers in {field} are each {why.removeprefix(SHAPE)}; {NOT_MERGED}")
    if claims["why"].count() and not claims["label"].count():
        counts = ", ".join(f"{count:,} ({why})" for why, count in Counter(claims["why"].drop_nulls()).items())
        raise InputError(f"the export has no claim to work with. Left out: {counts}")


def _finished(rows: Rows, with_property: bool, anonymous: bool) -> Rows:
    frame, dropped = rows.frame, rows.dropped.copy()
    if with_property:
        # With no property, there is no task to keep.
        lost = frame["property"].is_null() & frame["label"].is_null()
        dropped.update(frame["why"].filter(lost).fill_null("blank label"))
        frame = frame.filter(~lost)
    left_out = Counter(frame["why"].drop_nulls())
    frame = frame.with_columns(left_out=pl.col("why").is_not_null())
    frame = frame.drop("field", "why", "absent", *["property"] * (not with_property), *["worker"] * anonymous)
    return with_ids(replace(rows, frame=frame, left_out=left_out, dropped=dropped))
