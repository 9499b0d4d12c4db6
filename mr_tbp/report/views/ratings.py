"""Answers that are grades of a scale. They are shown as labels, and their means are scored as numbers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mr_tbp.kinds.ordinal import as_numbers, scale_of
from mr_tbp.report.findings import Finding
from mr_tbp.report.intervals import Losses
from mr_tbp.report.outlook import NumberOutlook, Outlook
from mr_tbp.report.views.labels import OneLabel
from mr_tbp.report.views.view import ALL_ALIKE, OPEN, Row
from mr_tbp.report.words import count, number, percent, whole


class Ratings(OneLabel):
    measure, certainty = "rmse", "mean (95% interval)"
    task_caption = (
        "The answer is a grade, and its votes are in blue. Words and bins count as 1, 2, 3 in a mean."
    )

    def losses(self, rows: pl.DataFrame, column: str) -> Losses:
        plain = as_numbers(rows)
        # On gold tasks, `truth` holds the mean that each would have without its gold.
        answer = (
            plain[column] if column in plain else rows["truth" if self.known is None else "mean"].to_numpy()
        )
        return Losses((answer - plain["known"]) ** 2, np.ones(len(rows)))

    def answers(self) -> Finding:
        grades = scale_of(self.part.tasks.select("scale").drop_nulls().head(1).collect()).names
        headline = f"{count(self.counts['answers'], 'answer')} from {whole(grades[0])} to {whole(grades[-1])}"
        notes = self.unclaimed_notes()
        if self.scored:
            headline += f", whose means are off by {number(self.score_of(self.scored)[0])} (RMSE)"
        elif self.counts["judged"]:
            headline += f", of which {percent(self.expected_wrong)} may be another grade"
            notes.insert(0, "That is by the model's own confidence.")
        return Finding(f"{headline}.", notes, "caution" if self.overconfident else "plain")

    def judge(self, measured: Row) -> tuple[str, list[str]]:
        (_, low, high), spread = self.score_of(measured), float(as_numbers(self.checked)["known"].std())
        if not spread:
            return "plain", [ALL_ALIKE]
        tone = "warning" if low > spread else "good" if high < spread / 2 else "caution"
        return tone, [f"One rating for all tasks would be off by {number(spread)} at best."]

    def answer_words(self, row: Row) -> tuple[str, str]:
        mean, low, high = (number(row[name]) for name in ("mean", "low", "high"))
        return whole(row["truth"] or ""), "" if row["mean"] is None else f"{mean} ({low} to {high})"

    def open_tasks(self) -> pl.DataFrame:
        # More claims cannot remove the error that they all share.
        return self.part.tasks.filter(OPEN).select("task", "claims", sd="own_sd").collect()

    def outlook(self, tasks: pl.DataFrame) -> Outlook:
        return NumberOutlook(tasks, True, self.part.tasks.select(pl.var("mean")).collect().item())

    def forecast(self, errors: Sequence[float]) -> tuple[str, list[str]]:
        return "RMSE", [number(error**0.5) for error in errors]
