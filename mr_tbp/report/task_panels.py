"""The page's panels on the answers, and on the tasks that need more claims."""

import json
import math
from typing import Any

import polars as pl

from mr_tbp.core.contract import NORMAL_975
from mr_tbp.kinds.values import readable
from mr_tbp.report import charts
from mr_tbp.report.charts import Axis
from mr_tbp.report.findings import Profile
from mr_tbp.report.folder import Folder
from mr_tbp.report.markup import Markup, panel, table, tag
from mr_tbp.report.words import count, number, percent
from mr_tbp.results.shown import SHOWN_CLAIMS, least_certain

_LABELS_LISTED = 10


def titled(profile: Profile, title: str) -> str:
    return title if profile.part.name is None else f"{title}: {readable(profile.part.name)}"


def answer_panels(profile: Profile) -> list[Markup | None]:
    if profile.numeric:
        truths = profile.sample("truth")["truth"].drop_nulls().to_numpy()
        first = charts.histogram(truths, Axis.around("answer", truths, True)) if len(truths) else None
        sure = NORMAL_975 * profile.unsure["sd"].to_numpy()
        second = (
            charts.histogram(sure, Axis.around("± of the 95% interval", sure, True)) if len(sure) else None
        )
    else:
        common = profile.part.tasks.drop_nulls("truth").group_by("truth").len()
        common = common.sort("len", "truth", descending=[True, False]).head(_LABELS_LISTED)
        total = profile.counts["answers"]
        rows = [(readable(label), n, f"{n:,} · {percent(n / total)}") for label, n in common.collect().rows()]
        first = charts.bars(rows) if rows else None
        sure = profile.sample("confidence")["confidence"].drop_nulls().to_numpy()
        second = (
            charts.histogram(sure, Axis("confidence", 0, 1, words=charts.as_percent)) if len(sure) else None
        )
    return [
        first
        and panel(
            titled(profile, "The answers" if profile.numeric else "The commonest answers"), None, first
        ),
        second and panel(titled(profile, "How sure they are"), None, second),
    ]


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


def least_certain_panel(profile: Profile) -> Markup | None:
    tasks = least_certain(profile.part.tasks.drop_nulls("shown").collect())
    if tasks.is_empty():
        return None
    if profile.numeric:
        caption = "Dots are claims, the bar is the answer, and a band is its 95% interval. "
        caption += "A row that spans a factor of 100 has a log scale."
        heading, cells = "95% interval", _numeric_cells
    else:
        caption, heading, cells = "The votes for the answer are in blue.", "confidence", _label_cells
    if (tasks["claims"] > SHOWN_CLAIMS).any():
        caption += f" Of a longer list, {SHOWN_CLAIMS} evenly spaced claims are shown."
    rows: list[list[Any]] = []
    for row in tasks.iter_rows(named=True):
        claims = [(readable(worker), value) for worker, value in json.loads(row["shown"])]
        answer, certainty, picture = cells(row, claims)
        pairs = (
            f"{who}: {readable(what) if isinstance(what, str) else number(what, 6)}" for who, what in claims
        )
        fold = tag("details", tag("summary", picture), tag("p", ", ".join(pairs)))
        rows.append([readable(row["task"]), answer, certainty, f"{row['claims']:,}", fold])
    heading = heading if any(row[2] for row in rows) else ""
    listing = table(["task", "answer", heading, "claims", "what was claimed (click for who)"], rows, "lrrrl")
    return panel(titled(profile, "The least certain tasks"), caption, listing, wide=True)


def _numeric_cells(row: dict[str, Any], claims: list[tuple[str, Any]]) -> tuple[str, str, Markup]:
    truth, low, high = row["median"] if row["truth"] is None else row["truth"], row["low"], row["high"]
    values = pl.Series([value for _, value in claims]).cast(pl.Float64, strict=False)
    numbers = [
        (who, x) for (who, _), x in zip(claims, values, strict=True) if x is not None and math.isfinite(x)
    ]
    picture = charts.strip(numbers, truth, low, high) if numbers else tag("span", "text")
    return number(row["truth"], 4), "" if low is None else f"{number(low)} to {number(high)}", picture


def _label_cells(row: dict[str, Any], claims: list[tuple[str, Any]]) -> tuple[str, str, Markup]:
    labels = [label for _, label in claims]
    ranked = sorted(set(labels), key=lambda label: (-labels.count(label), label))
    chips = [
        tag(
            "span",
            readable(label),
            tag("small", count(labels.count(label), "vote")),
            class_="chip" + " chosen" * (label == row["truth"]),
        )
        for label in ranked[:6]
    ]
    return (
        readable(row["truth"] or ""),
        percent(row["confidence"]),
        tag("span", chips, " …" * (len(ranked) > 6)),
    )
