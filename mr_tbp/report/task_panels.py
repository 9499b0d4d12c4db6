"""The page's panels on the tasks that need more claims."""

import json
from typing import Any

import polars as pl

from mr_tbp.report import charts
from mr_tbp.report.allocation import advise
from mr_tbp.report.folder import Folder
from mr_tbp.report.markup import Markup, id_of, panel, table, tag, with_code
from mr_tbp.report.views import View
from mr_tbp.report.words import number, percent
from mr_tbp.results.kept import KEPT
from mr_tbp.results.shown import SHOWN_CLAIMS


def claims_of(row: dict[str, Any]) -> tuple[list[tuple[str, Any]], bool]:
    """What the folder has of a task's claims, as worker and label, and whether that is all of them."""
    if row.get(KEPT):
        return [(claim["worker"], claim["label"]) for claim in row[KEPT]], True
    claims = [(worker, label) for worker, label in json.loads(row["shown"] or "[]")]
    return claims, row["claims"] <= len(claims) < SHOWN_CLAIMS


def least_certain_panel(view: View) -> Markup | None:
    rows, sampled = [], False
    for row in view.least_certain.iter_rows(named=True):
        claims, complete = claims_of(row)
        sampled |= not complete
        answer, certainty = view.answer_words(row)
        picture = view.claims_picture(row, [label for _, label in claims], complete)
        rows.append([id_of(row["task"]), tag("bdi", answer), certainty, f"{row['claims']:,}", picture])
    caption = (
        view.task_caption + f" Of a longer list, {SHOWN_CLAIMS} evenly spaced claims are shown." * sampled
    )
    certainty = view.certainty if any(row[2] for row in rows) else ""
    listing = table(["task", "answer", certainty, "claims", "what was claimed"], rows, "llrrl")
    return panel(view.titled("The least certain tasks"), caption, listing, wide=True) if rows else None


def levels_panel(folder: Folder) -> Markup | None:
    shares = folder.run.get("learned", {}).get("level_shares") or []
    if len(shares) < 2:
        return None
    noises = folder.workers.select(pl.col(r"^noise_\d+$").median())
    rows = []
    for level, share in enumerate(shares, 1):
        noise = (
            f" · noise {number(noises[f'noise_{level}'][0])}" if f"noise_{level}" in noises.columns else ""
        )
        rows.append((f"level {level}", share, percent(share) + noise))
    caption = "The share of tasks at each level that the model found, and the median worker's noise there."
    return panel("Difficulty levels", caption, charts.bars(rows, 1))


def budget_panel(folder: Folder, views: list[View]) -> Markup | None:
    if not any(view.counts["judged"] + view.counts["unclaimed"] for view in views):
        return None
    budget = int(float(f"{max(folder.run['claims'] / 10, 1):.1g}"))
    lines = advise(folder, budget, views).expectations
    command = with_code(f"`mr-tbp next DIR --budget {budget}` lists the tasks.")
    caption = "A forecast. More claims do not mend an error that all share."
    return panel("What more claims would buy", caption, (tag("p", line) for line in [*lines, command]))
