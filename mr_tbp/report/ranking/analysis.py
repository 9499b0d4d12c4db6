"""The analysis of a ranking, from its table of items."""

from functools import cached_property
from typing import Any

import polars as pl

from mr_tbp import kinds
from mr_tbp.errors import InputError
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.truths import read_truths
from mr_tbp.report.allocation import Advice
from mr_tbp.report.analysis import Analysis, Lines
from mr_tbp.report.evaluation import Evaluation, no_gold, scorable
from mr_tbp.report.findings import Finding, Sections
from mr_tbp.report.ranking.allocation import next_pairs
from mr_tbp.report.ranking.findings import findings, ranking_sections
from mr_tbp.report.views import View
from mr_tbp.report.worker_panels import worker_panels


class RankingAnalysis(Analysis):
    task_noun = "pair"

    @cached_property
    def items(self) -> pl.DataFrame:
        """Best first, and always with `group`."""
        items = self.folder.tasks.collect().sort("row")
        one_group = pl.when(pl.col("claims") > 0).then(1)
        return items if "group" in items.columns else items.with_columns(group=one_group)

    def summary_lines(self, workers: Lines) -> Lines:
        titled = zip(("Ranking", "Items", "Trust"), findings(self.folder, self.items).values(), strict=True)
        return [
            ("" if place else title, text)
            for title, finding in titled
            for place, text in enumerate([finding.headline, *finding.notes])
        ] + workers

    def sections(self, workers: Finding, views: list[View], evaluation: Evaluation | None) -> Sections:
        sections = ranking_sections(self.folder, self.items, evaluation)
        return sections | {"workers": (workers, worker_panels(self.folder))}

    def evaluate(self, source: Any = None, **spelling: Any) -> Evaluation:
        """Gold items are left out, since the fit was given their order."""
        folder, kind = self.folder, kinds.named(self.folder.kind)
        if source is None and folder.run["learned"]["gold_items"]:
            raise InputError("the fit was told its gold items' order; give the known truths of other items")
        if source is None:
            raise no_gold(folder)
        known = read_truths(source, kind.gold_kind.name, options=ReadOptions(**spelling))
        known, left_out = scorable(folder, self.items.lazy(), len(self.items), known, source)
        scores = kind.score(self.items.lazy(), known, folder.model)
        parts = [{"property": None, "type": kind.name, "tasks": len(known), "scores": scores}]
        evaluation = Evaluation(
            model=folder.model, unit="item", scored=len(known), left_out=left_out, parts=parts
        )
        evaluation.views = []
        return evaluation

    def advise(self, budget: int) -> Advice:
        return Advice(*next_pairs(self.items, budget, self.folder.run["learned"]["score_sd"]))

    def to_check(self, count: int, seed: int = 0) -> pl.DataFrame:
        raise InputError("a ranking has no tasks to check; --budget N lists the pairs to ask next")
