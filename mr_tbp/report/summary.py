"""The report's findings in a few lines, for the end of a fit."""

import shlex
from pathlib import Path

from mr_tbp.report import findings
from mr_tbp.report.analysis import analysis_of
from mr_tbp.report.folder import Folder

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
    return _laid_out([*analysis_of(results).summary_lines(judged), ("More", more_line)])


def _laid_out(lines: list[tuple[str, str]]) -> str:
    return "\n".join(f"{label:9}{text}" for label, text in lines)
