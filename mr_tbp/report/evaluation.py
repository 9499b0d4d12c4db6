"""Errors against known truths, beside those of the mean, the median or the vote."""

from typing import Any

import polars as pl

from mr_tbp import kinds
from mr_tbp.core.names import PROPERTY
from mr_tbp.errors import InputError
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.truths import read_truths
from mr_tbp.kinds.kind import Scores
from mr_tbp.kinds.values import readable
from mr_tbp.report.folder import Folder, Part
from mr_tbp.report.ranking.evaluation import evaluate_ranking
from mr_tbp.report.words import TITLES, count, figure


def evaluate(folder: Folder, source: Any, **spelling: Any) -> dict[str, Any]:
    """Gold tasks are left out: the fit was told their answers."""
    if folder.kind == "pairwise":
        return evaluate_ranking(folder, source, **spelling)
    tasks = folder.tasks.group_by("task").agg(
        answered=pl.col("claims").first() > 0, given=pl.col("gold").first().is_not_null()
    )
    several, labels = kinds.named(folder.kind).several_known, folder.fit.labels.names
    known = read_truths(source, folder.kind, several, labels, ReadOptions(**spelling)).rename(
        {"truth": "known"}
    )
    found = known.select("task").unique().lazy().join(tasks, on="task", how="left").collect()
    usable = found.filter(pl.col("answered") & ~pl.col("given")).select("task")
    if usable.is_empty():
        if found["given"].any():
            raise InputError(f"every known task in {source} was given to the fit as gold; use other tasks")
        question = f"is {readable(known['task'][0])!r} spelled as in the claims?"
        raise InputError(f"no task in {source} has an answer in {folder.address}; {question}")
    known = known.join(usable, on="task", how="semi").with_columns(PROPERTY)
    by_property = known.partition_by("property", as_dict=True, include_key=False)
    return {
        "model": folder.model,
        "scored": len(usable),
        "left_out": {
            "given_as_gold": found.filter(pl.col("answered") & pl.col("given")).height,
            "without_claims": found.filter(~pl.col("answered")).height,
            "not_in_results": found["answered"].null_count(),
            "not_in_truth_file": folder.run["tasks"] - found["answered"].count(),
        },
        "parts": [
            _scored(part, by_property[part.name,], folder.model)
            for part in folder.parts
            if (part.name,) in by_property
        ],
    }


def _scored(part: Part, known: pl.DataFrame, model: str) -> dict[str, Any]:
    scores = kinds.named(part.kind).score(part.tasks, known, model)
    return {"property": part.name, "type": part.kind, "tasks": known["task"].n_unique(), "scores": scores}


def against_gold(part: Part, model: str) -> tuple[int, Scores]:
    tasks = part.tasks.filter(pl.col("gold").is_not_null(), pl.col("claims") > 0).collect()
    return kinds.named(part.kind).score_on_gold(tasks, model) if len(tasks) else (0, {})


def score_rows(scores: Scores) -> list[list[str]]:
    """A heading row, then one row per method."""
    measures = [name for name in TITLES if any(row.get(name) is not None for row in scores.values())]
    rows = [[method, *(figure(name, row.get(name)) for name in measures)] for method, row in scores.items()]
    return [["", *(TITLES[name] for name in measures)], *rows]


def left_out_lines(evaluation: dict[str, Any]) -> list[str]:
    reasons = {
        "given_as_gold": "that the fit was given as gold",
        "without_claims": "with a known truth but no claim",
        "not_in_results": "in the truth file but not in the results",
        "not_in_truth_file": "in the results but not in the truth file",
    }
    return [
        f"Not scored: {count(tasks, evaluation.get('unit', 'task'))} {reasons[reason]}."
        for reason, tasks in evaluation["left_out"].items()
        if tasks
    ]


def as_text(evaluation: dict[str, Any]) -> str:
    lines = []
    for part in evaluation["parts"]:
        name = "" if part["property"] is None else f"{readable(part['property'])}: "
        lines.append(f"{name}{count(part['tasks'], evaluation.get('unit', 'task'))} scored")
        rows = score_rows(part["scores"])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        for method, *cells in rows:
            lines.append("  ".join([method.ljust(first), *map(str.rjust, cells, widths)]).rstrip())
        lines.append("")
    return "\n".join([*lines, *left_out_lines(evaluation)]).rstrip()
