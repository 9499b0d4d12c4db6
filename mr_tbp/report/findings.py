"""A data lead's four questions, answered in plain words for the terminal and the page alike."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from mr_tbp import catalog
from mr_tbp.core.contract import NORMAL_975
from mr_tbp.kinds.values import readable
from mr_tbp.report.evaluation import Scores, against_gold
from mr_tbp.report.folder import Folder, Part
from mr_tbp.report.words import count, number, percent

SURE = 0.8  # A label with less confidence is in doubt.
FEW_CLAIMS = 10  # Too few to judge a worker by.
UNCHECKED = "Not checked against gold, and no method sees an error that the whole crowd shares."
_SAMPLE = 20_000
_AGREEMENT = (
    (0.8, "Workers agree well", "good"),
    (0.667, "Workers agree fairly well", "plain"),
    (0.2, "Workers often disagree, so rely on no single claim", "plain"),
    (-float("inf"), "Workers agree little more than by chance", "warning"),
)
_MEASURES: dict[str, Any] = {
    "rmse": ("Off by {} (RMSE)", number),
    "accuracy": ("{} right", percent),
    "f1": ("An F1 of {}", number),
}


@dataclass(frozen=True)
class Finding:
    headline: str
    notes: list[str] = field(default_factory=list)
    tone: str = "plain"  # Or good, or warning.


class Profile:
    """The figures of one part. Counts are exact; quantiles and charts rest on a sample."""

    def __init__(self, folder: Folder, part: Part) -> None:
        self.folder, self.part, self.numeric = folder, part, part.kind == "numeric"
        self.agreement = part.agreement()
        self.alpha = self.agreement.alpha if self.agreement else None

    @cached_property
    def counts(self) -> dict[str, Any]:
        claims, open_task = pl.col("claims"), pl.col("gold").is_null()
        sums = {"answers": (claims > 0).sum(), "unclaimed": ((claims == 0) & open_task).sum()}
        sums["single"] = ((claims == 1) & open_task).sum()
        if not self.numeric:
            confidence = pl.col("confidence")
            sums |= {"doubtful": (confidence < SURE).sum(), "wrong": (1 - confidence).sum()}
            sums["judged"] = ((claims > 0) & open_task).sum()
            sums["tied"] = pl.col("tied").sum()
        return self.part.tasks.select(**sums).collect(engine="streaming").row(0, named=True)

    def sample(self, *columns: str) -> pl.DataFrame:
        """Tasks are stored in order of their names' hash, so the first ones are a random draw."""
        return self.part.tasks.select(columns).head(_SAMPLE).collect()

    @cached_property
    def unsure(self) -> pl.DataFrame:
        """The sample's answers that have an error bar, as `truth` and `sd`."""
        if not self.numeric:
            return pl.DataFrame()
        return self.sample("truth", "sd", "gold").filter(pl.col("sd").is_not_null(), pl.col("gold").is_null())

    @cached_property
    def gold(self) -> tuple[int, Scores]:
        return against_gold(self.part, self.folder.model) if self.folder.run.get("gold_tasks") else (0, {})


def answers(profile: Profile) -> Finding:
    counts, notes = profile.counts, []
    headline = count(counts["answers"], "answer")
    if len(profile.unsure):
        reach = NORMAL_975 * pl.col("sd")
        reach, show = (
            (reach / pl.col("truth").abs(), percent) if profile.folder.log_scale else (reach, number)
        )
        typical = profile.unsure.select(reach.filter(reach.is_finite()).median()).item()
        headline += "" if typical is None else f", typically within ±{show(typical)} (95%)"
    elif profile.part.kind == "several":
        headline += f" to {count(profile.part.tasks.select('task').unique().collect().height, 'task')}"
    elif not profile.numeric and profile.folder.calibrated:
        wrong = counts["wrong"]
        about = f"about {wrong:,.0f}" if wrong >= 0.5 else "under 1"
        judged = counts["judged"]
        among = ", of which" if judged == counts["answers"] else f". Of the {judged:,} without gold,"
        headline += f"{among} {about} ({percent(wrong / judged)}) may be wrong" if judged else ""
    if len(profile.unsure) and not profile.folder.calibrated:
        notes.append(f"That is by the intervals of {profile.folder.model}, which may be too narrow.")
    if counts.get("tied"):
        notes.append(f"Ties, settled by alphabetical order: {counts['tied']:,}.")
    if counts["unclaimed"]:
        notes.append(f"No claim, and so no answer, for {count(counts['unclaimed'], 'task')}.")
    return Finding(f"{headline}.", notes)


