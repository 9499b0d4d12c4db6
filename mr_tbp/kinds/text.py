"""Claims that are transcripts, translations and other free text."""

from typing import ClassVar

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.kinds import details
from mr_tbp.kinds.kind import KNOWN, Kind, ParsedLabels
from mr_tbp.kinds.units import Units
from mr_tbp.kinds.values import Spelling, as_text, trimmed
from mr_tbp.kinds.words import word_errors

MAX_CHARACTERS = 20_000  # Aligning two texts costs the product of their lengths.


class Text(Kind):
    name, dtype, plain_model, baselines, streams = "text", pl.String, None, ("vote",), False
    columns: ClassVar = {"truth": pl.String, "confidence": pl.Float64}
    whole_cells, checks_spelling, implied_by_model = True, False, True

    def parse(self, frame: pl.DataFrame, spelling: Spelling, units: Units) -> ParsedLabels:
        text = trimmed(as_text(frame["label"]))
        long = (text.str.len_chars() > MAX_CHARACTERS).fill_null(False)
        problem = pl.lit(f"is longer than {MAX_CHARACTERS:,} characters, which is the limit")
        blank = text.is_in(spelling.blanks(numeric=False)).fill_null(False)
        problems = pl.select(pl.when(long).then(problem)).to_series() if long.any() else None
        return text.set(long | blank, None), problems

    def of_gold(self, gold: pl.Expr) -> dict[str, pl.Expr]:
        return {"truth": gold, "confidence": pl.lit(1.0)}

    def details(self, block: Block, owner: np.ndarray | None) -> pl.DataFrame:
        return details.of_labels(block).select("vote", "lead", tied=False)

    def measures(self, answer: pl.Expr, present: list[str]) -> dict[str, pl.Expr]:
        errors = pl.map_batches([answer, KNOWN], lambda texts: pl.Series(word_errors(*texts)), pl.Float64)
        return {"wer": errors.mean(), "accuracy": (errors == 0).mean()}
