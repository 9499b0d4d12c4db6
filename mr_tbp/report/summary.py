"""The report's findings in a few lines, for the end of a fit."""

import shlex
from pathlib import Path

from mr_tbp.kinds.values import readable
from mr_tbp.report import findings
from mr_tbp.report.findings import Profile
from mr_tbp.report.folder import Folder
from mr_tbp.report.ranking.findings import summary_lines

_PROPERTIES = 6
_REMOTE_BYTES = 1 << 28  # A summary is not worth fetching more.


def summary(folder: Path | str) -> str:
    results = Folder(folder)
    workers = findings.whom_to_stop(results)
    place = shlex.quote(results.address)
    more_line = f"mr-tbp report {place}; mr-tbp next {place} --budget N"
    if results.remote_bytes > _REMOTE_BYTES:
        large = f"The tasks' details are {results.remote_bytes / 1e9:,.1f} GB, and stay on the cluster."
        return _laid_out([("Answers", large), ("Workers", workers.headline), ("More", more_line)])
    if results.kind == "pairwise":
        judges = [("Workers", workers.headline), *(("", note) for note in workers.notes[:1])]
        return _laid_out([*summary_lines(results), *judges, ("More", more_line)])
    lines = []
    for part in results.parts[:_PROPERTIES]:
        profile = Profile(results, part)
        answers, trust = findings.answers(profile), findings.trust(profile)
        if part.name is not None:
            lines.append(("", f"{readable(part.name)}: {answers.headline} {trust.headline}"))
            continue
        more = findings.more_labels(profile)
        lines += [("Answers", answers.headline), ("Tasks", " ".join([more.headline, *more.notes]))]
        lines += [("Trust", trust.headline), *(("", note) for note in trust.notes)]
    if results.parts[0].name is not None:
        lines[0] = "Answers", lines[0][1]
        if len(results.parts) > _PROPERTIES:
            lines.append(("", f"And {len(results.parts) - _PROPERTIES:,} more."))
        if not results.run.get("gold_tasks"):
            lines.append(("Trust", findings.UNCHECKED))
    lines += [("", warning) for warning in findings.run_warnings(results.run)]
    lines += [("Workers", workers.headline), *(("", note) for note in workers.notes[:1])]
    return _laid_out([*lines, ("More", more_line)])


def _laid_out(lines: list[tuple[str, str]]) -> str:
    return "\n".join(f"{label:9}{text}" for label, text in lines)
