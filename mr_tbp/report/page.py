"""The report: one page with no script and no request, whose size does not grow with the run."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from mr_tbp import __version__
from mr_tbp.errors import InputError
from mr_tbp.kinds.values import readable
from mr_tbp.report import charts, findings
from mr_tbp.report.allocation import advise
from mr_tbp.report.evaluation import Scores, left_out_lines, score_rows
from mr_tbp.report.findings import Finding, Profile
from mr_tbp.report.folder import Folder
from mr_tbp.report.markup import Markup, join, panel, table, tag
from mr_tbp.report.ranking.findings import ranking_sections
from mr_tbp.report.task_panels import answer_panels, least_certain_panel, levels_panel, titled
from mr_tbp.report.words import count
from mr_tbp.report.worker_panels import worker_panels
from mr_tbp.results.shown import SHOWN_PROPERTIES
from mr_tbp.storage.atomic import replacing

_QUESTIONS = {
    "answers": "What are the answers?",
    "workers": "Whom should I stop paying?",
    "tasks": "Which tasks need more labels?",
    "trust": "Can I trust this batch?",
}
_GENERATOR = '<meta name="generator" content="mr-tbp">'
_HEAD = Markup(
    f'<meta charset="utf-8">{_GENERATOR}<meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
Sections = dict[str, tuple[Finding, list[Any]]]


def page(folder: Folder, evaluation: dict[str, Any] | None = None) -> str:
    sections: Sections = {"workers": (findings.whom_to_stop(folder), worker_panels(folder))}
    if folder.kind == "pairwise":
        sections |= ranking_sections(folder, evaluation)
    elif folder.has_truths:
        sections |= _task_sections(folder, evaluation)
    else:
        hint = (
            "For the other questions, run mr-tbp predict with --from this folder, and report on its output."
        )
        sections["answers"] = Finding("A stream prints its answers, and keeps none.", [hint]), []
    ordered = [(name, question, *sections[name]) for name, question in _QUESTIONS.items() if name in sections]
    title = f"Report on {readable(folder.path.resolve().name)}"
    sizes = [
        count(folder.run[f"{noun}s"], noun)
        for noun in ("claim", "task", "worker")
        if f"{noun}s" in folder.run
    ]
    body = (
        tag("header", tag("h1", title), tag("p", " · ".join([*sizes, f"model {folder.model}"]))),
        tag("nav", (_card(name, question, finding) for name, question, finding, _ in ordered)),
        (
            tag("section", tag("h2", question), tag("div", panels, class_="panels"), id=name)
            for name, question, _, panels in ordered
            if any(panels)
        ),
        tag(
            "footer", f"Made by mr-tbp {__version__}. This page holds ids and claims, so share it with care."
        ),
    )
    style = Markup(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    return "<!DOCTYPE html>" + tag("html", head, tag("body", tag("main", body)), lang="en")


def save(text: str, target: Path) -> Path:
    """To a file, or as `report.html` in a folder. Only an earlier report is replaced."""
    if target.is_dir() or not (target.suffix or target.exists()):
        target /= "report.html"
    if target.exists():
        with target.open("rb") as earlier:
            if _GENERATOR.encode() not in earlier.read(200):
                raise InputError(f"{target} is not a report of mr-tbp; move it or give another -o")
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8")
    return target


def _card(name: str, question: str, finding: Finding) -> Markup:
    notes = tag("ul", (tag("li", note) for note in finding.notes))
    return tag(
        "a", tag("h2", question), tag("p", finding.headline), notes, href=f"#{name}", class_=finding.tone
    )


def _task_sections(folder: Folder, evaluation: dict[str, Any] | None) -> Sections:
    profiles = [Profile(folder, part) for part in folder.parts[:SHOWN_PROPERTIES]]
    known = (
        {part["property"]: (part["tasks"], part["scores"]) for part in evaluation["parts"]}
        if evaluation
        else {}
    )
    answers = findings.merged(list(map(findings.answers, profiles)), profiles)
    if len(folder.parts) > SHOWN_PROPERTIES:
        answers.notes.append(
            f"This page shows the first {SHOWN_PROPERTIES} of {len(folder.parts):,} properties."
        )
    more = findings.merged(list(map(findings.more_labels, profiles)), profiles)
    trust = findings.merged([findings.trust(each, known.get(each.part.name)) for each in profiles], profiles)
    tone = "warning" if folder.run.get("converged") is False else trust.tone
    trust = Finding(trust.headline, trust.notes + findings.run_warnings(folder.run), tone)
    checks = [_gold_panel(profile) for profile in profiles if profile.gold[0]]
    for profile in profiles:
        if evaluation and profile.part.name in known:
            tasks, scores = known[profile.part.name]
            caption = " ".join([f"{count(tasks, 'task')} scored.", *left_out_lines(evaluation)])
            checks.append(panel(titled(profile, "Error against known truths"), caption, _scores(scores)))
    return {
        "answers": (answers, list(map(answer_panels, profiles))),
        "tasks": (
            more,
            [*map(least_certain_panel, profiles), levels_panel(folder), _budget_panel(folder, profiles)],
        ),
        "trust": (trust, [*(checks or [_unchecked_panel()]), _alpha_panel(profiles), *_run_panels(folder)]),
    }


def _scores(scores: Scores) -> Markup:
    heading, *rows = score_rows(scores)
    return table(heading, rows, "l".ljust(len(heading), "r"))


def _gold_panel(profile: Profile) -> Markup:
    (tasks, scores), model = profile.gold, profile.folder.model
    caption = f"On {count(tasks, 'gold task')}, each answered without its own gold."
    if model not in scores:
        caption += f" The model {model} was told their answers, so it is not scored."
    return panel(titled(profile, "Error against gold"), caption, _scores(scores))


def _unchecked_panel() -> Markup:
    risk = (
        "Nothing here was checked against a known answer. If everyone misreads the instructions or "
        "undercounts alike, they agree, the model is confident, and the answers are still wrong."
    )
    remedy = "Settle some randomly chosen tasks yourself, and pass them to ", tag("code", "fit --gold FILE")
    return panel(
        "Error against gold",
        None,
        tag("p", risk),
        tag("p", remedy, " or ", tag("code", "report --truth FILE"), "."),
    )


def _alpha_panel(profiles: list[Profile]) -> Markup | None:
    rows = [
        (readable(each.part.name or ("interval" if each.numeric else "nominal")), each.alpha)
        for each in profiles
        if each.alpha is not None
    ]
    caption = (
        "Krippendorff's alpha is 1 if all agree and 0 by chance; 0.8 is the usual bar. It judges "
        "single claims as they came, so the pooled answers can be much better, and wild numbers can sink it."
    )
    meters = charts.bars([(name, max(alpha, 0), f"{round(alpha, 3) + 0.0:.3f}") for name, alpha in rows], 1)
    return panel("Agreement", caption, meters) if rows else None


def _budget_panel(folder: Folder, profiles: list[Profile]) -> Markup | None:
    if folder.run["gold_tasks"] >= folder.run["tasks"]:
        return None
    budget = int(float(f"{max(folder.run['claims'] / 10, 1):.1g}"))
    advice = advise(folder, budget)
    command = tag("code", f"mr-tbp next DIR --budget {budget}")
    lines = [
        *advice.expectations[: len(profiles)],
        join(command, f" lists the {count(len(advice.tasks), 'task')}."),
    ]
    return panel(
        "What more claims would buy",
        "A forecast. More claims do not mend an error that all share.",
        (tag("p", line) for line in lines),
    )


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
    chart = charts.line([value - objective[0] for value in objective], "round", "objective, less the first")
    return [panel("Convergence", caption, chart), panel("What went in", None, listing)]
