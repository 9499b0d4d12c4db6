"""A table's first rows, by column and by each dotted path into their lists and objects."""

import re
from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import Any

import polars as pl

from mr_tbp.io.read.layouts.columns import named
from mr_tbp.io.read.layouts.layout import Grid
from mr_tbp.io.read.layouts.nested import OPENINGS, parsed, paths_in, under
from mr_tbp.kinds.values import decimal_mark

_NESTED_ROWS = 100
_MOST_PATHS = 2000
_DECIMAL = re.compile(r"-?[0-9]+([.,])[0-9]+")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")


class Sample:
    def __init__(self, names: Sequence[str], body: Grid) -> None:
        self.names, self._rows = list(names), len(body)
        # Rows may be shorter or longer than the header.
        self._columns = list(islice(zip_longest(*body, fillvalue=""), len(names)))
        opened = [place for place, cells in enumerate(self._columns) if _has_opening(cells)]
        self._values = {
            names[place]: list(map(parsed, islice(filter(None, self.cells(names[place])), _NESTED_ROWS)))
            for place in opened
            if names[place]
        }
        self.paths: dict[str, list[str]] = {}
        for name, values in self._values.items():
            found = dict.fromkeys(path for value in values for path in paths_in(value, (name,)))
            self.paths |= {".".join(path): list(path) for path in islice(found, _MOST_PATHS)}
        self.paths = {name: path for name, path in self.paths.items() if name not in names}

    def cells(self, name: str) -> Sequence[str]:
        """A column's cells, which are all blank for a dotted path or a partition column."""
        own = name in self.names and (place := self.names.index(name)) < len(self._columns)
        return self._columns[place] if own else [""] * self._rows

    def values(self, name: str, split: str | None = None) -> list[Any]:
        """A column's lists and objects, or the lists that `split` makes. Empty if it has none."""
        top, *keys = self.paths.get(name, [name])
        if split and top not in self._values:
            return [cell.split(split) for cell in self.cells(name) if cell]
        return [under(value, keys) for value in self._values.get(top, ())]

    def holds_lists(self, name: str) -> bool:
        return any(isinstance(value, list) for value in self.values(name))

    def holds_objects(self, name: str) -> bool:
        return any(isinstance(item, dict) for item in items(self.values(name)))

    def repeats(self, names: Sequence[str]) -> int:
        """How many rows have the same cells here as an earlier one."""
        return self._rows - len(set(zip(*map(self.cells, names), strict=True)))

    def decimal_mark(self, names: Sequence[str]) -> str | None:
        """These columns' decimal mark. Plain numbers are judged here, which saves milliseconds a file."""
        marked = [cell for name in names for cell in self.cells(name) if "." in cell or "," in cell]
        if not marked:
            return None
        if {plain and plain[1] for plain in map(_DECIMAL.fullmatch, marked)} in ({"."}, {","}):
            return None if all(map(_THOUSANDS.fullmatch, marked)) else "." if "." in marked[0] else ","
        return decimal_mark(pl.Series(marked))

    def starred(self, wanted: str) -> list[str]:
        """Adds a path such as `votes.*.label`, the label under each key of `votes`, if there is one."""
        above, star, below = wanted.partition(".*")
        found = named(above, [*self.names, *self.paths]) if star and below[:1] in ("", ".") else []
        if not found or not self.holds_objects(found[0]) or self.holds_lists(found[0]):
            return []
        self.paths[wanted] = [*self.paths.get(found[0], found[:1]), "*", *below.split(".")[1:]]
        return [wanted]


def _has_opening(cells: Sequence[str]) -> bool:
    return any(cell.startswith(OPENINGS) for cell in set(cells))


def items(values: list[Any]) -> list[Any]:
    """The values, with each list replaced by its items."""
    return [item for value in values for item in (value if isinstance(value, list) else [value])]
