"""What each task's truth may be, as the columns of a table.

    0 to M - 1    the classes: the labels that are common enough for a place in the confusion matrices
    M             a rare label that nobody gave to this task
    M + 1 on      the rare labels that were given to it

Usually every label is a class, and there are only the first M columns. With open answers M is 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Tables
from mr_tbp.core.probabilities import soft_labels, worth_listing
from mr_tbp.core.summary import MAX_LABELS, ClaimSummary
from mr_tbp.models.parts.candidates import Candidates, best

_FEW_CLASSES, _MOST_CLASSES = 16, 128  # Between these, a matrix needs about a claim per cell.
_CELLS = 2**21, 2**23  # The range of the limit on the cells of all matrices together.
_CLASS_CLAIMS = 30  # Where not every label can be a class, one needs this many claims, and twice the mean.
_MOST_RARE = 32  # Of a task's rare labels, only so many with the most votes can win.


def room(workers: int, claims: float) -> int:
    """The most classes that matrices may have."""
    cells = np.clip(4 * claims, *_CELLS)
    return int(min(np.clip(np.sqrt(claims / workers), _FEW_CLASSES, _MOST_CLASSES), np.sqrt(cells / workers)))


def choose_classes(summary: ClaimSummary) -> tuple[np.ndarray, int]:
    """The classes' positions among the labels, and how many labels are rare."""
    if summary.open_answers:
        return np.empty(0, np.int64), MAX_LABELS
    count, most = (
        len(summary.labels),
        room(max(len(summary.workers), summary.all_workers), summary.counts.claims),
    )
    if count <= most:
        return np.arange(count), 0
    claims = summary.label_claims.round(6)  # Runners add them in different orders.
    common = np.argsort(-claims, kind="stable")[:most]
    classes = np.sort(common[claims[common] >= max(_CLASS_CLAIMS, 2 * claims.mean())])
    return classes, count - len(classes)


@dataclass(frozen=True)
class Options:
    block: Block
    classes: np.ndarray  # Positions among the fit's labels.
    class_of: np.ndarray  # Per label of the block: its class, or M if it is rare.
    task: np.ndarray  # Per candidate.
    column: np.ndarray  # Per candidate, or -1 if it cannot win.
    widths: np.ndarray  # Per task, the columns in use.
    rare: float  # The number of rare labels in the fit.

    @classmethod
    def of(cls, block: Block, shared: Tables) -> "Options":
        classes, candidates = shared["classes"], Candidates.of(block)
        count = len(classes)
        by_row = np.full(len(block.known_labels) + 1, count)  # The last is for a label that the fit lacks.
        by_row[classes] = np.arange(count)
        class_of = by_row[block.label_rows]
        task, column = candidates.from_tasks(np.arange(len(block))), class_of.take(candidates.value)
        widths, rare = np.full(len(block), count), np.flatnonzero(column == count)
        if shared["rare"] or len(rare):
            column[rare] = -1
            if (given := np.bincount(task[rare], minlength=len(block))).max() > _MOST_RARE:
                votes = candidates.sum_claims(block.weight).round(6)
                ranked = rare[np.lexsort((-votes[rare], task[rare]))]
                rare, given = np.sort(ranked[_ranks(given) < _MOST_RARE]), given.clip(max=_MOST_RARE)
            column[rare] = count + 1 + _ranks(given)
            widths += 1 + given
        return cls(block, classes, class_of, task, column, widths, float(shared["rare"]))

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.widths), int(self.widths.max())

    @property
    def kinds(self) -> np.ndarray:
        """Per column, its class, or M for all rare labels."""
        return np.minimum(np.arange(self.shape[1]), len(self.classes))

    def log_part(self) -> np.ndarray:
        """By task and column: its log share of its kind's probability. Rare labels split theirs evenly."""
        count, part = len(self.classes), np.zeros(self.shape)
        if self.shape[1] > count:
            labels, used = max(self.rare, 1.0), np.arange(count, self.shape[1]) < self.widths[:, None]
            part[:, count:] = np.where(used, -np.log(labels), -np.inf)
            with np.errstate(divide="ignore"):
                part[:, count] = np.log(np.maximum(self.rare - (self.widths - count - 1), 0) / labels)
        return part

    def votes(self, weight: np.ndarray) -> np.ndarray:
        """Sums a number per claim, by task and column."""
        return self.table(Candidates.of(self.block).sum_claims(weight))

    def table(self, per_candidate: np.ndarray) -> np.ndarray:
        tasks, width = self.shape
        columns = np.zeros((width + 1) * tasks, per_candidate.dtype)  # The spare last one takes column -1.
        columns[self.column * tasks + self.task] = per_candidate
        return columns.reshape(-1, tasks)[:width].T

    def find(self, task: np.ndarray, label: np.ndarray) -> np.ndarray:
        """The columns of these labels of the block, on these tasks."""
        size, column = len(self.block.labels), self.class_of[label]
        given, wanted = self.task * size + Candidates.of(self.block).value, task * size + label
        place = np.searchsorted(given, wanted).clip(max=len(given) - 1)
        return np.where((given[place] == wanted) & (self.column[place] >= 0), self.column[place], column)

    def labels(self, task: np.ndarray, column: np.ndarray) -> pl.Series:
        """The reverse of `find`, as text. Column M has none."""
        block, count = self.block, len(self.classes)
        names = block.known_labels.names.gather(self.classes)
        if self.shape[1] == count:
            return names.gather(column)
        given = count + self.table(Candidates.of(block).value)[task, column]
        return pl.concat([names, block.labels.names]).gather(np.where(column < count, column, given))

    def likeliest(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per task, the column of the best label, and whether it is tied."""
        (tasks, width), named = self.shape, probabilities.copy()
        named[:, len(self.classes) : len(self.classes) + 1] = -1
        winner, tied = best(named.ravel(), np.arange(tasks + 1) * width)
        return winner % width, tied

    def soft_labels(self, probabilities: np.ndarray) -> pl.Series:
        """They add up to less than 1 where the truth may be a rare label that nobody gave."""
        count = len(self.classes)
        kept = worth_listing(probabilities, count)
        kept[:, count : count + 1] = False
        kept[:, count + 1 :] = np.arange(count + 1, self.shape[1]) < self.widths[:, None]
        starts = np.concatenate([[0], np.count_nonzero(kept, axis=1).cumsum()])
        return soft_labels(starts, self.labels(*np.nonzero(kept)), probabilities[kept])


def _ranks(sizes: np.ndarray) -> np.ndarray:
    """Each item's position in its run, for consecutive runs of these sizes."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
