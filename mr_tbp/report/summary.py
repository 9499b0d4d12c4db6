"""The report's findings in a few lines, for the end of a fit."""

import shlex
from pathlib import Path

from mr_tbp.report import findings
from mr_tbp.report.folder import Folder
from mr_tbp.report.ranking.findings import summary_lines
from mr_tbp.report.views import views_of
from mr_tbp.report.words import named

_PROPERTIES = 6
_REMOTE_BYTES = 1 << 28  # A summary is not worth fetching more.


def summary(folder: Path | str) -> str:
    results = Folder(folder)
    workers = findings.who_needs_a_look(results)
    place = shlex.quote(results.address)
    more_line = f"mr-tbp report {place}; mr-tbp next {place} --budget N"
    if results.remote_bytes > _REMOTE_BYTES:
        large = f"The tasks' details are {results.remote_bytes / 1e9:,.1f} GB, and stay on the cluster."
        return _laid_out([("Answers", large), ("Workers", workers.headline), ("More", more_line)])
    judged = [("Workers", workers.headline), *(("", note) for note in workers.notes[:1])]
    if results.by_item:
        return _laid_out([*summary_lines(results), *judged, ("More", more_line)])
    lines, action = [], []
    for view in views_of(results)[:_PROPERTIES]:
        answers, trust = view.answers(), view.trust()
        if view.name is not None:
            checked = [trust.headline, *trust.notes[:-1]] if view.measured else trust.notes[-1:]
            lines.append(("", " ".join([f"{named(view.name)}:", answers.headline, *checked])))
            continue
        more = view.more_labels()
        lines += [("Answers", answers.headline), ("Tasks", " ".join([more.headline, *more.notes]))]
        lines += [("Trust", trust.headline), *(("", note) for note in trust.notes)]
        action = [("Next", trust.action.replace("`", "").replace("DIR", place))]
    if results.parts[0].name is not None:
        lines[0] = "Answers", lines[0][1]
        if len(results.parts) > _PROPERTIES:
            lines.append(("", f"And {len(results.parts) - _PROPERTIES:,} more."))
        if not results.run.get("gold_tasks"):
            lines.append(("Trust", findings.UNCHECKED))
    lines += [("", warning) for warning in findings.run_warnings(results.run)]
    return _laid_out([*lines, *judged, *action, ("More", more_line)])


def _laid_out(lines: list[tuple[str, str]]) -> str:
    return "\n".join(f"{label:9}{text}" for label, text in lines)
