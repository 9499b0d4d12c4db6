"""Rows of an export that differ only in their ids share a form, so each form is parsed only once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from mr_tbp.io.read.cells import LINE, Rejected
from mr_tbp.io.read.exports.answers import Answer, records

_FORM = "\0form"


class Forms:
    """The distinct contents of `rows`, which come from `filled`. Each is known by its first line."""

    def __init__(self, rows: pl.DataFrame, content: Iterable[str | None]) -> None:
        names = [name for name in dict.fromkeys(content) if name in rows.columns]
        keys = pl.DataFrame(
            [rows[LINE], *(rows[name].alias(str(place)) for place, name in enumerate(names) if name)]
        )
        first = pl.col(LINE).first().over(keys.columns[1:] or pl.lit(0))
        self.lines = keys.select(LINE, first.alias(_FORM))
        self._first = rows[[LINE, *names]].filter(self.lines[LINE] == self.lines[_FORM])

    def __iter__(self) -> Iterator[tuple[int, dict[Any, Any]]]:
        return records(self._first)


@dataclass
class Sheet:
    """The answers of forms. They have no worker, and their task is a key of `tasks`."""

    forms: Forms
    answers: Iterator[Answer | Rejected]
    worker: pl.Series
    tasks: dict[str, pl.Series]  # Complete once all the answers have been taken.

    def rejected(self, forms: list[Rejected]) -> list[Rejected]:
        why = {form.line: form for form in forms}
        rows = self.forms.lines.filter(pl.col(_FORM).is_in(list(why)))
        return [why[form]._replace(line=line) for line, form in rows.iter_rows()]

    def claims(self, of_forms: pl.DataFrame) -> pl.DataFrame:
        """Each row gets the claims of its form, and they get its ids."""
        rows = self.forms.lines.with_columns(worker=self.worker).with_row_index("place")
        starts = {key: place * len(rows) for place, key in enumerate(self.tasks)}
        own = of_forms.drop("worker").rename({LINE: _FORM})
        own = own.with_columns(pl.col("task").replace_strict(starts, return_dtype=pl.Int64))
        claims = rows.join(own, on=_FORM, maintain_order="left_right")
        if len(claims):
            tasks = pl.concat(self.tasks.values()).gather(claims["task"] + claims["place"])
            return claims.with_columns(task=tasks).select(of_forms.columns)
        return of_forms
