"""A table's first rows, by column and by each dotted path into their lists and objects."""

import re
from collections.abc import Sequence
from itertools import islice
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
        self.names, self._body = list(names), body
        opened = {
            place for row in body for place, cell in enumerate(row[: len(names)]) if cell.startswith(OPENINGS)
        }
        self._values = {
            names[place]: list(map(parsed, islice(filter(None, self.cells(names[place])), _NESTED_ROWS)))
            for place in sorted(opened)
            if names[place]
        }
        self.paths: dict[str, list[str]] = {}
        for name, values in self._values.items():
            found = dict.fromkeys(path for value in values for path in paths_in(value, (name,)))
            self.paths |= {".".join(path): list(path) for path in islice(found, _MOST_PATHS)}
        self.paths = {name: path for name, path in self.paths.items() if name not in names}

    def cells(self, name: str) -> list[str]:
        """Blank unless it is a column of the table's own."""
        place = self.names.index(name) if name in self.names else None
        return [row[place] if place is not None and place < len(row) else "" for row in self._body]

    def values(self, name: str, split: str | None = None) -> list[Any]:
        """Empty unless the column holds lists or objects, or `split` makes lists of its cells."""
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
        return len(self._body) - len(set(zip(*map(self.cells, names), strict=True)))

    def decimal_mark(self, names: Sequence[str]) -> str | None:
        """That of these columns. Plain numbers are judged here, which saves milliseconds a file."""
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


def items(values: list[Any]) -> list[Any]:
    """With each list's items in its place."""
    return [item for value in values for item in (value if isinstance(value, list) else [value])]
