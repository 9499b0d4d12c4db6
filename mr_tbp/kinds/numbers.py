"""Claims that are numbers: counts, measurements and estimates."""

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.errors import InputError
from mr_tbp.kinds import agreement, details
from mr_tbp.kinds.kind import KNOWN, Kind, ParsedLabels, Scores
from mr_tbp.kinds.units import Units
from mr_tbp.kinds.values import Spelling, readable


class Numbers(Kind):
    name, dtype, plain_model, baselines = "numeric", pl.Float64, "median", ("mean", "median")
    columns = dict.fromkeys(["truth", "sd", "low", "high", "difficulty"], pl.Float64)

    def parse(self, frame: pl.DataFrame, spelling: Spelling, units: Units) -> ParsedLabels:
        return units.numbers(frame, spelling)

    def rounded(self, truths: pl.DataFrame) -> pl.DataFrame:
        return truths.with_columns(pl.col("truth").round(mode="half_away_from_zero") + 0.0)

    def of_gold(self, gold: pl.Expr) -> dict[str, pl.Expr]:
        return {"truth": gold, "low": gold, "high": gold, "sd": pl.lit(0.0)}

    def details(self, block: Block, owner: np.ndarray | None) -> pl.DataFrame:
        return details.of_numbers(block.starts, block.value)

    def agreement(self, tasks: pl.LazyFrame) -> agreement.Agreement | None:
        return agreement.interval(tasks)

    def score(self, tasks: pl.LazyFrame, known: pl.DataFrame, model: str) -> Scores:
        is_number = KNOWN.cast(pl.Float64, strict=False).is_finite().fill_null(False)
        for task, text in known.filter(~is_number).rows():
            raise InputError(f"the truth of {readable(task)!r} is {text!r}, but its claims are numbers")
        return super().score(tasks, known.cast({"known": pl.Float64}), model)

    def measures(self, answer: pl.Expr, present: list[str]) -> dict[str, pl.Expr]:
        return error_measures(answer - KNOWN, answer - KNOWN, present)

    def _scores(self, tasks: pl.LazyFrame, model: str, column: str) -> Scores:
        scores = super()._scores(tasks, model, column)
        if not (unit := scores["median"]["rmse"]):
            return scores
        return {method: {"ratio": row["rmse"] and row["rmse"] / unit} | row for method, row in scores.items()}


NUMBERS = Numbers()


def error_measures(error: pl.Expr, miss: pl.Expr, present: list[str]) -> dict[str, pl.Expr]:
    """The RMSE and bias of `error`, the mean absolute `miss`, and the coverage of any intervals."""
    measures = {"rmse": error.pow(2).mean().sqrt(), "mae": miss.abs().mean(), "bias": error.mean()}
    if "low" in present:
        measures["coverage"] = KNOWN.is_between(pl.col("low"), pl.col("high")).mean()
    return measures
