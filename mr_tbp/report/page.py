"""The report: one offline page of under 5 MB, with the verdict first and the evidence after it."""

import base64
import hashlib
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from mr_tbp import __version__
from mr_tbp.errors import InputError
from mr_tbp.report import findings
from mr_tbp.report.changes import changes
from mr_tbp.report.evaluation import Evaluation
from mr_tbp.report.findings import Finding
from mr_tbp.report.folder import Folder
from mr_tbp.report.lookup import lookup
from mr_tbp.report.markup import Markup, tag, with_code
from mr_tbp.report.ranking.findings import ranking_sections
from mr_tbp.report.task_panels import budget_panel, least_certain_panel, levels_panel
from mr_tbp.report.trust_panels import trust_panels
from mr_tbp.report.views import View, views_of
from mr_tbp.report.words import count, named
from mr_tbp.report.worker_panels import worker_panels
from mr_tbp.results.shown import SHOWN_PROPERTIES
from mr_tbp.storage.atomic import replacing

_QUESTIONS = {
    "trust": "Can I trust this batch?",
    "answers": "What are the answers?",
    "workers": "Who needs a look?",
    "tasks": "Which tasks need more labels?",
    "changes": "What changed?",
}
_GENERATOR = '<meta name="generator" content="mr-tbp">'
_MOST_BYTES = 4_900_000
Sections = dict[str, tuple[Finding, list[Any]]]


def page(folder: Folder, evaluation: dict[str, Any] | None = None, since: Folder | None = None) -> str:
    """`evaluation` is what `evaluate` gave for this folder."""
    if isinstance(evaluation, Evaluation):
        views = evaluation.views
    else:
        views = views_of(folder) if folder.has_truths and not folder.by_item else []
    sections = _sections(folder, views, evaluation)
    if since:
        sections["changes"] = changes(folder, views, since)
    ordered = [(name, question, *sections[name]) for name, question in _QUESTIONS.items() if name in sections]
    title = f"Report on {named(folder.path.resolve().name)}"
    sizes = [
        count(folder.run[f"{noun}s"], noun)
        for noun in ("claim", "task", "worker")
        if f"{noun}s" in folder.run
    ]
    top = (
        tag("header", tag("h1", title), tag("p", " · ".join([*sizes, f"model {folder.model}"]))),
        tag("nav", (_card(name, question, finding) for name, question, finding, _ in ordered)),
    )
    evidence = [
        tag("section", tag("h2", question), tag("div", panels, class_="panels"), id=name)
        for name, question, _, panels in ordered
        if any(panels)
    ]
    style, script = (
        Markup(files(__package__).joinpath(name).read_text("utf-8")) for name in ("style.css", "lookup.js")
    )
    # The search gets the room that is left.
    search = lookup(folder, views, _MOST_BYTES - len("".join([*top, *evidence, style, script]).encode()))
    footer = tag(
        "footer", f"Made by mr-tbp {__version__}. This page holds ids and claims, so share it with care."
    )
    body = tag("body", tag("main", top, search, evidence, footer), tag("script", script))
    head = tag("head", _head(script), tag("title", title), tag("style", style))
    return "<!DOCTYPE html>" + tag("html", head, body, lang="en")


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


def _head(script: str) -> Markup:
    """The browser may make no request, and run no script but this one."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return Markup(
        f'<meta charset="utf-8">{_GENERATOR}'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
    )


def _card(name: str, question: str, finding: Finding) -> Markup:
    notes = tag("ul", (tag("li", note) for note in finding.notes))
    action = (
        tag("div", tag("strong", "Next: "), with_code(finding.action), class_="action")
        if finding.action
        else None
    )
    content = tag("h2", question), tag("p", finding.headline), notes, action
    return tag("a", content, href=f"#{name}", class_=f"{finding.tone} {name}")


def _sections(folder: Folder, views: list[View], evaluation: dict[str, Any] | None) -> Sections:
    workers = findings.who_needs_a_look(folder)
    if folder.by_item:
        return {"workers": (workers, worker_panels(folder)), **ranking_sections(folder, evaluation)}
    if not views:
        hint = "For the other questions, report on the output of `mr-tbp predict CLAIMS --from DIR`."
        answers = Finding("A stream prints its answers, and keeps none.", action=hint)
        return {"workers": (workers, worker_panels(folder)), "answers": (answers, [])}
    shown = views[:SHOWN_PROPERTIES]
    answers, more, trust = (
        findings.merged(list(each), [view.name for view in shown])
        for each in zip(*((view.answers(), view.more_labels(), view.trust()) for view in shown), strict=True)
    )
    if len(views) > len(shown):
        for finding in answers, trust:
            finding.notes.append(f"This page shows the first {len(shown)} of {len(views):,} properties.")
    trust.notes.extend(findings.run_warnings(folder.run))
    if folder.run.get("converged") is False and trust.tone != "warning":
        trust = replace(trust, tone="caution")
    if trust.tone == "warning" and "flag" in folder.workers.columns:
        note = "The model judges workers by answers that are often wrong, so a flag may mark a good worker."
        workers = replace(workers, notes=[*workers.notes, note], tone="caution")
    distances = [] if folder.run.get("anonymous") else [view.worker_panel() for view in shown]
    return {
        "trust": (trust, trust_panels(folder, shown, evaluation)),
        "answers": (answers, [view.answer_panels() for view in shown]),
        "workers": (workers, [*worker_panels(folder), *distances]),
        "tasks": (
            more,
            [*map(least_certain_panel, shown), levels_panel(folder), budget_panel(folder, shown)],
        ),
    }
