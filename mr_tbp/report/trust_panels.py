"""The page's panels on whether the batch can be used."""

from typing import Any

from mr_tbp.report import charts
from mr_tbp.report.evaluation import figure_rows, figures_caption, left_out_lines, score_rows
from mr_tbp.report.folder import Folder
from mr_tbp.report.markup import Markup, figures_table, panel, table, tag, with_code
from mr_tbp.report.views import View
from mr_tbp.report.views.view import not_scored
from mr_tbp.report.words import MEANINGS, count


def trust_panels(folder: Folder, views: list[View], evaluation: dict[str, Any] | None) -> list[Any]:
    left_out = left_out_lines(evaluation) if evaluation else []
    checks = [_measured_panels(view, view.measured, left_out) for view in views if view.measured]
    return [checks or _unchecked_panel(), _alpha_panel(views), *_run_panels(folder)]


def _measured_panels(view: View, measured: dict[str, Any], left_out: list[str]) -> list[Markup]:
    scores = measured["scores"]
    if view.known is not None:
        title, lines = (
            "Error against known truths",
            [f"{count(measured['tasks'], 'task')} scored.", *left_out],
        )
    else:
        title = "Error against gold"
        lines = [f"On {count(measured['tasks'], 'gold task')}, each answered without its own gold."]
        if not measured["of_model"]:
            lines.append(not_scored(view.folder.model))
    lines += [words for name, words in MEANINGS.items() if any(name in row for row in scores.values())]
    panels = [panel(view.titled(title), " ".join(lines), figures_table(score_rows(measured)), wide=True)]
    if measured["figures"]:
        caption = f"{figures_caption(measured)} The method is prediction-powered inference."
        panels.append(
            panel(
                view.titled("The figure to publish"), caption, figures_table(figure_rows(measured)), wide=True
            )
        )
    return panels


def _unchecked_panel() -> Markup:
    risk = (
        "Nothing here was checked against a known answer, or gold. If everyone misreads the instructions or "
        "undercounts alike, they agree, the model is confident, and the answers are still wrong."
    )
    remedy = (
        "Give known answers to `fit --gold FILE` or `report --truth FILE`. This page then measures "
        "the error, and gives the total, mean or class shares with an interval."
    )
    return panel("Error against gold", None, tag("p", risk), tag("p", with_code(remedy)))


def _alpha_panel(views: list[View]) -> Markup | None:
    alphas = [(view.name or "alpha", view.agreement.alpha) for view in views if view.agreement]
    rows = [
        (name, max(alpha, 0), f"{round(alpha, 3) + 0.0:.3f}") for name, alpha in alphas if alpha is not None
    ]
    caption = (
        "Krippendorff's alpha is 1 if all agree and 0 by chance; 0.8 is the usual bar. It judges "
        "single claims as they came, so the pooled answers can be much better, and wild numbers can sink it."
    )
    return panel("Agreement", caption, charts.bars(rows, 1)) if rows else None


def _run_panels(folder: Folder) -> list[Markup | None]:
    run = folder.run
    facts = {"rows read": run.get("rows_read")}
    facts |= {
        f"left out: {why.replace('_', ' ')}": rows for why, rows in run.get("rows_left_out", {}).items()
    }
    facts |= {
        name.replace("_", " "): run.get(name)
        for name in ("repeats_merged", "tasks_without_claims", "gold_tasks")
    }
    rows = ([name, f"{amount:,}"] for name, amount in facts.items() if amount is not None)
    listing = table(["", "count"], rows, "lr")
    if not run.get("rounds"):
        return [panel("What went in", None, listing)]
    outcome = "converged" if run["converged"] else "did not converge"
    caption = f"The fit {outcome} in {count(run['rounds'], 'round')}"
    caption += f", after {run['sample_rounds']} on a sample." if run.get("sample_rounds") else "."
    if not run["converged"]:
        caption += " Go on with --resume and a larger --max-rounds."
    objective = [] if None in run["objective"] else run["objective"]
    if len(objective) < 2:
        return [panel("Convergence, and what went in", caption, listing)]
    chart = charts.line([value - objective[0] for value in objective], "round", "gain in fit (the objective)")
    return [panel("Convergence", caption, chart), panel("What went in", None, listing)]
