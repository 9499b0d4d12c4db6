"""A finished run, and its output folder."""

import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp import __version__, catalog
from mr_tbp.api import checkpoints
from mr_tbp.api.plan import Plan
from mr_tbp.api.publishing import check_remote, publish
from mr_tbp.api.subjects import Subject, subject_of
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.engines.engine import Engine
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.io.remote.stores import is_remote
from mr_tbp.io.write.folder import check_names
from mr_tbp.io.write.outputs import check_folder, write_outputs
from mr_tbp.results.tables import truth_columns
from mr_tbp.storage.fit import Fit


@dataclass
class Run:
    """A finished fit whose engine still holds the claims."""

    plan: Plan
    claims: ClaimSource
    engine: Engine
    summary: ClaimSummary
    fit: Fit
    began: float

    @property
    def subject(self) -> Subject:
        return subject_of(self.fit.kind)

    def results(self, detailed: bool = True) -> Iterator[pl.DataFrame]:
        return self.subject.results(self.engine, self.fit, self.summary, detailed)

    def record(self) -> dict[str, Any]:
        """The content of `run.json`."""
        fit, counts = self.fit, self.summary.counts
        limits = {name: fit.notes.get(name) for name in ("max_rounds", "tol")}
        return {
            "version": __version__,
            "model": catalog.name_of(fit.model),
            "type": fit.kind,
            "runner": self.plan.runner,
            "settings": asdict(fit.model) | limits | {"round": fit.round_truths},
            "rounds": len(fit.notes.get("objective", ())),
            "sample_rounds": fit.notes.get("sample_rounds", 0),
            **self.engine.record(),
            "converged": fit.notes.get("converged"),
            "objective": list(fit.notes.get("objective", ())),
            "rows_read": self.claims.tally.rows_read,
            "rows_left_out": dict(self.claims.tally.left_out),
            "repeats_merged": counts.rows - counts.claims,
            "claims": counts.claims,
            "tasks": counts.tasks + counts.unclaimed,
            "tasks_without_claims": counts.unclaimed,
            "gold_tasks": counts.gold,
            "workers": len(self.summary.workers),
            **({"anonymous": True} if self.claims.anonymous else {}),
            "learned": fit.model.describe(fit.parameters, fit.labels),
            "seconds": round(time.monotonic() - self.began, 3),
        }

    def write(self, output: Path | str, form: str = "csv") -> None:
        fit, folder = self.fit, folder_of(output)
        tables = fit.model.tables(fit.parameters, fit.workers, fit.labels) | self.claims.tables()
        if not is_remote(folder):
            inputs = [*self.claims.paths, *_fact_files(self.plan)]
            check_names(Path(folder), [checkpoints.CHECKPOINT], inputs)
            write_outputs(Path(folder), fit, self.results(), tables, self.record, form, inputs)
            Path(folder, checkpoints.CHECKPOINT).unlink(missing_ok=True)
            return
        written = self.engine.write_tables(fit, folder, form) if self.subject.in_blocks else None
        nothing = pl.DataFrame(schema=dict.fromkeys([*truth_columns(fit.kind), "row"], pl.String))
        with tempfile.TemporaryDirectory(prefix="mr-tbp-outputs-") as local:
            write_outputs(
                Path(local), fit, [nothing] if written else self.results(), tables, self.record, form
            )
            publish(Path(local), folder, written or [])


def check_output(output: Path | str, form: str, claims: ClaimSource, plan: Plan) -> None:
    """Raise before the fit any error that `Run.write` would raise after it."""
    folder = folder_of(output)
    if is_remote(folder):
        check_remote(folder, form, list(filter(is_remote, [*claims.source, *plan.facts])))
    elif "://" in folder:
        raise InputError(f"{folder} is neither a folder on this machine, nor s3:// or hdfs://")
    elif Path(folder, "stream.lock").exists():
        raise InputError(f"{folder} holds a stream's state, which this would replace; give another -o")
    else:
        local = [source for source in claims.source if not is_remote(source)]
        check_folder(Path(folder), form, [*local, *_fact_files(plan)])


def folder_of(output: Path | str) -> str:
    return str(output).removesuffix("/") if is_remote(output) else str(output)


def _fact_files(plan: Plan) -> list[str | os.PathLike[str]]:
    return [given for given in plan.facts if isinstance(given, str | os.PathLike)]
