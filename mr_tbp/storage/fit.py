"""A model with its parameters and whom they belong to: the content of the parameter file."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from mr_tbp import __version__, catalog
from mr_tbp.core.block import Block
from mr_tbp.core.contract import PART_MARK, Model, Parameters, Statistics, Tables
from mr_tbp.core.loop import Progress
from mr_tbp.core.names import NameIndex
from mr_tbp.storage import archive
from mr_tbp.storage.migration import migrated

FORMAT, VERSION = "mr-tbp parameters", 2
FILE_NAME = "parameters.npz"


@dataclass(frozen=True)
class Fit:
    model: Model
    kind: str
    parameters: Parameters
    workers: NameIndex
    worker_claims: np.ndarray
    labels: NameIndex
    round_truths: bool = False
    # What a run needs to go on, and prediction does not: JSON values, and `archive` items.
    notes: dict[str, Any] = field(default_factory=dict)
    state: archive.Items = field(default_factory=dict)

    def bind(self, block: Block) -> Parameters:
        """Tell the block where its workers and labels stand in this fit; give their parameters."""
        block.bind(self.workers, self.labels)
        return (
            self.needed if block.workers is self.workers else self.model.adopt(self.needed, block.worker_rows)
        )

    @property
    def needed(self) -> Parameters:
        """Those that mappers and reducers read."""
        workers, read = self.parameters.workers, self.model.task_tables
        tables = {name: workers[name] for name in workers if not read or name.partition(PART_MARK)[0] in read}
        return Parameters(tables, self.parameters.shared)

    def e_step(self, block: Block) -> Statistics:
        """The statistics' rows belong to `block.worker_rows`."""
        return self.model.e_step(self.bind(block), block) if len(block) else Statistics({})

    def m_step(self, rows: np.ndarray, statistics: Tables) -> Tables:
        return self.model.reduce(statistics, self.needed.take(rows))

    def at(self, parameters: Parameters) -> "Fit":
        return replace(self, parameters=parameters)

    @property
    def progress(self) -> Progress:
        """Where the loop stood when this was stored."""
        notes, history = self.notes, (tuple(self.state.get(name, ())) for name in ("targets", "residuals"))
        return Progress(
            self.parameters, tuple(notes["objective"]), notes["change"], notes["converged"], *history
        )

    def with_progress(self, progress: Progress) -> "Fit":
        notes = {"objective": progress.objective, "change": progress.change, "converged": progress.converged}
        history = {"targets": np.array(progress.targets), "residuals": np.array(progress.residuals)}
        state = {} if progress.converged else history
        return replace(self, parameters=progress.parameters, notes=self.notes | notes, state=state)

    def write(self, target: Path | IO[bytes]) -> None:
        header = {
            "written_by": __version__,
            "model": catalog.name_of(self.model),
            "settings": asdict(self.model),
            "kind": self.kind,
            "round": self.round_truths,
            "notes": self.notes,
        }
        items = {"workers": self.workers.names, "claims": self.worker_claims, "labels": self.labels.names}
        items |= archive.prefixed("worker", self.parameters.workers)
        items |= archive.prefixed("shared", self.parameters.shared)
        archive.write(target, FORMAT, VERSION, header, items | archive.prefixed("state", self.state))

    @classmethod
    def read(cls, source: Path | IO[bytes]) -> "Fit":
        header, items = archive.read(source, FORMAT, VERSION)
        model, state = catalog.create(header["model"], header["settings"]), archive.section("state", items)
        parameters = Parameters(archive.section("worker", items), archive.section("shared", items))
        if header["version"] < VERSION:
            parameters, state = migrated(model, header["version"], parameters, items["claims"], state)
        return cls(
            model,
            header["kind"],
            parameters,
            NameIndex.of(items["workers"]),
            items["claims"],
            NameIndex.of(items["labels"]),
            header["round"],
            header["notes"],
            state,
        )
