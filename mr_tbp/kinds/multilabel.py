"""Claims that are sets of tags. Each tag travels as a claim, and so does the answer "none of these"."""

import polars as pl

from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.kinds.categories import NO_TAG, SeveralTruths
from mr_tbp.kinds.kind import ParsedLabels
from mr_tbp.kinds.units import Units
from mr_tbp.kinds.values import Spelling, as_text, classes, trimmed

_TICKED = ["1", "1.0", "true", "yes", "y", "x", "on", "checked", "✓", "✔"]
_UNTICKED = ["0", "0.0", "false", "no", "n", "off", "unchecked"]


class Multilabel(SeveralTruths):
    name, plain_model, streams = "multilabel", None, False
    columns = {"truth": pl.String, "confidence": pl.Float64}  # noqa: RUF012
    kept, implied_by_model, column_per_label = ("tied",), True, True
    unanswered = "NA"  # A blank would be the answer "none of these".

    def shaped(self, frame: pl.DataFrame, spelling: Spelling) -> pl.DataFrame:
        """Properties whose labels are all ticks or blanks, as from a column per tag, become the tags."""
        if "property" not in frame.columns:
            return frame
        cells = classes(frame["label"], spelling).str.to_lowercase()
        if not cells.is_in(_TICKED + _UNTICKED).all():
            return frame
        tag = pl.when(cells.is_in(_TICKED)).then("property")
        frame = frame.with_columns(label=tag).drop("property")
        answer = pl.struct(pl.exclude("label"))
        empty = pl.col("label").is_null().all().over(answer) & answer.is_first_distinct()
        return frame.filter(pl.col("label").is_not_null() | empty)

    def classes(self, labels: pl.Series) -> pl.Series:
        """Gold is among the labels as whole lists."""
        return labels.filter((labels != NO_TAG) & ~labels.str.contains(PROPERTY_SEPARATOR))

    def parse(self, frame: pl.DataFrame, spelling: Spelling, units: Units) -> ParsedLabels:
        empty = trimmed(as_text(frame["label"])).is_null()
        if "worker" in frame.columns:  # A task that nobody has answered has a blank worker too.
            empty &= as_text(frame["worker"]) != ""
        if "left_out" in frame.columns:
            empty &= ~frame["left_out"]
        return classes(frame["label"], spelling).set(empty, NO_TAG), None
