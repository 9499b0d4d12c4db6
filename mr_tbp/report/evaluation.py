"""Errors against known truths, beside those of the mean, the median or the vote."""

from functools import partial
from typing import Any

import polars as pl

from mr_tbp import kinds
from mr_tbp.errors import InputError
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.truths import read_truths
from mr_tbp.kinds.values import readable
from mr_tbp.report.folder import Folder
from mr_tbp.report.known import check_shares_a_label
from mr_tbp.report.views import View, views_of
from mr_tbp.report.views.view import beside_baseline, not_scored
from mr_tbp.report.words import TITLES, count, figure, named, near


class Evaluation(dict[str, Any]):
    """The figures, as `--json` prints them. The views that made them go along, for the page."""

    views: list[View]


def evaluate(folder: Folder, source: Any = None, **spelling: Any) -> Evaluation:
    """Score results by task against known truths, leaving out the gold, or else against the gold."""
    if source is None and not folder.run.get("gold_tasks"):
        raise no_gold(folder)
    known, left_out = None, dict[str, int]()
    if source is not None:
        several, labels = kinds.named(folder.kind).several_known, folder.labels
        known = read_truths(source, folder.kind, several, labels, ReadOptions(**spelling))
        known, left_out = scorable(folder, folder.tasks, folder.run["tasks"], known, source)
        if several:  # Classes and tags.
            check_shares_a_label(known["known"], labels, folder.run["tasks"], str(source))
    views = views_of(folder, known)
    parts = [view.measured for view in views if view.measured and (view.known is None) == (known is None)]
    scored = sum(part["tasks"] for part in parts)
    evaluation = Evaluation(model=folder.model, scored=scored, left_out=left_out, parts=parts)
    evaluation.views = views
    return evaluation


def no_gold(folder: Folder) -> InputError:
    return InputError(f"the fit in {folder.address} has no gold task to score; give known truths")


def scorable(
    folder: Folder, results: pl.LazyFrame, size: int, known: pl.DataFrame, source: Any
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The known truths that can be scored, and how many cannot, by reason.

    `results` cover `size` tasks or items, and `known` is what `read_truths` read from `source`.
    """
    unit = kinds.named(folder.kind).subject
    known = known.rename({"task": unit, "truth": "known"})
    states = results.group_by(unit).agg(
        answered=pl.col("claims").first() > 0, given=pl.col("gold").first().is_not_null()
    )
    found = known.select(unit).unique().lazy().join(states, on=unit, how="left").collect()
    usable = found.filter(pl.col("answered") & ~pl.col("given")).select(unit)
    if usable.is_empty():
        if found["given"].any():
            raise InputError(
                f"every known {unit} in {source} was given to the fit as gold; use other {unit}s"
            )
        question = f"is {readable(known[unit][0])!r} spelled as in the claims?"
        raise InputError(f"no {unit} in {source} has an answer in {folder.address}; {question}")
    return known.join(usable, on=unit, how="semi"), {
        "given_as_gold": found.filter(pl.col("answered") & pl.col("given")).height,
        "without_claims": found.filter(~pl.col("answered")).height,
        "not_in_results": found["answered"].null_count(),
        "not_in_truth_file": size - found["answered"].count(),
    }


def score_rows(part: dict[str, Any]) -> list[list[str]]:
    """A heading row, then one row per method."""
    scores = part["scores"]
    measures = [name for name in TITLES if any(row.get(name) is not None for row in scores.values())]
    rows = {method: [figure(name, row.get(name)) for name in measures] for method, row in scores.items()}
    heading = ["", *(TITLES[name] for name in measures)]
    if part.get("intervals"):
        heading.append(f"95% interval of {TITLES[part['measure']]}")
        for method, ends in part["intervals"].items():
            rows[method].append(" to ".join(figure(part["measure"], end) for end in ends))
    return [heading, *([method, *cells] for method, cells in rows.items())]


def figure_rows(part: dict[str, Any]) -> list[list[str]]:
    """A heading row, then one row per figure to publish."""
    rows = []
    for each in part["figures"]:
        name = f"share of {named(each['label'])}" if "label" in each else each["figure"]
        step = (each["high"] - each["low"]) / 2 or each["estimate"] / 1000
        show = "{:.1%}".format if "label" in each else partial(near, step=step)
        spans = (" to ".join(map(show, ends)) for ends in ((each["low"], each["high"]), each["known_alone"]))
        rows.append([name, show(each["estimate"]), *spans, show(each["answers_alone"])])
    return [["", "estimate", "95% interval", "known truths alone", "answers alone"], *rows]


def figures_caption(part: dict[str, Any]) -> str:
    tasks = count(part["figures"][0]["tasks"], "answered task")
    if part["tasks"] == part["figures"][0]["tasks"]:
        return f"Over all {tasks}. Each has a known truth, so these figures are exact."
    start = f"Over all {tasks}, corrected by the known truths."
    if all(each["looks_random"] for each in part["figures"]):
        return f"{start} This holds if those were drawn at random."
    return f"{start} Those are unlike the other tasks, so they were not drawn at random: do not publish this."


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


def aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in rows]


def as_text(evaluation: dict[str, Any]) -> str:
    lines = []
    for part in evaluation["parts"]:
        name = "" if part["property"] is None else f"{named(part['property'])}: "
        lines += [
            f"{name}{count(part['tasks'], evaluation.get('unit', 'task'))} scored",
            *aligned(score_rows(part)),
        ]
        lines += beside_baseline(part) if "baseline" in part else []
        lines += [not_scored(evaluation["model"]), ""] if not part.get("of_model", True) else [""]
        if part.get("figures"):
            lines += [figures_caption(part), *aligned(figure_rows(part)), ""]
    return "\n".join([*lines, *left_out_lines(evaluation)]).rstrip()
