"""What the first cells of a wide table say about its columns."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import polars as pl

from mr_tbp.io.read.layouts.layout import Grid
from mr_tbp.io.read.layouts.nested import OPENINGS, parsed
from mr_tbp.kinds.values import Spelling, decimal_mark, numbers


@dataclass
class Columns:
    """The first rows' cells that are not blank, by column."""

    cells: Grid
    numbers: dict[str, float]  # The value of each cell that is a number.
    spelling: Spelling

    @classmethod
    def of(cls, first: list[str], body: Grid, spelling: Spelling) -> "Columns":
        blanks = set(spelling.blanks(numeric=True))
        grid = zip(*([*row, *[""] * (len(first) - len(row))] for row in body), strict=True)
        cells = [[cell for cell in column if cell not in blanks] for column in grid]
        distinct = pl.Series(list({*first}.union(*cells) - blanks), dtype=pl.String)
        spelling = replace(spelling, decimal=spelling.decimal or decimal_mark(distinct))
        values = numbers(distinct, replace(spelling, doubtful=""))[0]
        return cls(
            cells,
            {cell: value for cell, value in zip(distinct, values, strict=True) if value is not None},
            spelling,
        )

    def of_labels(self, places: list[int]) -> tuple[list[int], list[int]]:
        """The columns of labels, and those among them whose words no other column has."""
        cells, numeric = self.cells, self.numbers.keys()
        wordy = [place for place in places if cells[place] and numeric.isdisjoint(cells[place])]
        if 2 * len(wordy) <= sum(bool(cells[place]) for place in places):
            return [place for place in places if place not in wordy], []
        words = {
            place: {word for cell in set(cells[place]) for word in self._words(cell)} for place in places
        }
        holders = Counter(word for some in words.values() for word in some)
        alone = [place for place in places if all(holders[word] == 1 for word in words[place])]
        return places, [place for place in alone if len(cells[place]) > 1]

    def _words(self, cell: str) -> list[str]:
        if isinstance(value := parsed(cell), list):
            return list(map(str, value))
        return [word.strip() for word in cell.split(self.spelling.split)] if self.spelling.split else [cell]

    def apart(self, places: list[int]) -> bool:
        """Whether most columns hold numbers far from all the others', as workers of one task never do."""
        values = (
            [self.numbers[cell] for cell in self.cells[place] if cell in self.numbers] for place in places
        )
        ranges = sorted((min(some), max(some)) for some in values if len(some) > 2)
        # Among a few rows, a steady bias could keep two workers apart, but hardly by a factor of two.
        many = len(self.cells[places[0]]) >= 10
        gaps = [
            low - high > max(high - least, most - low) and (many or low > 2 * abs(high))
            for (least, high), (low, most) in pairwise(ranges)
        ]
        return 2 * sum(gaps) > len(gaps) and len(set(self.numbers.values())) > 5

    def ticked_boxes(self, places: list[int]) -> str | None:
        """A cell such as 1,3 whose parts are also other cells of its column."""
        for cells in (set(self.cells[place]) for place in places):
            for cell in sorted(cell for cell in cells if re.fullmatch(r"[0-9]{1,2}(,[0-9]{1,2})+", cell)):
                if not cells.isdisjoint(cell.split(",")[1:]):
                    return cell
        return None

    def hold_objects(self, places: list[int]) -> bool:
        firsts = (cell for place in places for cell in self.cells[place][:2] if cell.startswith(OPENINGS))
        return any(
            isinstance(value, dict) or (isinstance(value, list) and dict in map(type, value))
            for value in map(parsed, firsts)
        )

    def are_labels(self, first: list[str]) -> bool:
        """Whether the first row is already claims. An empty corner and different numbers are a header."""
        if len(first) > 5 and _counts(first):
            return False
        filled = [cell for cell in first[1:] if cell]
        labels = {*self.labels, *self.numbers, *self.spelling.blanks(numeric=True)}
        return labels.issuperset(filled or first) and bool(first[0] or len(set(filled)) < max(2, len(filled)))

    def are_ids(self, column: list[str], rows: int) -> bool:
        """Whether the cells all differ, and are either words that are no labels or a count of the rows."""
        words = self.numbers.keys().isdisjoint(column) and self.labels.isdisjoint(column)
        return len(set(column)) == rows and (words or _counts(column))

    @property
    def labels(self) -> set[str]:
        return set().union(*self.cells[1:] or self.cells)


def _counts(cells: list[str]) -> bool:
    return any(cells == [str(number) for number in range(start, start + len(cells))] for start in (0, 1))
