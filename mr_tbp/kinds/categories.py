"""Claims that are classes, and the two variants that travel as text in the same way."""

from typing import ClassVar

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns
from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.core.probabilities import PROBABILITIES, certain
from mr_tbp.kinds import agreement, details
from mr_tbp.kinds.kind import KNOWN, Kind, Learned, ParsedLabels, Scores
from mr_tbp.kinds.numbers import NUMBERS
from mr_tbp.kinds.units import Units
from mr_tbp.kinds.values import Spelling, classes, is_whole, numbers_or_classes

NO_TAG = "(none)"  # The label of the answer "none of these", among sets of tags.


class Categories(Kind):
    name, dtype, baselines, several_known = "categorical", pl.String, ("vote",), True
    plain_model: ClassVar[str | None] = "majority"
    columns: ClassVar = {"truth": pl.String, "confidence": pl.Float64, "tied": pl.Boolean}

    def parse(self, frame: pl.DataFrame, spelling: Spelling, units: Units) -> ParsedLabels:
        labels = frame["label"]
        return labels if is_whole(labels) and spelling.missing is None else classes(labels, spelling), None

    def shown(self, columns: Columns, block: Block) -> Columns:
        if isinstance(columns.get("truth"), np.ndarray):
            return columns | {"truth": block.labels.names.gather(columns["truth"])}
        return columns

    def of_gold(self, gold: pl.Expr) -> dict[str, pl.Expr]:
        return {"truth": gold, "confidence": pl.lit(1.0), "tied": pl.lit(False), PROBABILITIES: certain(gold)}

    def details(self, block: Block, owner: np.ndarray | None) -> pl.DataFrame:
        return details.of_labels(block) if owner is None else details.of_several(block)[owner]

    def as_reported(
        self, tasks: pl.LazyFrame, name: str | None, learned: Learned
    ) -> tuple[Kind, pl.LazyFrame]:
        return SEVERAL_TRUTHS if "votes" in tasks.collect_schema() else CATEGORIES, tasks

    def agreement(self, tasks: pl.LazyFrame) -> agreement.Agreement | None:
        return agreement.nominal(tasks)

    def score(self, tasks: pl.LazyFrame, known: pl.DataFrame, model: str) -> Scores:
        if known["task"].is_duplicated().any():
            return _set_scores(tasks, known, model, pl.concat_list("vote"))
        return super().score(tasks, known, model)

    def measures(self, answer: pl.Expr, present: list[str]) -> dict[str, pl.Expr]:
        sure = {"confidence": pl.col("confidence").mean()} if "confidence" in present else {}
        return {"accuracy": answer.eq_missing(KNOWN).mean(), **sure}


class Mixed(Categories):
    """Some properties hold numbers, and others classes."""

    name, plain_model, several_known, streams = "mixed", None, False, False

    def parse(self, frame: pl.DataFrame, spelling: Spelling, units: Units) -> ParsedLabels:
        return numbers_or_classes(frame["label"], spelling)

    def as_reported(
        self, tasks: pl.LazyFrame, name: str | None, learned: Learned
    ) -> tuple[Kind, pl.LazyFrame]:
        """Each property is judged as numbers or as classes."""
        if chosen := learned.get("properties", {}).get(name):
            numeric = chosen == NUMBERS.name
        else:  # The fit's sample did not have the property. Numbers get no confidence.
            judged = tasks.filter(pl.col("claims") > 0, pl.col("gold").is_null())
            numeric = (
                name is not None
                and judged.select(2 * pl.col("confidence").null_count() > pl.len()).collect().item()
            )
        if not numeric:
            return CATEGORIES, tasks
        numbers = pl.col("^(truth|gold|held_out)$").cast(pl.Float64, strict=False)
        empty = dict.fromkeys(("sd", "low", "high", "difficulty"), pl.lit(None, pl.Float64))
        return NUMBERS, tasks.with_columns(numbers, **empty)


class SeveralTruths(Categories):
    """The results of a model that may accept several classes for a task, with a row for each."""

    name = "several"

    def agreement(self, tasks: pl.LazyFrame) -> None:
        return None

    def score(self, tasks: pl.LazyFrame, known: pl.DataFrame, model: str) -> Scores:
        return _set_scores(tasks, known, model, pl.col("votes"))

    def score_on_gold(self, tasks: pl.DataFrame, model: str) -> Scores:
        lists = tasks.select("task", known=pl.col("gold").str.split(PROPERTY_SEPARATOR)).unique("task")
        if "held_out" not in tasks.columns:
            return {"vote": self.score(tasks.lazy(), lists.explode("known"), model)["vote"]}
        held_out = tasks.with_columns(truth=pl.col("held_out").str.split(PROPERTY_SEPARATOR)).explode("truth")
        return self.score(held_out.lazy(), lists.explode("known"), model)


CATEGORIES, MIXED, SEVERAL_TRUTHS = Categories(), Mixed(), SeveralTruths()


def _set_scores(tasks: pl.LazyFrame, known: pl.DataFrame, model: str, votes: pl.Expr) -> Scores:
    """Precision and recall over all pairs of task and label. `votes` is the baseline's list for each task."""
    scored = tasks.join(known.lazy(), on="task", how="semi").collect()
    known = known.filter(KNOWN != NO_TAG)
    scores: Scores = {}
    for method, given in (
        (model, scored["task", "truth"]),
        ("vote", scored.select("task", x=votes).explode("x")),
    ):
        pairs = given.select("task", known=pl.nth(1)).filter(KNOWN != NO_TAG).unique()
        right = len(pairs.join(known, on=["task", "known"]))
        scores[method] = {
            "precision": right / len(pairs) if len(pairs) else None,
            "recall": right / len(known) if len(known) else None,
            "f1": 2 * right / both if (both := len(pairs) + len(known)) else 1.0,
        }
    return scores
