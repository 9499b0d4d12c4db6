"""Claims that compare two items. The results are by item, and `core/comparisons.py` says how they travel."""

import re

import polars as pl

from mr_tbp.core.comparisons import LOST, MARK, SWAPPED, TIED, WON
from mr_tbp.core.contract import Columns
from mr_tbp.kinds.kind import KNOWN, Kind, ParsedLabels, Scores
from mr_tbp.kinds.numbers import NUMBERS
from mr_tbp.kinds.units import Units
from mr_tbp.kinds.values import Spelling, as_text, trimmed

_TIE = r"tied?|draw|equal|same|neither|both|(tie)?bothbad|(tie)?bothgood"
_ENDINGS = {"left": "left|a|1|first", "right": "right|b|2|second"}
_STEMS = "model|item|system|player|response"
_WORDS = {
    TIED: re.compile(_TIE),
    WON: re.compile(rf"({_STEMS})?({_ENDINGS['left']})"),
    LOST: re.compile(rf"({_STEMS})?({_ENDINGS['right']})"),
}
_ID = r"^([+-]?[0-9]+)\.0+$"  # One blank makes pandas write the id 7 as 7.0.


def outcome_word(text: str) -> int | None:
    """How the left item fared, by a word such as `tie` or `model_b`."""
    bare = re.sub(r"[\s_.()\-]", "", text).casefold()
    return next((outcome for outcome, words in _WORDS.items() if words.fullmatch(bare)), None)


class Pairwise(Kind):
    name, dtype, plain_model, baselines = "pairwise", pl.Float64, "bradley-terry", ("win rate",)
    checks_spelling = False  # Its labels are items, which are ids.
    columns = dict.fromkeys(["truth", "sd", "low", "high"], pl.Float64) | {"rank": pl.Int64}
    subject, streams, compares = "item", False, False

    @property
    def truth_columns(self) -> list[str]:
        return [*super().truth_columns, "^group$"]

    @property
    def gold_kind(self) -> Kind:
        """Gold is a number per item. Only its order is used."""
        return NUMBERS

    def parse(self, frame: pl.DataFrame, spelling: Spelling, units: Units) -> ParsedLabels:
        """The frame has left and right too, and `by_side` if its labels name a side and not an item."""
        left, right, label = frame["left"], frame["right"], as_text(frame["label"])
        by_side, problems = "by_side" in frame.columns, None
        outcome = pl.repeat(None, len(frame), dtype=pl.Int8, eager=True) if by_side else _named(label, frame)
        if outcome.has_nulls():
            rows = outcome.is_null().arg_true()
            rest, text = frame[rows], trimmed(label.gather(rows))
            words = {word: outcome_word(word) for word in text.drop_nulls().unique()}
            found = text.replace_strict(words, default=None, return_dtype=pl.Int8)
            if not by_side:
                named = _named(text, rest).fill_null(_named(text.str.replace(_ID, "$1"), rest))
                found = named.fill_null(found.set(found.ne_missing(TIED), None))
            outcome = outcome.scatter(rows, found)
            wrong = found.is_null() & ~text.is_in(spelling.blanks(numeric=False)).fill_null(True)
            if wrong.any():
                sides = pl.lit("left, right") if by_side else pl.format("'{}', '{}'", "left", "right")
                reason = pl.format("is neither side: it should be {} or tie", sides)
                reasons = rest.select(pl.when(wrong).then(reason)).to_series()
                problems = pl.repeat(None, len(frame), dtype=pl.String, eager=True).scatter(rows, reasons)
        value = pl.when(left < right).then(outcome).when(left > right).then(SWAPPED + WON - outcome)
        return pl.select(value.cast(pl.Float64)).to_series(), problems

    def tasks(self, frame: pl.DataFrame) -> pl.Series:
        left, right = frame["left"], frame["right"]
        in_order = left < right
        parts = [left.zip_with(in_order, right), right.zip_with(in_order, left)]
        parts += [as_text(frame["question"])] if "question" in frame.columns else []
        return pl.select(task=pl.concat_str(pl.lit(""), *parts, separator=MARK)).to_series()

    def ranked(self, names: pl.Series, columns: Columns) -> pl.DataFrame:
        """A model's items, best first within each group. `group` is there only if there are several."""
        items = pl.DataFrame({"item": names, **columns}, nan_to_null=True)
        group, truth = pl.when(pl.col("claims") > 0).then("group"), pl.col("truth").round(9) + 0.0
        items = items.with_columns(pl.col("claims").cast(pl.Int64), group=group, truth=truth)
        rank = pl.col("truth").round(6).rank("min", descending=True).over("group").cast(pl.Int64)
        largest_first = -pl.col("truth").count().over("group").cast(pl.Int64), pl.min("item").over("group")
        items = items.with_columns(rank=rank).sort(*largest_first, "rank", "item")
        number = pl.when(pl.col("group").is_not_null()).then(pl.col("group").rle_id().cast(pl.Int64) + 1)
        items = items.with_columns(group=number, row=pl.int_range(pl.len()))
        return items if items["group"].drop_nulls().n_unique() > 1 else items.drop("group")

    def score(self, tasks: pl.LazyFrame, known: pl.DataFrame, model: str) -> Scores:
        items = tasks.join(known.lazy(), on="item").with_columns(
            (pl.col("wins") / pl.col("claims")).alias("win rate")
        )
        return self._scores(items, model, "truth")

    def measures(self, answer: pl.Expr, present: list[str]) -> dict[str, pl.Expr]:
        """Ranks are taken within groups, and about each group's middle."""
        own, known = ((value.rank() - (pl.len() + 1) / 2).over("group") for value in (answer, KNOWN))
        spearman = (own * known).sum() / (own.pow(2).sum() * known.pow(2).sum()).sqrt()
        return {"spearman": spearman.fill_nan(None)}


def _named(label: pl.Series, frame: pl.DataFrame) -> pl.Series:
    """How the left item fared, where the label is one of the two items."""
    outcome = pl.when(label == frame["left"]).then(WON).when(label == frame["right"]).then(LOST)
    return pl.select(outcome.cast(pl.Int8)).to_series()


PAIRWISE = Pairwise()
