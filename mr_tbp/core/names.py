"""Text ids, and the 64-bit keys that stand for them on every machine and in every release."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np
import polars as pl

from mr_tbp.core.numbering import places_in, renumber
from mr_tbp.core.texts import Texts
from mr_tbp.errors import InputError

# Joins a task to its property, so that each pair is a task of its own to the engines.
PROPERTY_SEPARATOR = "\x1f"
PROPERTY = pl.col("task").str.splitn(PROPERTY_SEPARATOR, 2).struct[1].alias("property")


def keys_of(names: pl.Series) -> np.ndarray:
    return Texts.of(names).keys()


def distinct(names: Texts) -> tuple["NameIndex", np.ndarray]:
    """The distinct names in order of key, and each given name's position among them.

    Two names that share a key, as among a billion tasks some will, stay apart.
    """
    codes, first = names.distinct()
    names = names[first] if len(first) < len(names) else names
    keys = names.keys()
    order = np.argsort(keys)
    in_order = keys.take(order)
    if (in_order[1:] == in_order[:-1]).any():
        order = np.lexsort((names.series().rank().to_numpy(), keys))
    return NameIndex(names[order].series(), in_order), places_in(order).take(codes)


def refuse_twins(one: str, other: str) -> NoReturn:
    """Between blocks a worker or a label is known by its key alone."""
    raise InputError(f"{one!r} and {other!r} hash alike; rename one")


@dataclass(frozen=True, eq=False)
class NameIndex:
    """Distinct names (of workers, or of labels) whose positions are the rows of some table."""

    names: pl.Series
    keys: np.ndarray

    @classmethod
    def of(cls, names: Sequence[str] | pl.Series) -> "NameIndex":
        series = pl.Series(names, dtype=pl.String)
        return cls(series, keys_of(series) if len(series) else np.empty(0, np.uint64))

    @classmethod
    def collect(cls, names: Texts) -> tuple["NameIndex", np.ndarray]:
        """As `distinct`, for names that must differ in their keys."""
        index, codes = distinct(names)
        for twin in np.flatnonzero(index.keys[1:] == index.keys[:-1]).tolist():
            refuse_twins(*index.names[twin : twin + 2])
        return index, codes

    @classmethod
    def union(cls, indexes: Sequence["NameIndex"]) -> tuple["NameIndex", np.ndarray]:
        """As `collect`, over the rosters laid end to end."""
        whole = next((index.whole for index in indexes if isinstance(index, NameSubset)), None)
        if whole and all(whole.holds(index) for index in indexes):
            rows = np.concatenate([whole.find(index) for index in indexes], dtype=np.int32)
            used, codes = renumber(rows, len(whole))
            return whole.part(used), codes
        return cls.collect(Texts.of(pl.concat([index.names for index in indexes])))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray) -> "NameIndex":
        return NameIndex(self.names.gather(rows), self.keys[rows])

    def part(self, rows: np.ndarray) -> "NameIndex":
        """Of one in order of key, the names at these rising rows, without a copy."""
        return self if len(rows) == len(self) else NameSubset(self, rows)

    def holds(self, other: "NameIndex") -> bool:
        return other is self or (isinstance(other, NameSubset) and other.whole is self)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.keys)
        return self.keys[order], order

    def find(self, other: "NameIndex") -> np.ndarray:
        """The row here of each of `other`'s names, or -1."""
        if self.holds(other):
            return other.rows if isinstance(other, NameSubset) and other is not self else np.arange(len(self))
        if not len(self):
            return np.full(len(other), -1)
        keys, order = self._sorted
        place = np.searchsorted(keys, other.keys).clip(max=len(keys) - 1)
        return np.where(keys[place] == other.keys, order[place], -1)


class NameSubset(NameIndex):
    """The blocks of a large crowd share its one list of names, and know their rows in it."""

    def __init__(self, whole: NameIndex, rows: np.ndarray) -> None:
        self.whole, self.rows = whole, rows

    @property
    def names(self) -> pl.Series:
        return self.whole.names.gather(self.rows)

    @property
    def keys(self) -> np.ndarray:
        return self.whole.keys.take(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray) -> NameIndex:
        return self.whole[self.rows[rows]]
