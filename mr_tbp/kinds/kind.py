"""What a kind of claim is: how it is read, merged, written out and scored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns
from mr_tbp.kinds.agreement import Agreement
from mr_tbp.kinds.units import Units
from mr_tbp.kinds.values import Spelling

Scores = dict[str, dict[str, float | None]]  # By method, then by measure.
ParsedLabels = tuple[pl.Series, pl.Series | None]  # The values, and each one's problem if any has one.
Learned = dict[str, Any]  # What `Model.describe` gave.
KNOWN = pl.col("known")


class Kind(ABC):
    name: ClassVar[str]
    # How a claim travels from the reader into a block, which also settles how a worker's repeats merge:
    # numbers by their median, and text by sharing the worker's weight. A claim of several values,
    # such as a box, would be an array here.
    dtype: ClassVar[type[pl.DataType]]
    plain_model: ClassVar[str | None]  # The one that treats all workers alike.
    baselines: ClassVar[tuple[str, ...]]  # Columns of the `details` that a model is scored beside.
    columns: ClassVar[Mapping[str, Any]]  # Of `truths.csv`, between the task and its count of claims.
    subject: ClassVar[str] = "task"  # What a row of `truths.csv` is about: a task, or an item.
    several_known: ClassVar[bool] = False  # Whether a file of truths may list several for a task.
    streams: ClassVar[bool] = True  # Whether `mr-tbp stream` takes it.
    compares: ClassVar[bool] = True  # Whether `mr-tbp compare` takes it.
    implied_by_model: ClassVar[bool] = (
        False  # Whether its model settles the kind, whatever the labels look like.
    )
    column_per_label: ClassVar[bool] = False  # Whether a table may have a column of ticks for each label.
    kept: ClassVar[tuple[str, ...]] = ()  # Further columns of `shown`, for the details.
    whole_cells: ClassVar[bool] = False  # Whether a cell that looks like a list is still one claim.
    checks_spelling: ClassVar[bool] = True  # Whether labels that differ only in case are questioned.
    unanswered: ClassVar[str | None] = None  # The truth in a sheet of gold that is still to be filled in.

    @property
    def stored_as_numbers(self) -> bool:
        return self.dtype == pl.Float64

    @property
    def truth_columns(self) -> list[str]:
        return [self.subject, *self.columns, "claims"]

    @property
    def gold_kind(self) -> "Kind":
        """The kind as which gold and known truths are read."""
        return self

    def shaped(self, frame: pl.DataFrame, spelling: Spelling) -> pl.DataFrame:
        """The reader's rows, as `parse` takes them."""
        return frame

    @abstractmethod
    def parse(self, frame: pl.DataFrame, spelling: Spelling, units: Units) -> ParsedLabels:
        """Read the frame's `label` column. Blanks become null.

        Whole numbers may stand for their text. `units` are those of the earlier rows.
        """

    def shown(self, columns: Columns, block: Block) -> Columns:
        """A model's columns, as users see them."""
        return columns

    def classes(self, labels: pl.Series) -> pl.Series:
        """The fit's labels that have a column in a table of probabilities, even if it is all 0."""
        return labels

    def rounded(self, truths: pl.DataFrame) -> pl.DataFrame:
        """The truths as `--round` gives them."""
        return truths

    def of_gold(self, gold: pl.Expr) -> dict[str, pl.Expr]:
        """The columns of a task whose truth was given."""
        return {}

    def details(self, block: Block, owner: np.ndarray | None) -> pl.DataFrame:
        """What is kept of the claims, by row of truths. `owner` is each row's task, if not its own."""
        return pl.DataFrame()

    def as_reported(
        self, tasks: pl.LazyFrame, name: str | None, learned: Learned
    ) -> tuple["Kind", pl.LazyFrame]:
        """The kind as which the stored results of the property `name` are judged, and those results."""
        return self, tasks

    def agreement(self, tasks: pl.LazyFrame) -> Agreement | None:
        """How well the workers agree, from the details. None where no two claims can be compared."""
        return None

    def score(self, tasks: pl.LazyFrame, known: pl.DataFrame, model: str) -> Scores:
        """Score the truths and the baselines. `known` has the columns task and known."""
        return self._scores(tasks.join(known.lazy(), on="task"), model, "truth")

    @abstractmethod
    def measures(self, answer: pl.Expr, present: list[str]) -> dict[str, pl.Expr]:
        """The scores of one method's answers against `KNOWN`. `present` names the columns that it has."""

    def score_on_gold(self, tasks: pl.DataFrame, model: str) -> Scores:
        """As `score`, for the fit's own gold tasks. A model is scored only if it gave `held_out`."""
        known = tasks.drop("low", "high", "confidence", strict=False).with_columns(known="gold")
        return self._scores(known.lazy(), model, "held_out")

    def _scores(self, tasks: pl.LazyFrame, model: str, column: str) -> Scores:
        present = tasks.collect_schema().names()
        methods = {model: self.measures(pl.col(column), present)} if column in present else {}
        for baseline in self.baselines:
            methods.setdefault(baseline, self.measures(pl.col(baseline), []))
        rows = {
            method: pl.struct(value.alias(name) for name, value in measures.items())
            for method, measures in methods.items()
        }
        return tasks.select(**rows).collect().row(0, named=True)
