"""The start of a fit, on any engine."""

from dataclasses import replace

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Model, Parameters
from mr_tbp.core.loop import refine
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.storage.fit import Fit

_SAMPLE_ROUNDS = 60


def first_fit(model: Model, kind: str, summary: ClaimSummary, sample: Block) -> Fit:
    """The parameters for the first full round."""
    known = replace(summary, kind=kind, all_workers=len(summary.workers))
    if model.warm_start:
        known = replace(known, workers=sample.workers, worker_claims=sample.claims_by_worker)
    sample.bind(known.workers, known.labels)
    fit = Fit(
        model, kind, model.initialise(known, sample), known.workers, summary.worker_claims, known.labels
    )
    if not model.warm_start:
        return fit
    warmed = refine(
        model,
        fit.parameters,
        sample,
        _SAMPLE_ROUNDS,
        model.tol / (10 if sample.claims == summary.counts.claims else 1),
    )
    parameters = _for_all(fit.at(warmed.parameters), summary.workers)
    return replace(
        fit, parameters=parameters, workers=summary.workers, notes={"sample_rounds": warmed.rounds}
    )


def _for_all(fit: Fit, workers: NameIndex) -> Parameters:
    """From the sample's workers to the whole crowd."""
    model, shared = fit.model, fit.parameters.shared
    rows = np.full(len(workers), -1)
    rows[workers.find(fit.workers)] = np.arange(len(fit.workers))
    if 2 * len(fit.workers) > len(workers):
        return model.adopt(fit.parameters, rows)
    # The tables that no task reads would be mostly a newcomer's, and the first round replaces them.
    # So they repeat that one row, which takes no memory.
    repeated = {
        name: np.broadcast_to(row, (len(workers), *np.shape(row)))
        for name, row in model.newcomer(shared).items()
    }
    return Parameters(repeated | model.adopt(fit.needed, rows).workers, shared)
