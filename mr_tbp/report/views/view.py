"""What the report, `evaluate` and `next` ask of a kind of answer, and what all kinds have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from mr_tbp.kinds.agreement import Agreement
from mr_tbp.kinds.kind import Scores
from mr_tbp.report.findings import UNCHECKED, Finding
from mr_tbp.report.folder import Folder, Part
from mr_tbp.report.intervals import (
    MEASURES,
    Losses,
    Slope,
    looks_random,
    plain_margin,
    powered_mean,
    versus,
    wilson,
)
from mr_tbp.report.markup import Markup
from mr_tbp.report.outlook import Outlook
from mr_tbp.report.words import count, listed, named, whole
from mr_tbp.results.kept import KEPT
from mr_tbp.results.shown import least_certain

Row = dict[str, Any]
OPEN = pl.col("gold").is_null()
FEW_KNOWN = 10  # Fewer known truths give no published figure, and no verdict but a clear failure.
_TO_CHECK = 50  # Tasks that the user is advised to settle.
_SAMPLE = 20_000
_AGREEMENT = (
    (0.8, "Workers agree well"),
    (0.667, "Workers agree fairly well"),
    (0.2, "Workers often disagree, so rely on no single claim"),
    (-np.inf, "Workers agree little more than by chance"),
)
VERDICTS = {
    "good": ("Fit to use.", "Use the answers, and quote the measured error with them."),
    "caution": ("Use with care.", "Use the answers where this error is bearable."),
    "warning": (
        "Do not use as it is.",
        "Read some of the wrong answers, and check the instructions and the known truths. "
        "More claims of the same sort are unlikely to help.",
    ),
}
ALL_ALIKE = "The known truths are all alike, so there is no spread to set the error against."
TOO_FEW = "Too few known truths for a verdict."
_UNDECIDED = "No verdict yet: the known truths leave room for both good and poor answers."
_VERSUS = {
    "better": "That is clearly better than the plain {name}, at {score}.",
    "worse": "The plain {name} is clearly better, at {score}.",
    "same": "The plain {name} scores the same.",
    "unclear": "The plain {name} scores {score}: these tasks are too few to tell the two apart.",
}


class View(ABC):
    """One part of a run. Counts are exact; quantiles and charts rest on a sample."""

    measure: ClassVar[str]  # The headline score: a key of `MEASURES`, and of the kind's scores.
    certainty: ClassVar[str]  # The heading for the second of `answer_words`.
    task_caption: ClassVar[str]

    def __init__(self, folder: Folder, part: Part, known: pl.DataFrame | None = None) -> None:
        """`known` has the columns task and known. Without it, the fit's gold measures the answers."""
        self.folder, self.part, self.name, self.known = folder, part, part.name, known
        self.kind = part.kind

    def titled(self, title: str) -> str:
        return title if self.name is None else f"{title}: {named(self.name)}"

    # The tasks and their claims.

    @cached_property
    def counts(self) -> Row:
        claims = pl.col("claims")
        sums = {
            "answers": claims > 0,
            "judged": (claims > 0) & OPEN,
            "unclaimed": (claims == 0) & OPEN,
            "single": (claims == 1) & OPEN,
        }
        totals = self.by_task.select(**{name: which.sum() for name, which in sums.items()})
        return totals.collect(engine="streaming").row(0, named=True)

    @property
    def by_task(self) -> pl.LazyFrame:
        """A row per task."""
        return self.part.tasks

    def sample(self, *columns: str) -> pl.DataFrame:
        """Tasks are stored in order of their names' hash, so the first ones are a random draw."""
        return self.part.tasks.select(columns).head(_SAMPLE).collect()

    @cached_property
    def least_certain(self) -> pl.DataFrame:
        return least_certain(self.part.tasks.drop_nulls("shown").collect())

    @cached_property
    def claims(self) -> pl.DataFrame | None:
        """The claims that the folder kept: task, worker, label and truth, which is the known one if any."""
        if KEPT not in self.part.tasks.collect_schema():
            return None
        tasks = self.by_task.drop_nulls(KEPT).select("task", "truth", KEPT).collect()
        if self.known is not None:
            tasks = tasks.update(self.checked.select("task", truth="known"), on="task")
        return tasks.explode(KEPT).unnest(KEPT)

    # Scores against known truths.

    @cached_property
    def checked(self) -> pl.DataFrame:
        """A row per task with a `known` truth. `truth` is what it would be without it, if the model says."""
        if self.known is not None:
            known = self.known.cast({"known": self.part.tasks.collect_schema()["truth"]}, strict=False)
            return self.part.tasks.join(known.lazy(), on="task", maintain_order="left").collect()
        rows = self.part.tasks.filter(~OPEN, pl.col("claims") > 0).collect()
        return rows.drop("truth").rename({"gold": "known", "held_out": "truth"}, strict=False)

    @abstractmethod
    def losses(self, rows: pl.DataFrame, column: str) -> Losses:
        """Each task's loss, for the answers in this column of `checked`."""

    def gold_scores(self) -> Scores:
        gold = self.part.tasks.filter(~OPEN, pl.col("claims") > 0).collect()
        return self.kind.score_on_gold(gold, self.folder.model)

    @cached_property
    def measured(self) -> Row | None:
        """A part of what `evaluate` gives. None where no truth is known."""
        model, measure = self.folder.model, MEASURES[self.measure]
        if self.known is not None:
            scores = self.kind.score(self.part.tasks, self.known, model)
        elif self.folder.run.get("gold_tasks") and len(self.checked):
            scores = self.gold_scores()
        else:
            return None
        rows, baseline = self.checked, self.kind.baselines[-1]
        columns = {name: "truth" if name == model and "truth" in rows.columns else name for name in scores}
        losses = {name: self.losses(rows, column) for name, column in columns.items()}
        # A model that gives no held-out answers on gold tasks is not scored, unless it is the baseline.
        method = model if model in scores else baseline
        return {
            "property": self.name,
            "type": self.kind.name,
            "tasks": len(rows),
            "scores": scores,
            "measure": self.measure,
            "intervals": {name: measure.interval(each) for name, each in losses.items() if len(rows) > 1},
            "method": method,
            "of_model": model in scores or model == self.kind.plain_model,
            "baseline": baseline,
            "versus_baseline": versus(losses[method], losses[baseline], measure.sign),
            "figures": self.figures(columns[method]) if len(rows) >= FEW_KNOWN else [],
        }

    @property
    def scored(self) -> Row | None:
        """`measured`, if that is of the model's own answers. Only this may judge them."""
        return self.measured if self.measured and self.measured["of_model"] else None

    def figures(self, column: str) -> list[Row]:
        """What people publish of all the tasks, from the answers in this column and the known truths."""
        return []

    def mean_of_all(self, values: Sequence[pl.Series], slope: Slope, unseen_error: float) -> Row:
        """The mean truth of all tasks, with its interval, from the four series of `populations`."""
        known, answers, others, gold = (each.cast(pl.Float64).to_numpy() for each in values)
        tasks = len(known) + len(others) + len(gold)
        mean, margin = (
            powered_mean(known, answers, others, slope, unseen_error) if len(others) else (0.0, 0.0)
        )
        estimate = float(known.sum() + gold.sum() + len(others) * mean) / tasks
        alone, margin = plain_margin(known, len(known) + len(others)), margin * len(others) / tasks
        return {
            "tasks": tasks,
            "estimate": estimate,
            "low": estimate - margin,
            "high": estimate + margin,
            "looks_random": looks_random(answers, others),
            "answers_alone": float(answers.sum() + others.sum() + gold.sum()) / tasks,
            "known_alone": with_gold((known.mean() - alone, known.mean() + alone), gold, tasks),
        }

    def populations(self, column: str) -> list[pl.Series]:
        """The known truths, their tasks' answers, the other tasks' answers, and any gold besides."""
        rows = self.checked.drop_nulls(column)
        rest = self.part.tasks.filter(pl.col("claims") > 0).join(rows.lazy(), on="task", how="anti")
        others = rest.filter(OPEN).select(column).drop_nulls().collect().to_series()
        return [rows["known"], rows[column], others, rest.select("gold").drop_nulls().collect().to_series()]

    # The findings.

    @abstractmethod
    def answers(self) -> Finding:
        """What the answers are, and how far off: as measured if they were, else as the model expects."""

    def unclaimed_notes(self) -> list[str]:
        tasks = self.counts["unclaimed"]
        return [f"No claim, and so no answer, for {count(tasks, 'task')}."] if tasks else []

    def doubts(self) -> list[str]:
        """How many answers the model is unsure of."""
        return []

    @property
    def coverage(self) -> float | None:
        """The share of the known truths that the 95% intervals hold, if there are both."""
        return self.scored["scores"][self.scored["method"]].get("coverage") if self.scored else None

    @property
    def overconfident(self) -> bool:
        """Whether the known truths show the model to be too sure of its answers."""
        return self.coverage is not None and wilson(self.coverage, len(self.checked))[1] < 0.9

    def more_labels(self) -> Finding:
        counts, first = self.counts, self.least_certain["task"].unique(maintain_order=True)
        found = [f"{count(counts['unclaimed'], 'task')} with no claim."] if counts["unclaimed"] else []
        if len(first):
            found.append(f"Start with the least certain: {listed(list(map(named, first[:3])), 0)}.")
        if self.overconfident:
            found.append("The model is sure of many wrong answers, so its doubt misses most errors.")
        else:
            found += self.doubts()
        if counts["single"]:
            found.append(f"{count(counts['single'], 'answer')} from a single claim.")
        if not found:
            return Finding("None: every task has a gold truth.")
        action = "`mr-tbp next DIR --budget N` shares out N more claims."
        return Finding(found[0], found[1:], "caution" if counts["unclaimed"] else "plain", action)

    def unchecked(self) -> str:
        return UNCHECKED

    def trust(self) -> Finding:
        """The verdict. A measured error overrules all other signs."""
        agreed, measured = self.agreed(), self.measured
        if not measured:
            risky = agreed.tone == "warning"
            headline = (
                "Not checked, and weak: check it before any use."
                if risky
                else "Not checked yet: treat it as a draft."
            )
            notes = [self.unchecked(), agreed.headline]
            return Finding(headline, notes, "caution" if risky else "plain", self.check_advice())
        if not self.scored:
            return self.unscored_trust(measured)
        tone, reasons = self.judge(measured)
        few = measured["tasks"] < FEW_KNOWN
        if few and (tone != "warning" or measured["tasks"] < 3):
            tone = "plain"
        loses = measured["versus_baseline"] == "worse"
        tone = "caution" if loses and tone == "good" else tone
        undecided = TOO_FEW if few else _UNDECIDED, self.check_advice()
        headline, action = VERDICTS.get(tone, undecided)
        if tone == "caution" and not self.folder.run.get("gold_tasks"):
            action += " `fit --gold` corrects what errors it can learn."
        action = (action + " `mr-tbp compare` may find a better model." * loses).strip()
        return Finding(headline, [*self.score_lines(measured), *reasons, agreed.headline], tone, action)

    def unscored_trust(self, measured: Row) -> Finding:
        """The baseline's score gives no verdict on the model, but a bad one is reason to doubt the crowd."""
        tone, reasons = self.judge(measured)
        notes = [*self.score_lines(measured), *reasons, self.agreed().headline]
        if tone == "warning":
            headline = "No verdict, as the gold cannot score this model, but the crowd does badly on it."
            return Finding(headline, notes, "caution", self.check_advice())
        return Finding("No verdict, as the gold cannot score this model.", notes, action=self.check_advice())

    def check_advice(self) -> str:
        """Empty if no answer is left to check."""
        if not (tasks := min(self.counts["judged"], _TO_CHECK)):
            return ""
        use = "give it to `fit --gold`"
        if self.measured:
            use = "add it to the known truths" if self.scored else "give it to `mr-tbp evaluate DIR`"
        return f"Fill in the sheet of `mr-tbp next DIR --check {tasks}`, and {use}."

    @abstractmethod
    def judge(self, measured: Row) -> tuple[str, list[str]]:
        """The verdict's tone (a key of `VERDICTS`, or plain if undecided), and any further reasons."""

    def score_of(self, measured: Row) -> tuple[float, float, float]:
        """The headline score, and the ends of its interval."""
        score = measured["scores"][measured["method"]][self.measure] or 0.0
        low, high = measured["intervals"].get(measured["method"], (score, score))
        return score, low, high

    def score_lines(self, measured: Row) -> list[str]:
        (score, low, high), measure = self.score_of(measured), MEASURES[self.measure]
        whose = "" if measured["of_model"] else f", for the plain {measured['method']}"
        tasks = count(measured["tasks"], "gold task" if self.known is None else "known task")
        span = f" (95% interval {measure.show(low)} to {measure.show(high)})" if low < high else ""
        return [
            f"{measure.phrase.format(measure.show(score))} on {tasks}{whose}{span}.",
            *beside_baseline(measured),
        ]

    @cached_property
    def agreement(self) -> Agreement | None:
        return self.part.agreement()

    def agreed(self) -> Finding:
        """How well the workers agree. It is a warning if that alone is reason to doubt the answers."""
        if not self.agreement or self.agreement.alpha is None:
            cause = "Every claim is the same" if self.agreement else "No task has two workers"
            return Finding(f"{cause}, so agreement is not measured.")
        alpha = self.agreement.alpha
        words = next(words for least, words in _AGREEMENT if alpha >= least)
        return Finding(f"{words} ({alpha_words(alpha)}).", tone="warning" if alpha < 0.2 else "plain")

    # The evidence.

    @abstractmethod
    def answer_panels(self) -> list[Markup | None]: ...

    def worker_panel(self) -> Markup | None:
        """How far each worker's kept claims are from the answers, whatever the model says of them."""
        return None

    @abstractmethod
    def answer_words(self, row: Row) -> tuple[str, str]:
        """A task's answer, and how sure it is."""

    def value_of(self, label: Any) -> str | float:
        """A claim or an answer, for the search. It sorts numbers by their distance."""
        return whole(str(label))

    @abstractmethod
    def claims_picture(self, row: Row, claims: list[Any], complete: bool) -> Markup:
        """A task's claims, or an even sample of them."""

    def changed(self, both: pl.DataFrame) -> pl.DataFrame:
        """The changed rows, in order. `both` is `by_task` with an earlier run's columns (`truth_old`)."""
        return both.filter(pl.col("truth").ne_missing(pl.col("truth_old"))).sort("task")

    # What to ask for next.

    @abstractmethod
    def open_tasks(self) -> pl.DataFrame:
        """The tasks without gold: task, claims, and what `outlook` reads."""

    @abstractmethod
    def outlook(self, tasks: pl.DataFrame) -> Outlook: ...

    @abstractmethod
    def forecast(self, errors: Sequence[float]) -> tuple[str, list[str]]:
        """The name of the outlook's error, and these values of it in words."""

    @abstractmethod
    def strata(self, count: int) -> tuple[pl.Expr, pl.Expr]:
        """For a sample of `count` from `by_task`: each task's stratum, and its uncertainty."""


def with_gold(span: tuple[float, float], gold: np.ndarray, tasks: int) -> tuple[float, ...]:
    """Turn an interval for the mean of the tasks without gold into one for all `tasks`."""
    return tuple(float(end * (tasks - len(gold)) + gold.sum()) / tasks for end in span)


def alpha_words(alpha: float) -> str:
    return f"alpha {round(alpha, 2) + 0.0:.2f}, where 1 is full agreement and 0 is chance"


def not_scored(model: str) -> str:
    return f"The model {model} was told the gold tasks' answers, so only other known truths can score it."


def beside_baseline(measured: Row) -> list[str]:
    baseline, measure = measured["baseline"], measured["measure"]
    if measured["method"] == baseline:
        return []
    score = MEASURES[measure].show(measured["scores"][baseline][measure] or 0.0)
    return [_VERSUS[measured["versus_baseline"]].format(name=baseline, score=score)]
