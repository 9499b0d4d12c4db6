"""The sections of the report on results by task."""

from dataclasses import replace

from mr_tbp.report import findings
from mr_tbp.report.evaluation import Evaluation
from mr_tbp.report.findings import Finding, Sections
from mr_tbp.report.folder import Folder
from mr_tbp.report.task_panels import budget_panel, least_certain_panel, levels_panel
from mr_tbp.report.trust_panels import trust_panels
from mr_tbp.report.views import View
from mr_tbp.report.worker_panels import worker_panels
from mr_tbp.results.shown import SHOWN_PROPERTIES


def task_sections(
    folder: Folder, workers: Finding, views: list[View], evaluation: Evaluation | None
) -> Sections:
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
