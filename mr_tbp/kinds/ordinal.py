"""Claims that are ratings: grades of an ordered scale."""

from typing import ClassVar

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns
from mr_tbp.errors import InputError
from mr_tbp.kinds import agreement, details
from mr_tbp.kinds.grades import Grades, sort_key
from mr_tbp.kinds.kind import KNOWN, Kind, ParsedLabels, Scores
from mr_tbp.kinds.numbers import error_measures
from mr_tbp.kinds.units import Units
from mr_tbp.kinds.values import Spelling, classes, readable, uniques


class Ordinal(Kind):
    """The model gives `scale`, the grades as `--order` lists them, by which the claims are counted."""

    name, dtype, plain_model, baselines, streams = "ordinal", pl.String, None, ("median", "mean"), False
    columns: ClassVar = {"truth": pl.String} | dict.fromkeys(
        ["mean", "sd", "low", "high", "confidence"], pl.Float64
    )
    kept = "scale", "counts", "held_out_grade"
    checks_spelling, implied_by_model = False, True

    def parse(self, frame: pl.DataFrame, spelling: Spelling, units: Units) -> ParsedLabels:
        labels = classes(frame["label"], spelling).replace("-0", "0")  # Rounding gives both.
        if "worker" not in frame.columns:  # Known truths, which are checked once the scale is known.
            return labels, None
        if spelling.order is None:
            unordered = [label for label in uniques(labels) if sort_key(label) is None]
            grades = labels.set(labels.is_in(unordered).fill_null(False), None) if unordered else labels
            problem = "is neither a number nor a range; list the grades, as in --order 'low,mid,high'"
        else:
            # A grade may be spelled like a missing value.
            grades = Grades.given(spelling.order).spelled(classes(frame["label"], Spelling(missing=())))
            grades = grades.fill_null(Grades.given(spelling.order).spelled(labels))
            problem = f"is not on the scale {readable(spelling.order)}; fit with every grade in --order"
        bad = grades.is_null() & labels.is_not_null()
        return grades, pl.select(pl.when(bad).then(pl.lit(problem))).to_series() if bad.any() else None

    def classes(self, labels: pl.Series) -> pl.Series:
        """The labels include gold that lies between the grades."""
        return labels.clear()

    def of_gold(self, gold: pl.Expr) -> dict[str, pl.Expr]:
        """The model fills in the rest, as only it knows the scale."""
        return {"truth": pl.coalesce("truth", gold), "sd": pl.lit(0.0), "confidence": pl.lit(1.0)}

    def shown(self, columns: Columns, block: Block) -> Columns:
        grades = Grades.given(columns["scale"])
        cells = block.task.astype(np.int64) * len(grades)
        cells += np.nan_to_num(grades.places(block.labels.names)).astype(np.int64)[block.value]
        counts = np.bincount(cells, block.weight, len(block) * len(grades)).reshape(len(block), -1)
        return columns | {"scale": pl.repeat(grades.line, len(block), eager=True), "counts": counts}

    def details(self, block: Block, owner: np.ndarray | None) -> pl.DataFrame:
        return details.of_labels(block).select("lead", tied=False)

    def agreement(self, tasks: pl.LazyFrame) -> agreement.Agreement | None:
        return agreement.ordinal(tasks)

    def score(self, tasks: pl.LazyFrame, known: pl.DataFrame, model: str) -> Scores:
        return self._scored(tasks.join(known.lazy(), on="task").collect(), model, "mean", "truth")

    def score_on_gold(self, tasks: pl.DataFrame, model: str) -> Scores:
        known = tasks.drop("low", "high", "confidence").with_columns(known="gold")
        return self._scored(known, model, "held_out", "held_out_grade")

    def measures(self, answer: pl.Expr, present: list[str]) -> dict[str, pl.Expr]:
        """`answer` is a mean and a grade. The RMSE judges the first, and the absolute error the second."""
        error, miss = (answer.struct[field] - KNOWN for field in ("mean", "grade"))
        return error_measures(error, miss, present)

    def _scored(self, tasks: pl.DataFrame, model: str, mean: str, grade: str) -> Scores:
        grades, plain = scale_of(tasks), as_numbers(tasks)
        answers = {name: (plain[name], plain[name]) for name in self.baselines}
        answers["truth"] = tasks[mean].to_numpy(), grades.value_at(grades.places(tasks[grade]))
        scored = tasks.with_columns(
            *(pl.DataFrame({"mean": x, "grade": y}).to_struct(name) for name, (x, y) in answers.items()),
            known=plain["known"],
        )
        return self._scores(scored.lazy(), model, "truth")


ORDINAL = Ordinal()


def scale_of(tasks: pl.DataFrame) -> Grades:
    return Grades.given(tasks["scale"][0])


def as_numbers(tasks: pl.DataFrame) -> dict[str, np.ndarray]:
    """The `known` truths of these rows of details, and the plain mean and median of their claims."""
    grades, counts = scale_of(tasks), tasks["counts"].to_numpy()
    shares = counts / counts.sum(axis=1, keepdims=True)
    middle = np.array([(shares.cumsum(axis=1) < 0.5 + side).sum(axis=1) for side in (-1e-9, 1e-9)])
    return {
        "known": grades.value_at(places_of_truths(grades, tasks["task"], tasks["known"])),
        "mean": shares @ grades.values,
        "median": grades.values[middle].mean(axis=0),
    }


def places_of_truths(grades: Grades, tasks: pl.Series, truths: pl.Series) -> np.ndarray:
    """NaN where the truth is null."""
    places = grades.places(truths)
    for row in np.flatnonzero(np.isnan(places) & truths.is_not_null().to_numpy()).tolist():
        raise InputError(
            f"the truth of {readable(tasks[row])!r} is {readable(truths[row])!r}, which is not on the scale "
            f"{readable(grades.line)}; fit with every grade in --order"
        )
    return places
