"""What changed since an earlier run: which answers, and which workers."""

from typing import Any

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.report.findings import Finding, by_row
from mr_tbp.report.folder import Folder
from mr_tbp.report.markup import Markup, id_of, panel, table, tag
from mr_tbp.report.views import View, views_of
from mr_tbp.report.words import count, listed, named
from mr_tbp.report.worker_panels import measures_of, merit

_LISTED = 100


def changes(folder: Folder, views: list[View], earlier: Folder) -> tuple[Finding, list[Any]]:
    if earlier.kind != folder.kind:
        raise InputError(
            f"{earlier.address} has {earlier.kind} answers, and {folder.address} has {folder.kind}"
        )
    lines, panels = _workers(folder, earlier)
    if views and earlier.has_truths:
        words, listing = _answers(views, views_of(earlier))
        lines, panels = [words[0], *lines, *words[1:]], [listing, *panels]
    else:
        lines.append("Only the workers are compared, as there are no answers by task.")
    if earlier.model != folder.model:
        lines.append(f"The earlier run's model was {earlier.model}.")
    lines.append(f"The earlier run is {named(earlier.path.resolve().name)}.")
    return Finding(lines[0], lines[1:]), panels


def _old(row: dict[str, Any]) -> dict[str, Any]:
    return {name.removesuffix("_old"): value for name, value in row.items() if name.endswith("_old")}


def _came_and_went(noun: str, now: int, before: int, both: int) -> list[str]:
    return [f"{count(now - both, noun)} new, and {before - both:,} gone."] if max(now, before) > both else []


def _answers(views: list[View], earlier: list[View]) -> tuple[list[str], Markup | None]:
    before, shared, changed = {view.name: view for view in earlier}, 0, 0
    rows: list[list[Any]] = []
    for view in views:
        if view.name not in before:
            continue
        if before[view.name].by_task.collect_schema()["truth"] != view.by_task.collect_schema()["truth"]:
            raise InputError("the two runs' answers are of different kinds, so they cannot be compared")
        new, old = (
            each.by_task.filter(pl.col("claims") > 0).select(
                pl.exclude("shown", "kept_claims", "label_totals")
            )
            for each in (view, before[view.name])
        )
        both = new.join(
            old.select(pl.all().name.suffix("_old")), left_on="task", right_on="task_old"
        ).collect()
        moved = view.changed(both)
        shared, changed = shared + len(both), changed + len(moved)
        for row in moved.head(_LISTED - len(rows)).iter_rows(named=True):
            answers = (tag("bdi", view.answer_words(each)[0]) for each in (_old(row), row))
            rows.append([id_of(row["task"]), *answers, f"{row['claims_old']:,} → {row['claims']:,}"])
    sizes = (sum(view.counts["answers"] for view in each) for each in (views, earlier))
    headline = (
        f"{changed:,} of the {count(shared, 'answer')} in both runs changed."
        if shared
        else "No task is in both runs."
    )
    caption = "A number counts as changed if it moved by more than its own noise."
    caption += f" These are the first {_LISTED} of {changed:,}." * (changed > _LISTED)
    listing = panel("Changed answers", caption, table(["task", "before", "now", "claims"], rows, "lllr"))
    return [headline, *_came_and_went("task", next(sizes), next(sizes), shared)], listing if rows else None


def _workers(folder: Folder, earlier: Folder) -> tuple[list[str], list[Markup | None]]:
    new, old = (
        by_row(each.workers).with_columns(flag=pl.coalesce("^flag$", pl.lit("")))
        for each in (folder, earlier)
    )
    both = new.join(old.select(pl.all().name.suffix("_old")), left_on="worker", right_on="worker_old")
    measures = [name for name in measures_of(new) if name in old.columns and folder.model == earlier.model]
    moved = pl.col("flag") != pl.col("flag_old")
    for name in measures:
        if f"{name}_low" in new.columns and f"{name}_low" in old.columns:
            low, high, old_low, old_high = (
                pl.col(f"{name}_{end}") for end in ("low", "high", "low_old", "high_old")
            )
            moved |= ((low > old_high) | (high < old_low)).fill_null(False)
    # Where the model gives no intervals, nobody counts as changed, but the largest moves are still listed.
    size = (pl.col(measures[-1]) - pl.col(f"{measures[-1]}_old")).abs() if measures else pl.col("claims") * 0
    ranked = both.with_columns(moved=moved, size=size).filter(pl.col("moved") | (pl.col("size") > 0))
    ranked = ranked.sort(~pl.col("moved"), pl.col("flag") == "", -pl.col("size"), "worker", nulls_last=True)
    changed = ranked.filter("moved")["worker"]
    who = f": {listed(list(map(named, changed[:3])), len(changed))}" if len(changed) else ""
    lines = [f"{len(changed):,} of the {count(len(both), 'worker')} in both runs clearly changed{who}."]
    rows = [
        [
            id_of(row["worker"]),
            *(f"{merit(_old(row), name, False)} → {merit(row, name, False)}" for name in measures),
            f"{row['flag_old'] or 'none'} → {row['flag'] or 'none'}"
            if row["flag_old"] or row["flag"]
            else "",
            "yes" if row["moved"] else "no",
        ]
        for row in ranked.head(min(max(len(changed), 10), _LISTED)).iter_rows(named=True)
    ]
    caption = "The largest moves. One is clear if the flag differs, or the two 95% intervals do not overlap."
    listing = table(["worker", *measures, "flag", "clear"], rows, f"l{'r' * len(measures)}ll")
    lines += _came_and_went("worker", len(new), len(old), len(both))
    return lines, [panel("Changed workers", caption, listing) if rows else None]