def flagged(workers: pl.DataFrame) -> pl.DataFrame:
    """Those who made the most claims come first."""
    if "flag" not in workers.columns:
        return workers.clear()
    return workers.filter(pl.col("flag") != "").sort("claims", "worker", descending=[True, False])


def whom_to_stop(folder: Folder) -> Finding:
    workers = folder.workers
    if folder.run.get("anonymous"):
        return Finding("The claims name no worker, so none is judged.")
    if "flag" not in workers.columns:
        if len(copiers := folder.copiers):
            listed = _listed(
                [
                    f"{readable(a)} (from {readable(b)})"
                    for a, b in copiers.head(3)["copier", "source"].rows()
                ],
                len(copiers),
            )
            headline = f"{len(copiers):,} of {count(len(workers), 'worker')} probably copy others."
            return Finding(headline, [f"Look at the work of {listed}."], "warning")
        alike = folder.kind != "mixed" and not folder.fit.model.several_truths
        hint = [f"The default model, {catalog.DEFAULTS[folder.kind]}, does."] if alike else []
        return Finding(f"The model {folder.model} flags no workers.", hint)
    bad, notes = flagged(workers), _groups(workers)
    claims = workers.group_by("worker").agg(pl.sum("claims"))["claims"]
    if few := (claims < FEW_CLAIMS).sum():
        notes.append(f"{count(int(few), 'worker')} made under {FEW_CLAIMS} claims, too few to judge by.")
    if bad.is_empty() and not _fits(folder.run.get("learned", {})):
        return Finding("The model does not fit these claims, so it flags no worker.", notes, "warning")
    if bad.is_empty():
        tone = "good" if 2 * few < len(claims) else "plain"
        return Finding(f"No worker is flagged, of {len(claims):,}.", notes, tone)
    share = percent(int(bad["claims"].sum()) / max(int(claims.sum()), 1))
    names = [f"{readable(name)} ({flag})" for name, flag in by_row(bad.head(3))["worker", "flag"].rows()]
    headline = (
        f"{bad['worker'].n_unique():,} of {count(len(claims), 'worker')} flagged, with {share} of the claims."
    )
    return Finding(headline, [f"Look at the work of {_listed(names, len(bad))}.", *notes], "warning")


def by_row(workers: pl.DataFrame) -> pl.DataFrame:
    """Where a worker has a row per property, each row gets a name of its own."""
    if "property" not in workers.columns:
        return workers
    return workers.with_columns(
        worker=pl.concat_str("worker", "property", separator=" on ", ignore_nulls=True)
    )


def _fits(learned: dict[str, Any]) -> bool:
    return all(part.get("fits", True) for part in (learned, *learned.get("by_property", {}).values()))


def _groups(workers: pl.DataFrame) -> list[str]:
    if "group" not in workers.columns or not (members := workers["group"].count()):
        return []
    groups = count(workers["group"].drop_nulls().n_unique(), "group")
    return [f"{count(members, 'worker')} in {groups} share their mistakes, and count as fewer."]


def _listed(names: list[str], total: int) -> str:
    return ", ".join(names) + (f" and {total - len(names):,} more" if total > len(names) else "")


