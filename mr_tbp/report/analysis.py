"""What the commands ask of an output folder, whether its results are by task or by item."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import TYPE_CHECKING, Any

import polars as pl

from mr_tbp import kinds
from mr_tbp.report.findings import Finding, Sections
from mr_tbp.report.folder import Folder
from mr_tbp.report.views import View

if TYPE_CHECKING:
    from mr_tbp.report.allocation import Advice
    from mr_tbp.report.evaluation import Evaluation

Lines = list[tuple[str, str]]  # A label, which may be empty, and its text.
# By `Kind.subject`. Every fit ends with a summary, so only the one in use is imported.
_ANALYSES = {"task": ("by_task", "TaskAnalysis"), "item": ("ranking.analysis", "RankingAnalysis")}


class Analysis(ABC):
    task_noun = "task"  # What users call the tasks that `run.json` counts.

    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def views(self) -> list[View]:
        """One for each property that has results by task."""
        return []

    @abstractmethod
    def summary_lines(self, workers: Lines) -> Lines:
        """The findings in brief, with these lines on the workers among them."""

    @abstractmethod
    def sections(self, workers: Finding, views: list[View], evaluation: "Evaluation | None") -> Sections:
        """The findings and panels of the report."""

    @abstractmethod
    def evaluate(self, source: Any = None, **spelling: Any) -> "Evaluation":
        """Scores against the known truths in `source`, or else against the fit's own gold."""

    @abstractmethod
    def advise(self, budget: int) -> "Advice":
        """Where this many more claims would help most."""

    @abstractmethod
    def to_check(self, count: int, seed: int = 0) -> pl.DataFrame:
        """A fair sample for an expert to settle."""


def analysis_of(folder: Folder) -> Analysis:
    module, name = _ANALYSES[kinds.named(folder.kind).subject]
    return getattr(import_module(f"mr_tbp.report.{module}"), name)(folder)
