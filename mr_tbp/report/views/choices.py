"""What all answers have in common that are chosen among labels, with a confidence."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import polars as pl

from mr_tbp.report import charts
from mr_tbp.report.charts import Axis
from mr_tbp.report.markup import Markup, panel, tag, text_of
from mr_tbp.report.outlook import LabelOutlook, Outlook
from mr_tbp.report.views.view import OPEN, Row, View
from mr_tbp.report.words import count, percent, whole

SURE = 0.8  # A label with less confidence counts as doubtful.
LISTED, _CHIPS = 10, 6
_CONFIDENCE = pl.col("confidence")


class Choices(View):
    certainty = "confidence"
    task_caption = "Confidence is the model's belief in its answer. The votes for the answer are in blue."

    @cached_property
    def beliefs(self) -> Row:
        sums = {"doubtful": _CONFIDENCE < SURE, "wrong": 1 - _CONFIDENCE, "tied": pl.col("tied")}
        totals = self.part.tasks.select(**{name: each.sum() for name, each in sums.items()})
        return totals.collect(engine="streaming").row(0, named=True)

    @property
    def expected_wrong(self) -> float:
        return self.beliefs["wrong"] / max(self.counts["judged"], 1)

    def doubts(self) -> list[str]:
        doubtful = self.beliefs["doubtful"]
        return [f"{count(doubtful, 'answer') if doubtful else 'No answer'} under {percent(SURE)} confidence."]

    def tone_of_share(self, measured: Row) -> str:
        right, low, high = self.score_of(measured)
        if right < 0.6 and high < 0.8:
            return "warning"
        if right >= 0.9 and low >= 0.8:
            return "good"
        return "plain" if right >= 0.9 or high - low > 0.4 else "caution"

    def answer_panels(self) -> list[Markup | None]:
        common = self.part.tasks.drop_nulls("truth").group_by("truth").len()
        common = common.sort("len", "truth", descending=[True, False]).head(LISTED)
        rows = [
            (label, n, f"{n:,} · {percent(n / max(self.counts['answers'], n))}")
            for label, n in common.collect().rows()
        ]
        caption = "Confidence is the model's belief that its answer is right."
        caption += " The known truths show that it is too high." * self.overconfident
        commonest = panel(self.titled("The commonest answers"), None, charts.bars(rows)) if rows else None
        return [commonest, self.confidence_panel(caption)]

    def confidence_panel(self, caption: str) -> Markup | None:
        sure = self.sample("confidence", "gold").filter(OPEN)["confidence"].drop_nulls().to_numpy()
        if not len(sure):
            return None
        chart = charts.histogram(sure.clip(0, 1), Axis("confidence", 0, 1, words=charts.as_percent))
        return panel(self.titled("How sure the model is"), caption, chart)

    def answer_words(self, row: Row) -> tuple[str, str]:
        return whole(row["truth"] or ""), percent(row["confidence"])

    def claims_picture(self, row: Row, claims: list[Any], complete: bool) -> Markup:
        ranked = Counter(sorted(claims)).most_common()
        chips = [
            tag(
                "span",
                text_of(label),
                tag("small", count(votes, "vote") if complete else f"about {percent(votes / len(claims))}"),
                class_="chip" + " chosen" * (label == row["truth"]),
            )
            for label, votes in ranked[:_CHIPS]
        ]
        return tag("span", chips, f" and {len(ranked) - _CHIPS:,} more" if len(ranked) > _CHIPS else None)

    def open_tasks(self) -> pl.DataFrame:
        return self.part.tasks.filter(OPEN).select("task", "claims", "confidence", "lead").collect()

    def outlook(self, tasks: pl.DataFrame) -> Outlook:
        return LabelOutlook(self.part, tasks, self.folder.calibrated)

    def forecast(self, errors: Sequence[float]) -> tuple[str, list[str]]:
        return "share of wrong answers", [f"{error:.1%}" for error in errors]

    def strata(self, count: int) -> tuple[pl.Expr, pl.Expr]:
        # Classes too rare for two draws are pooled.
        common = pl.len().over("truth").cast(pl.Int64) * count >= 2 * pl.len()
        return pl.when(common).then("truth"), _CONFIDENCE