def more_labels(profile: Profile) -> Finding:
    counts, found = profile.counts, []
    squares = np.sort(profile.unsure["sd"].to_numpy() ** 2 if profile.numeric else [])
    if counts["unclaimed"]:
        found.append(f"{count(counts['unclaimed'], 'task')} with no claim.")
    if len(squares) >= 10 and squares.sum():
        share = percent(squares[-(len(squares) // 10) :].sum() / squares.sum())
        found.append(f"A tenth of the tasks hold {share} of the expected squared error.")
    if not profile.numeric:
        doubtful = count(counts["doubtful"], "answer") if counts["doubtful"] else "No answer"
        found.append(f"{doubtful} under {percent(SURE)} confidence.")
    if counts["single"]:
        found.append(f"{count(counts['single'], 'answer')} from a single claim.")
    headline, *notes = found or ["More claims help most where they are fewest or differ most."]
    return Finding(headline, notes, "warning" if counts["unclaimed"] else "plain")


def trust(profile: Profile, known: tuple[int, Scores] | None = None) -> Finding:
    """`known` is the score against a truth file, which takes the place of that against gold."""
    agreed, (tasks, scores) = _agreed(profile), known or profile.gold
    if not tasks:
        return replace(agreed, notes=[UNCHECKED])
    # The first method is the model, if it could be scored, and the last is the median or the vote.
    (name, own), (baseline, plain) = (list(scores.items())[place] for place in (0, -1))
    if name != profile.folder.model:
        name, own = baseline, plain
    measure = next(measure for measure in _MEASURES if measure in own)
    words, show = _MEASURES[measure]
    whose = "" if name == profile.folder.model else f", for the {name}"
    checked = count(tasks, "known task" if known else "gold task")
    headline = f"{words.format(show(own[measure]))} on {checked}{whose}."
    notes = [] if name == baseline else [f"The plain {baseline} scores {show(plain[measure])}."]
    bias, rmse = own.get("bias"), own.get("rmse")
    # Both large and beyond chance.
    if bias and rmse and abs(bias) > rmse * max(0.5, 2 / tasks**0.5):
        notes.append(f"Answers run {number(abs(bias))} too {'high' if bias > 0 else 'low'} on average.")
        return Finding(headline, [*notes, agreed.headline], "warning")
    return Finding(headline, [*notes, agreed.headline], "warning" if agreed.tone == "warning" else "plain")


def _agreed(profile: Profile) -> Finding:
    if profile.part.kind == "several":
        return Finding("Agreement is not measured where tasks have several truths.")
    if (alpha := profile.alpha) is None:
        cause = "Every claim is the same" if profile.agreement else "No task has two workers"
        return Finding(f"{cause}, so agreement is not measured.")
    figure = f"{round(alpha, 2) + 0.0:.2f}"
    if profile.numeric and alpha < 0.5:
        tasks = profile.sample("claims", "mean", "variance", "sd", "gold").lazy()
        calm = tasks.filter(pl.col("variance") < pl.col("variance").quantile(0.9, "higher"))
        rest = replace(profile.part, tasks=calm).agreement()
        if rest and rest.alpha and rest.alpha > max(alpha + 0.4, 0.667):
            return Finding(
                f"Wild claims sink alpha to {figure}; on nine tasks in ten it is {rest.alpha:.2f}."
            )
        # Where most tasks have a wild claim, the model's error bars are far under the mean's.
        ratio = (pl.col("variance") / pl.col("claims")).sum() / pl.col("sd").pow(2).sum()
        if (
            profile.folder.calibrated
            and (tasks.filter(pl.col("gold").is_null()).select(ratio).collect().item() or 0) > 9
        ):
            return Finding(f"Wild claims sink alpha to {figure}; the model gives them little weight.")
    words, tone = next((words, tone) for least, words, tone in _AGREEMENT if alpha >= least)
    if not profile.numeric and alpha < 0.5 and profile.agreement and profile.agreement.within < 0.2:
        words = (
            f"{percent(1 - profile.agreement.within)} of pairs agree, but mostly as one answer is so common"
        )
    return Finding(f"{words} (alpha {figure}).", tone=tone)


def run_warnings(run: dict[str, Any]) -> list[str]:
    warnings = []
    if run.get("converged") is False:
        warnings.append(f"The fit did not converge in {count(run['rounds'], 'round')}.")
    if left_out := {reason: rows for reason, rows in run.get("rows_left_out", {}).items() if rows}:
        reasons = ", ".join(f"{reason.replace('_', ' ')}: {rows:,}" for reason, rows in left_out.items())
        warnings.append(f"{count(sum(left_out.values()), 'row')} left out ({reasons}).")
    return warnings


def merged(findings: list[Finding], profiles: list[Profile]) -> Finding:
    """One finding from one per property. Notes that all share are given once."""
    if profiles[0].part.name is None:
        return findings[0]
    lines = [
        f"{readable(profile.part.name or '')}: {finding.headline}"
        for profile, finding in zip(profiles, findings, strict=True)
    ]
    shared = [note for note in findings[0].notes if all(note in finding.notes for finding in findings)]
    tone = "warning" if any(finding.tone == "warning" for finding in findings) else "plain"
    return Finding("By property:", [*lines, *shared], tone)
