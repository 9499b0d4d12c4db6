"""A fit from scratch on the tasks of the warm-up. It touches nothing shared, so it may run in a thread."""

import numpy as np
import polars as pl

from mr_tbp.core import loop
from mr_tbp.core.block import leading
from mr_tbp.core.contract import Model, Parameters
from mr_tbp.core.online import Recursive
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.engines.online.closed import ClosedTasks, Names
from mr_tbp.engines.online.state import OnlineState
from mr_tbp.engines.online.tables import Sums, plain, scaled, spread
from mr_tbp.engines.start import first_fit

_CLAIM_ROUNDS = 2 * 10**7  # Claims times rounds, at most.


def refit(model: Model, kind: str, half_life: float | None, tasks: ClosedTasks, names: Names) -> OnlineState:
    whole, _ = tasks.merged()
    # In order of key, the first tasks are the random sample that models start from.
    shuffled = whole.take(np.argsort(whole.keys))
    block, rows = names.block(shuffled, shuffled.stand_in_names().cast(pl.String))
    fit = first_fit(
        model, kind, ClaimSummary.merge([ClaimSummary.of(block)]), leading([block], model.sample_claims)
    )
    fit.bind(block)
    parameters, recursive = model.adopt(fit.parameters, block.worker_rows), isinstance(model, Recursive)
    if not recursive:
        rounds = min(model.max_rounds, max(10, _CLAIM_ROUNDS // block.claims))
        parameters = loop.refine(model, parameters, block, rounds, model.tol).parameters
    statistics, size = model.e_step(parameters, block), int(rows.max()) + 1
    claims = np.bincount(rows, np.rint(block.claims_by_worker))
    sums = Sums(spread(statistics.workers, rows, size), claims.copy())
    parameters = Parameters(spread(parameters.workers, rows, size), parameters.shared)
    known = model, half_life, parameters, fit.labels
    if not recursive and not half_life:
        return OnlineState(*known, claims, sums, plain(statistics.totals))

    # Here the order of the tasks matters, which a batch fit ignores. So it is only the starting point.
    nothing = Sums(scaled(sums.tables, 0.0), np.zeros(size))
    learned = OnlineState(*known, np.zeros(size), nothing, scaled(plain(statistics.totals), 0.0), recent=sums)
    while whole.claims:
        count = len(whole) if recursive else min(len(whole), learned.drift_tasks())
        learned.step(whole.part(0, count), ClosedTasks.none(), names, finish=False)
        whole = whole.part(count)
    if not recursive:
        learned.finish()
    return learned
