import numpy as np
import pytest

import mr_tbp
from mr_tbp.core import loop
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.engines.start import first_fit
from mr_tbp.models.paper.tbp_original import TBPOriginal
from tests.support import block_of, crowd, rmse


def test_it_ends_at_a_fixed_point_of_the_printed_equations():
    block = block_of(crowd(tasks=1500, workers=15)[0])
    model = TBPOriginal()
    start = first_fit(model, "numeric", ClaimSummary.of(block), block).parameters
    progress = loop.refine(model, start, block, 3000, 1e-8)
    assert np.diff(progress.objective).min() > -1e-6
    end = progress.parameters
    z = model.truths(end, block)["truth"]

    x, task = block.value[:, None], block.task
    h, precision = (end.workers[name][block.worker] for name in ("bias", "precision"))
    error = x - z[task, None] - h
    gamma = end.shared["share"] * np.exp(block.sum_by_task(np.log(precision) - precision * error**2) / 2)
    gamma /= gamma.sum(axis=1, keepdims=True)
    centre = block.medians()
    prior = block.sizes**2 / block.sum_by_task((block.value - centre[task]) ** 2)

    def by_worker(table):
        return np.stack([block.sum_by_worker(column) for column in (gamma[task] * table).T], axis=1)

    def by_task(table):
        return (gamma * block.sum_by_task(table)).sum(axis=1)

    assert end.shared["share"] == pytest.approx(gamma.mean(axis=0), abs=1e-5)
    assert end.workers["bias"] == pytest.approx(by_worker(x - z[task, None]) / by_worker(1), abs=1e-4)
    expected = (by_worker(1) / 2 + 1e-4) / (by_worker(error**2) / 2 + 1e-4)
    assert end.workers["precision"] == pytest.approx(expected, rel=1e-4)
    assert z == pytest.approx(
        (prior * centre + by_task(precision * (x - h))) / (prior + by_task(precision)), abs=1e-3
    )


def test_it_rounds_and_beats_the_median():
    claims, truths = crowd(tasks=3000, workers=30)
    estimates = mr_tbp.TBPOriginal().fit_predict(claims)
    assert (estimates == estimates.round()).all()
    assert rmse(estimates, truths) < 0.85 * rmse(mr_tbp.Median().fit_predict(claims), truths)
