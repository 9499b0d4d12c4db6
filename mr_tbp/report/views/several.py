"""Answers that are sets of labels. The results have a row per accepted label."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.kinds.categories import NO_TAG, SEVERAL_TRUTHS
from mr_tbp.kinds.kind import Scores
from mr_tbp.report.findings import Finding
from mr_tbp.report.folder import Folder, Part
from mr_tbp.report.intervals import Losses
from mr_tbp.report.outlook import LabelOutlook, Outlook
from mr_tbp.report.views.choices import SURE, Choices
from mr_tbp.report.views.view import OPEN, Row
from mr_tbp.report.words import count, percent, whole


class SeveralTruths(Choices):
    measure = "f1"

    @classmethod
    def of_labels(cls, folder: Folder, part: Part, known: pl.DataFrame | None) -> "SeveralTruths":
        """The view of a model that gives one label, where several are known to be right."""
        tasks = part.tasks.with_columns(votes=pl.concat_list("vote"))
        return cls(folder, replace(part, kind=SEVERAL_TRUTHS, tasks=tasks), known)

    @property
    def by_task(self) -> pl.LazyFrame:
        """`truth` is a list, and `confidence` that of its least certain label."""
        return self.part.tasks.group_by("task", maintain_order=True).agg(
            pl.col("truth").drop_nulls().sort(),
            pl.min("confidence"),
            pl.exclude("truth", "confidence").first(),
        )

    @cached_property
    def checked(self) -> pl.DataFrame:
        tasks = self.by_task.with_columns(vote="votes")
        if self.known is not None:
            return tasks.join(
                self.known.lazy().group_by("task").all(), on="task", maintain_order="left"
            ).collect()
        rows = tasks.filter(~OPEN, pl.col("claims") > 0).drop("truth").collect()
        rows = rows.with_columns(pl.col("^(gold|held_out)$").str.split(PROPERTY_SEPARATOR))
        return rows.rename({"gold": "known", "held_out": "truth"}, strict=False)

    def gold_scores(self) -> Scores:
        """Held-out labels are scored as the answers would be against other known truths."""
        if "truth" not in (rows := self.checked).columns:
            return super().gold_scores()
        given, known = rows["task", "truth", "votes"].explode("truth"), rows["task", "known"].explode("known")
        return self.kind.score(given.lazy(), known, self.folder.model)

    def losses(self, rows: pl.DataFrame, column: str) -> Losses:
        given, known = (rows[name].list.filter(pl.element() != NO_TAG) for name in (column, "known"))
        right = given.list.set_intersection(known).list.len()
        sizes = given.list.len() + known.list.len()
        return Losses(2.0 * right.to_numpy(), sizes.to_numpy().clip(1e-300))

    def answers(self) -> Finding:
        labels = self.part.tasks.select(pl.col("truth").count()).collect().item()
        notes = self.unclaimed_notes()
        if measured := self.scored:
            scores = measured["scores"][measured["method"]]
            right, found = percent(scores["precision"] or 0.0), percent(scores["recall"])
            notes.insert(0, f"{right} of the labels are right, and {found} of the true ones are found.")
        return Finding(
            f"{count(labels, 'label')} accepted for {count(self.counts['answers'], 'task')}.", notes
        )

    def doubts(self) -> list[str]:
        """The details hold no rejected label, so they cannot show that nothing is in doubt."""
        doubtful = self.by_task.select((pl.col("confidence") < SURE).sum()).collect().item()
        words = f"At least {count(doubtful, 'task')} with a label under {percent(SURE)} confidence."
        return [words] if doubtful else []

    def judge(self, measured: Row) -> tuple[str, list[str]]:
        return self.tone_of_share(measured), ["F1 is 1 if every true label is given, and no other."]

    def agreed(self) -> Finding:
        return Finding("Agreement is not measured where tasks have several truths.")

    def answer_words(self, row: Row) -> tuple[str, str]:
        labels = row["truth"] if isinstance(row["truth"], list) else [row["truth"] or ""]
        return ", ".join(map(whole, labels)), percent(row["confidence"])

    def open_tasks(self) -> pl.DataFrame:
        return self.by_task.filter(OPEN).select("task", "claims", "confidence").collect()

    def outlook(self, tasks: pl.DataFrame) -> Outlook:
        return LabelOutlook(self.part, tasks, calibrated=True)

    def strata(self, count: int) -> tuple[pl.Expr, pl.Expr]:
        return pl.col("truth").list.len(), pl.col("confidence")
