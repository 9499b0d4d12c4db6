"""Findings in plain words, for the terminal and the page alike. Those on tasks are made by the views."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from mr_tbp.report.folder import Folder
from mr_tbp.report.words import count, listed, named, percent

FEW_CLAIMS = 10  # Too few to judge a worker by.
UNCHECKED = "Not checked against gold, and no method sees an error that the whole crowd shares."
_TONES = "good", "plain", "caution", "warning"


@dataclass(frozen=True)
class Finding:
    headline: str
    notes: list[str] = field(default_factory=list)
    tone: str = "plain"  # One of `_TONES`.
    action: str = ""  # What to do next, with commands between backticks. It holds no text of the user's.


Sections = dict[str, tuple[Finding, list[Any]]]  # By name: the verdict, and the panels that support it.


def flagged(workers: pl.DataFrame) -> pl.DataFrame:
    """The flagged workers, with the busiest first."""
    if "flag" not in workers.columns:
        return workers.clear()
    return workers.filter(pl.col("flag") != "").sort("claims", "worker", descending=[True, False])


def who_needs_a_look(folder: Folder) -> Finding:
    if folder.run.get("anonymous"):
        return Finding("The claims name no worker, so none is judged.")
    workers = _to_judge(folder.lazy_workers)
    if "flag" not in workers.columns:
        if len(copiers := folder.copiers):
            who = listed(
                [f"{named(a)} (from {named(b)})" for a, b in copiers.head(3)["copier", "source"].rows()],
                len(copiers),
            )
            headline = f"{len(copiers):,} of {count(len(workers), 'worker')} probably copy others."
            return Finding(headline, [f"Look at the work of {who}."], "caution")
        hint = "Judge them by the figures in the report and in the workers table."
        return Finding(f"The model {folder.model} cannot flag workers.", [hint])
    bad, notes = flagged(workers), _groups(workers)
    claims = workers["claims"]
    if "property" in workers.columns:
        claims = workers.group_by("worker").agg(pl.sum("claims"))["claims"]
    if few := (claims < FEW_CLAIMS).sum():
        notes.append(f"{count(int(few), 'worker')} made under {FEW_CLAIMS} claims, too few to judge by.")
    if bad.is_empty() and not _fits(folder.run.get("learned", {})):
        return Finding("The model does not fit these claims, so it flags no worker.", notes, "warning")
    if bad.is_empty() and few == len(claims):
        headline = f"No worker can be judged yet, of {len(claims):,}: each made under {FEW_CLAIMS} claims."
        return Finding(headline, _groups(workers))
    if bad.is_empty():
        tone = "good" if 2 * few < len(claims) else "plain"
        return Finding(f"No worker is flagged, of {len(claims):,}.", notes, tone)
    share = percent(int(bad["claims"].sum()) / max(int(claims.sum()), 1))
    names = [f"{named(name)} ({flag})" for name, flag in by_row(bad.head(3))["worker", "flag"].rows()]
    headline = (
        f"{bad['worker'].n_unique():,} of {count(len(claims), 'worker')} flagged, with {share} of the claims."
    )
    return Finding(headline, [f"Look at the work of {listed(names, len(bad))}.", *notes], "caution")


def _to_judge(workers: pl.LazyFrame) -> pl.DataFrame:
    """Only the columns that the finding reads, as a crowd may have millions of workers."""
    return workers.select("^(worker|property|claims|flag|group)$").collect(engine="streaming")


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


def run_warnings(run: dict[str, Any]) -> list[str]:
    warnings = []
    if run.get("converged") is False:
        warnings.append(f"The fit did not converge in {count(run['rounds'], 'round')}.")
    if left_out := {reason: rows for reason, rows in run.get("rows_left_out", {}).items() if rows}:
        reasons = ", ".join(f"{reason.replace('_', ' ')}: {rows:,}" for reason, rows in left_out.items())
        warnings.append(f"{count(sum(left_out.values()), 'row')} left out ({reasons}).")
    return warnings


def merged(findings: list[Finding], names: list[str | None]) -> Finding:
    """One finding from one per property, with the worst one's tone and action. Shared notes come once."""
    if names[0] is None:
        return findings[0]
    shared = [note for note in findings[0].notes if all(note in finding.notes for finding in findings)]
    lines = [
        " ".join(
            [f"{named(name or '')}:", each.headline, *(note for note in each.notes if note not in shared)]
        )
        for name, each in zip(names, findings, strict=True)
    ]
    worst, name = max(zip(findings, names, strict=True), key=lambda pair: _TONES.index(pair[0].tone))
    alike = all(finding.headline == worst.headline for finding in findings)
    headline = worst.headline if alike else f"{named(name or '')}: {worst.headline}"
    return Finding(
        headline if alike or worst.tone != "plain" else "By property:",
        lines + shared,
        worst.tone,
        worst.action,
    )
