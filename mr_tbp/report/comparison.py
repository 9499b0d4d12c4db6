"""Models ranked on the same known truths, and what to make of it."""

from typing import Any, NamedTuple

import polars as pl

from mr_tbp.report.evaluation import aligned
from mr_tbp.report.folder import Folder
from mr_tbp.report.intervals import MEASURES, Losses, versus
from mr_tbp.report.views import views_of
from mr_tbp.report.words import TITLES, count, figure, named

_WORDS = {"better": "better", "worse": "worse", "same": "the same", "unclear": "cannot tell"}


class Trial(NamedTuple):
    """One fit's results on one property."""

    property: str | None
    measure: str
    baseline: str
    plain_model: str | None  # The model whose answers are the baseline's.
    losses: pl.DataFrame  # task; amount and size; plain_amount and plain_size, of the baseline.


def trial(folder: Folder, hidden: pl.DataFrame) -> list[Trial]:
    """`hidden` has the columns task and truth."""
    answered = folder.tasks.filter(pl.col("claims") > 0).select("task").collect()
    known = hidden.join(answered, on="task", how="semi").rename({"truth": "known"})
    trials = []
    for view in views_of(folder, known):
        if view.known is not None:
            rows, baseline = view.checked, view.kind.baselines[-1]
            ours, plain = view.losses(rows, "truth"), view.losses(rows, baseline)
            columns = ours._asdict() | {f"plain_{name}": each for name, each in plain._asdict().items()}
            trials.append(
                Trial(
                    view.name, view.measure, baseline, view.kind.plain_model, rows.select("task", **columns)
                )
            )
    return trials


def ranked(trials: dict[str, list[Trial]], default: str) -> list[dict[str, Any]]:
    """A part per property. Models that read it as another kind than the default does are left out."""
    parts = []
    for first in trials.get(default) or next(iter(trials.values())):
        tables = {
            model: pl.concat(own).sort("task")
            for model, found in trials.items()
            if (own := [each.losses for each in found if each[:2] == first[:2]])
        }
        parts.append(_part(first, tables, default))
    return parts


def _part(first: Trial, tables: dict[str, pl.DataFrame], default: str) -> dict[str, Any]:
    measure, tasks = MEASURES[first.measure], first.losses.sort("task")
    losses = {model: Losses(*table["amount", "size"].to_numpy().T) for model, table in tables.items()}
    baseline = first.plain_model if first.plain_model in losses else first.baseline
    plain = losses.setdefault(baseline, Losses(*tasks["plain_amount", "plain_size"].to_numpy().T))
    own = [model for model in losses if model.split()[0] == default]  # With and without gold.
    # The best of many looks better than it is, so the others' tests share their chance of a false alarm.
    rivals = max(len(losses) - 1, 1)
    order = sorted(losses, key=lambda model: (-measure.sign * losses[model].ratio, model != default))
    rows = [
        {
            "model": model,
            "score": losses[model].ratio ** measure.power,
            "interval": measure.interval(losses[model]) if len(tasks) > 1 else None,
            "versus_baseline": versus(losses[model], plain, measure.sign, 1 if model in own else rivals),
        }
        for model in order
    ]
    # Stay with the default, with or without gold, unless another is clearly better.
    home = next((model for model in order if model in own), order[0])
    clear = [
        model for model in order if versus(losses[model], losses[home], measure.sign, rivals) == "better"
    ]
    return {
        "property": first.property,
        "tasks": len(tasks),
        "measure": first.measure,
        "baseline": baseline,
        "best": order[0],
        "recommended": clear[0] if clear else home,
        "models": rows,
    }


def as_text(comparison: dict[str, Any]) -> str:
    lines = []
    for part in comparison["parts"]:
        measure, baseline = part["measure"], part["baseline"]
        rows = [
            [
                row["model"],
                figure(measure, row["score"]),
                " to ".join(figure(measure, end) for end in row["interval"] or ()),
                "" if row["model"] == baseline else _WORDS[row["versus_baseline"]],
            ]
            for row in part["models"]
        ]
        name = "" if part["property"] is None else f"{named(part['property'])}: "
        lines.append(f"{name}{count(part['tasks'], 'gold task')}, each hidden from the fit that answered it")
        lines += [
            *aligned([["", TITLES[measure], "95% interval", f"against the {baseline}"], *rows]),
            _advice(part),
            "",
        ]
    lines += [f"Not tried: {model} ({reason})." for model, reason in comparison["skipped"].items()]
    return "\n".join(lines).rstrip()


def _advice(part: dict[str, Any]) -> str:
    chosen, best, baseline = part["recommended"], part["best"], part["baseline"]
    verdict = next(row["versus_baseline"] for row in part["models"] if row["model"] == chosen)
    beside = {
        "better": f" It beats the {baseline}.",
        "worse": f" It loses to the {baseline}.",
        "same": f" It scores the same as the {baseline}.",
        "unclear": f" This gold cannot tell it from the {baseline}.",
    }
    lead = "" if best == chosen else f" The lead of {best} may be chance."
    return f"Use {chosen}.{beside[verdict] * (chosen != baseline)}{lead}"
