"""The analysis of results by task. Every fit needs the summary, so the other parts are imported on use."""

import shlex
from typing import TYPE_CHECKING, Any

import polars as pl

from mr_tbp.report import findings
from mr_tbp.report.analysis import Analysis, Lines
from mr_tbp.report.findings import Finding, Sections
from mr_tbp.report.views import View, views_of
from mr_tbp.report.words import named

if TYPE_CHECKING:
    from mr_tbp.report.allocation import Advice
    from mr_tbp.report.evaluation import Evaluation

_PROPERTIES = 6  # The most in a summary.


class TaskAnalysis(Analysis):
    def views(self) -> list[View]:
        return views_of(self.folder) if self.folder.has_truths else []

    def summary_lines(self, workers: Lines) -> Lines:
        results, lines, action = self.folder, [], []
        for view in views_of(results)[:_PROPERTIES]:
            answers, trust = view.answers(), view.trust()
            if view.name is not None:
                checked = [trust.headline, *trust.notes[:-1]] if view.measured else trust.notes[-1:]
                lines.append(("", " ".join([f"{named(view.name)}:", answers.headline, *checked])))
                continue
            more = view.more_labels()
            lines += [("Answers", answers.headline), ("Tasks", " ".join([more.headline, *more.notes]))]
            lines += [("Trust", trust.headline), *(("", note) for note in trust.notes)]
            if advice := trust.action.replace("`", "").replace("DIR", shlex.quote(results.address)):
                action = [("Next", advice)]
        if results.parts[0].name is not None:
            lines[0] = "Answers", lines[0][1]
            if len(results.parts) > _PROPERTIES:
                lines.append(("", f"And {len(results.parts) - _PROPERTIES:,} more."))
            if not results.run.get("gold_tasks"):
                lines.append(("Trust", findings.UNCHECKED))
        lines += [("", warning) for warning in findings.run_warnings(results.run)]
        return [*lines, *workers, *action]

    def sections(self, workers: Finding, views: list[View], evaluation: "Evaluation | None") -> Sections:
        from mr_tbp.report.task_sections import task_sections

        return task_sections(self.folder, workers, views, evaluation)

    def evaluate(self, source: Any = None, **spelling: Any) -> "Evaluation":
        from mr_tbp.report.evaluation import evaluate

        return evaluate(self.folder, source, **spelling)

    def advise(self, budget: int) -> "Advice":
        from mr_tbp.report.allocation import advise

        return advise(self.folder, budget)

    def to_check(self, count: int, seed: int = 0) -> pl.DataFrame:
        from mr_tbp.report.checks import to_check

        return to_check(self.folder, count, seed)
