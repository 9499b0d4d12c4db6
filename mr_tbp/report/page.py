"""The report: one offline page of under 5 MB, with the verdict first and the evidence after it."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

from mr_tbp import __version__
from mr_tbp.errors import InputError
from mr_tbp.report import findings
from mr_tbp.report.analysis import analysis_of
from mr_tbp.report.changes import changes
from mr_tbp.report.evaluation import Evaluation
from mr_tbp.report.findings import Finding
from mr_tbp.report.folder import Folder
from mr_tbp.report.lookup import lookup
from mr_tbp.report.markup import Markup, tag, with_code
from mr_tbp.report.words import count, named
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


def page(folder: Folder, evaluation: Evaluation | None = None, since: Folder | None = None) -> str:
    """`evaluation` is what `evaluate` gave for this folder."""
    analysis = analysis_of(folder)
    views = evaluation.views if evaluation else analysis.views()
    sections = analysis.sections(findings.who_needs_a_look(folder), views, evaluation)
    if since:
        sections["changes"] = changes(folder, views, since)
    ordered = [(name, question, *sections[name]) for name, question in _QUESTIONS.items() if name in sections]
    title = f"Report on {named(folder.path.resolve().name)}"
    nouns = {"claims": "claim", "tasks": analysis.task_noun, "workers": "worker"}
    sizes = [count(folder.run[name], noun) for name, noun in nouns.items() if name in folder.run]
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
    """Write the page to a file, or as `report.html` in a folder. Only an earlier report is replaced."""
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
