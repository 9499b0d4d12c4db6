"""The page's search: its form, and the data that `lookup.js` reads."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from mr_tbp.report.folder import Folder
from mr_tbp.report.markup import Markup, tag
from mr_tbp.report.task_panels import claims_of
from mr_tbp.report.views import View
from mr_tbp.report.words import count, named, whole
from mr_tbp.report.worker_panels import measures_of, merit
from mr_tbp.results.kept import KEPT, KEPT_CLAIMS
from mr_tbp.results.shown import SHOWN_PROPERTIES

MOST_WORKERS, MOST_TASKS = 20_000, 50_000


def lookup(folder: Folder, views: list[View], room: int) -> Markup | None:
    """The search panel, with as much as fits in `room` bytes, and a caption that says what is missing."""
    for workers, tasks, claims in _choices(folder, views):
        data = json.dumps(
            _data(folder, views, workers, tasks, claims), ensure_ascii=False, separators=(",", ":")
        )
        # No text of the user's can then end the element.
        data = data.replace("<", "\\u003c")
        if len(data.encode()) < room:
            hint = "Find a worker or a task" if views else "Find a worker"
            form = tag("input", type="search", placeholder=hint, aria_label="Find")
            caption = tag("p", _caption(views, workers, tasks, claims), class_="caption")
            stored = tag("script", Markup(data), type="application/json")
            content = Markup(form.removesuffix("</input>")), caption, tag("div", class_="found"), stored
            return tag("div", content, class_="panel", id="lookup")
    return None


def _choices(folder: Folder, views: list[View]) -> Iterator[tuple[bool, bool, bool]]:
    """Whether to hold all workers, all tasks and all claims, from the most to the least."""
    workers = len(folder.workers) <= MOST_WORKERS
    if views and folder.run["tasks"] <= MOST_TASKS:
        kept = folder.tasks.select(pl.col(f"^{KEPT}$").list.len().sum()).collect()
        if workers and kept.width and kept.item() >= folder.run["claims"]:
            yield True, True, True
        yield workers, True, False
    if workers:
        yield True, False, False
    yield False, False, False


def _caption(views: list[View], workers: bool, tasks: bool, claims: bool) -> str:
    lines = ["Type part of an id, or click one anywhere on this page."]
    if not workers:
        lines.append(f"Too many workers to search (over {MOST_WORKERS:,}, or 5 MB): see workers.csv.")
    if views and not tasks:
        lines.append(f"Too many tasks to search (over {MOST_TASKS:,}, or 5 MB): see truths.csv.")
    if views and not claims:
        lines.append(
            "Only the least certain tasks have their claims here. "
            f"All are held for runs of up to {KEPT_CLAIMS:,} claims that this version fitted."
        )
    return " ".join(lines)


def _data(folder: Folder, views: list[View], workers: bool, tasks: bool, claims: bool) -> dict[str, Any]:
    """A task is its name, its answer in words, its truths, and positions in `workers` and `labels`."""
    facts = _worker_facts(folder.workers if workers else folder.workers.clear())
    names, labels = {name: place for place, name in enumerate(facts)}, dict[Any, int]()
    entries = []
    for place, view in enumerate(views):
        listed = view.least_certain["task"].to_list() if place < SHOWN_PROPERTIES else []
        rows = view.by_task if tasks else view.by_task.filter(pl.col("task").is_in(listed))
        known = dict(view.checked["task", "known"].rows()) if view.known is not None else {}
        for row in rows.sort("row").collect().iter_rows(named=True):
            given, complete = claims_of(row) if claims or row["task"] in listed else ([], True)
            pairs: list[int] = []
            for worker, label in given:
                pairs += (
                    names.setdefault(worker, len(names)),
                    labels.setdefault(view.value_of(label), len(labels)),
                )
            truth = known.get(row["task"], row["truth"])
            truths = [
                view.value_of(each)
                for each in (truth if isinstance(truth, list) else [truth])
                if each is not None
            ]
            words = _task_facts(view, row, truths if row["task"] in known else None, complete)
            entries.append([whole(row["task"]), words, truths, pairs])
    return {
        "workers": [[whole(name), facts.get(name, "")] for name in names],
        "labels": list(labels),
        "tasks": entries,
        "complete": claims,
    }


def _task_facts(view: View, row: dict[str, Any], known: list[Any] | None, complete: bool) -> str:
    answer, certainty = view.answer_words(row)
    facts = [f"{'answer' if row['gold'] is None else 'gold'} {named(answer) or 'none'}"]
    if certainty and row["gold"] is None:
        facts.append(f"{view.certainty} {certainty}")
    if known is not None:
        facts.append(f"known truth {', '.join(named(str(each)) for each in known)}")
    return " · ".join([*facts, count(row["claims"], "claim") + ", of which some are listed" * (not complete)])


def _worker_facts(workers: pl.DataFrame) -> dict[str, str]:
    """A line per worker, or per worker and property."""
    measures, lines = measures_of(workers), dict[str, list[str]]()
    for row in workers.sort(pl.col("^(worker|property)$")).iter_rows(named=True):
        facts = [
            count(row["claims"], "claim") + (f" on {named(row['property'])}" if row.get("property") else "")
        ]
        facts += [f"{name} {merit(row, name)}" for name in measures if row[name] is not None]
        if row.get("flag"):
            facts.append(whole(f"flagged as {row['flag']}: {row.get('flag_reason') or ''}"))
        lines.setdefault(row["worker"], []).append(" · ".join(facts))
    return {worker: "\n".join(each) for worker, each in lines.items()}
