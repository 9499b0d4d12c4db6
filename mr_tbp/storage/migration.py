"""Parameter files and stream state of an earlier format version, in today's terms."""

from typing import Protocol, runtime_checkable

import numpy as np

from mr_tbp.core.contract import Model, Parameters
from mr_tbp.storage import archive

# What a run's state holds in the terms of its model: the acceleration's history, and a stream's sums.
_OF_THE_MODEL = "targets", "residuals", "sums/", "recent/", "totals/"


@runtime_checkable
class Migrates(Protocol):
    """A model whose tables have changed since a release."""

    def from_version(self, version: int, parameters: Parameters, worker_claims: np.ndarray) -> Parameters:
        """Today's parameters, from those stored in this earlier version. The same object if alike."""


def migrated(
    model: Model, version: int, stored: Parameters, worker_claims: np.ndarray, state: archive.Items
) -> tuple[Parameters, archive.Items]:
    """A stream's sums are made again from the new parameters, at the weight that they had."""
    if not (isinstance(model, Migrates) and stored.shared):
        return stored, state
    parameters = model.from_version(version, stored, worker_claims)
    if parameters is stored:
        return stored, state
    kept = {name: item for name, item in state.items() if not name.startswith(_OF_THE_MODEL)}
    for name in "recent", "sums":
        if f"{name}_weight" in state:
            sums = model.statistics(parameters, state[f"{name}_weight"])
            kept |= archive.prefixed(name, sums.workers)
            kept |= archive.prefixed("totals", {key: np.asarray(total) for key, total in sums.totals.items()})
    return parameters, kept
