"""The start of a fit, on any engine."""

from dataclasses import replace

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Model
from mr_tbp.core.loop import refine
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
    parameters = model.adopt(warmed.parameters, sample.workers.find(summary.workers))
    return replace(
        fit, parameters=parameters, workers=summary.workers, notes={"sample_rounds": warmed.rounds}
    )
