"""Answers that are free text, scored by their word errors."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mr_tbp.kinds.words import word_errors
from mr_tbp.report.findings import Finding
from mr_tbp.report.intervals import Losses
from mr_tbp.report.markup import Markup
from mr_tbp.report.outlook import NumberOutlook, Outlook
from mr_tbp.report.views.choices import Choices
from mr_tbp.report.views.view import OPEN, Row
from mr_tbp.report.words import count, percent

_GOOD, _BAD = 0.1, 0.4  # Word error rates.


class Texts(Choices):
    measure = "wer"
    task_caption = "Confidence is the share of the weighted vote that the answer's words won."

    def losses(self, rows: pl.DataFrame, column: str) -> Losses:
        return Losses(word_errors(rows[column], rows["known"]), np.ones(len(rows)))

    def answers(self) -> Finding:
        headline = count(self.counts["answers"], "answer")
        if self.scored:
            headline += f", with a word error rate of {percent(self.score_of(self.scored)[0])}"
        elif self.counts["judged"]:
            headline += f", whose words won {percent(1 - self.expected_wrong)} of the vote"
        return Finding(f"{headline}.", self.unclaimed_notes())

    def judge(self, measured: Row) -> tuple[str, list[str]]:
        _, low, high = self.score_of(measured)
        tone = "warning" if low > _BAD else "good" if high < _GOOD else "caution"
        return tone, ["Another wording of the same meaning counts as errors too."] * (tone != "good")

    def agreed(self) -> Finding:
        if self.counts["single"] == self.counts["judged"] > 0:
            return Finding("No task has two workers, so agreement is not measured.")
        usual = self.folder.run["learned"]["word_accuracy"]
        return Finding(
            f"Two workers agree on about {percent(usual**2)} of the words.",
            tone="warning" if usual < 1 - _BAD else "plain",
        )

    def answer_panels(self) -> list[Markup | None]:
        return [self.confidence_panel(self.task_caption)]

    def open_tasks(self) -> pl.DataFrame:
        sd = (1 - pl.col("confidence")).sqrt()
        return self.part.tasks.filter(OPEN).select("task", "claims", sd=sd).collect()

    def outlook(self, tasks: pl.DataFrame) -> Outlook:
        """The chance of a wrong word is taken to fall as one over the claims, from 1 for a task with none."""
        return NumberOutlook(tasks, calibrated=True, truth_variance=1.0)

    def forecast(self, errors: Sequence[float]) -> tuple[str, list[str]]:
        return "doubt in a word", [f"{error:.1%}" for error in errors]

    def strata(self, count: int) -> tuple[pl.Expr, pl.Expr]:
        return pl.col("claims") > 1, pl.col("confidence")
