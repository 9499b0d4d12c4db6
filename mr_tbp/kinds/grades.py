"""A rating scale: its grades from lowest to highest, as the user ordered them or as their numbers show."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.kinds.values import Spelling, classes

MAX_GRADES = 101

_NUMBER = r"[$€£]?(-?(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]{1,15})(?:\.[0-9]+)?)%?"
# Each form of a grade, and where it stands among those that start at the same number.
_FORMS = {
    rf"(?:<|≤|<=|under|less than) ?{_NUMBER}|{_NUMBER} or (?:less|fewer)": -1,
    rf"{_NUMBER}(?: ?stars?| ?[-:=(] ?[^\W\d].*)?": 0,
    rf"{_NUMBER} ?(?:-|–|to) ?{_NUMBER}": 1,
    rf"(?:>|≥|>=|over|more than) ?{_NUMBER}|{_NUMBER}(?: ?\+| or more)": 2,
}


def sort_key(label: str) -> tuple[float, int] | None:
    """Orders a number, a bin such as `11-50`, or a grade such as `5 - Excellent`. None for other labels."""
    for form, place in _FORMS.items():
        if found := re.fullmatch(form, label, re.IGNORECASE):
            return float(next(filter(None, found.groups())).replace(",", "")), place
    return None


def order_line(grades: str | Iterable[object]) -> str:
    """As `--order` takes them: one line of CSV."""
    if isinstance(grades, str):
        return grades
    csv.writer(line := io.StringIO(), lineterminator="").writerow(grades)
    return line.getvalue()


@dataclass(frozen=True)
class Grades:
    names: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(self.names) > MAX_GRADES:
            raise InputError(
                f"the scale has {len(self.names):,} grades, and {MAX_GRADES} is the limit; use --type numeric"
            )

    @classmethod
    def given(cls, order: str) -> "Grades":
        cells = pl.Series(next(csv.reader([order], skipinitialspace=True), []), dtype=pl.String)
        names = classes(cells, Spelling(missing=()))
        if names.is_empty() or names.has_nulls() or names.str.to_lowercase().is_duplicated().any():
            raise InputError(f"--order lists each grade once, as in 'low,mid,high', and not as {order!r}")
        return cls(tuple(names))

    @classmethod
    def found(cls, labels: Iterable[str]) -> "Grades":
        """The scale of labels that have a `sort_key`. A few unused whole numbers are filled in."""
        by_key: dict[tuple[float, int], str] = {}
        for label in labels:
            if (key := sort_key(label)) is None or by_key.setdefault(key, label) != label:
                raise InputError(f"the place of {label!r} on the scale is unclear; give it with --order")
        names = [by_key[key] for key in sorted(by_key)]
        if len(names) > 1 and all(re.fullmatch("-?(0|[1-9][0-9]*)", name) for name in names):
            used = np.array(names, np.int64)
            steps = range(used[0], used[-1] + 1, np.gcd.reduce(np.diff(used)))
            if len(steps) <= min(2 * len(used), MAX_GRADES):
                names = list(map(str, steps))
        return cls(tuple(names))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def line(self) -> str:
        return order_line(self.names)

    @cached_property
    def _numbers(self) -> np.ndarray | None:
        numbers = pl.Series(self.names).cast(pl.Float64, strict=False).to_numpy()
        rises = np.diff(numbers)
        return numbers if np.isfinite(numbers).all() and ((rises > 0).all() or (rises < 0).all()) else None

    @property
    def values(self) -> np.ndarray:
        """What each grade counts for in a mean: its number, or else 1, 2, 3 and so on."""
        return np.arange(1.0, len(self) + 1) if self._numbers is None else self._numbers

    def value_at(self, places: np.ndarray) -> np.ndarray:
        return np.interp(places, np.arange(len(self)), self.values)

    def spelled(self, labels: pl.Series) -> pl.Series:
        """The grade that each label names, whatever its case, or null."""
        lower = pl.Series(self.names).str.to_lowercase()
        return labels.str.to_lowercase().replace_strict(
            lower, self.names, default=None, return_dtype=pl.String
        )

    def places(self, labels: pl.Series) -> np.ndarray:
        """Each label's place from 0, or NaN off the scale. A known truth such as 3.7 may lie between two."""
        named = self.spelled(labels).replace_strict(self.names, range(len(self)), default=None)
        places = named.cast(pl.Float64).to_numpy()
        if self._numbers is None:
            return places
        rising, numbers = np.argsort(self._numbers), labels.cast(pl.Float64, strict=False).to_numpy()
        between = np.interp(numbers, self._numbers[rising], rising, np.nan, np.nan)
        return np.where(np.isnan(places) & ~np.isnan(numbers), between, places)
