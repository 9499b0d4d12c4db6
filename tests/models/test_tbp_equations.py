"""With default settings, the kernels of `tbp` equal the plain form of its equations."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from mr_tbp.core.contract import Parameters
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.engines.start import first_fit
from mr_tbp.models.tbp import TBP, exact, start
from mr_tbp.models.tbp.constants import Constants
from mr_tbp.models.tbp.posterior import Anchors, Posterior
from mr_tbp.models.tbp.scale import Scale
from tests import tbp_reference as reference
from tests.number_crowds import make
from tests.support import block_of, crowd

SCALES = {
    "paper": "bounded",
    "guesses": "log",
    "of all sizes": "log",
    "half empty": "log",
    "a third in league": "plain",
    "a few tiny": "plain",
    "noise and tenfold slips": "plain",
    "fine ratings": "plain",
}


@pytest.fixture(scope="module", params=SCALES)
def fitted(request):
    name = request.param
    claims = crowd(tasks=400, workers=20)[0] if name == "paper" else pl.from_pandas(make(name).claims)
    block = block_of(claims.cast({"task": pl.String, "worker": pl.String}))
    fit = first_fit(TBP(), "numeric", ClaimSummary.of(block), block)
    assert Scale.of(fit.parameters.shared).name == SCALES[name]
    return fit.parameters, block


def claims_of(block):
    cuts = block.starts[1:-1]
    return zip(np.split(block.value, cuts), np.split(block.worker, cuts), strict=True)


def posterior_of(parameters, block):
    return Posterior(parameters, block, parameters.workers["trust"], True, Constants())


def test_the_estimates(fitted):
    parameters, block = fitted
    plain = [reference.task(x, worker, parameters) for x, worker in claims_of(block)]
    for name, found in posterior_of(parameters, block).estimates()._asdict().items():
        assert found == pytest.approx([task[name] for task in plain], rel=1e-7, abs=1e-8), name


@pytest.mark.parametrize("gold", [False, True])
def test_the_sums(fitted, gold):
    parameters, block = fitted
    anchors = Scale.of(parameters.shared).forward(block.medians()) + 0.5
    anchors[np.arange(len(block)) % 3 > 0] = np.nan
    sums, levels = np.zeros_like(parameters.workers["sums"]), 0
    for (x, worker), anchor in zip(claims_of(block), anchors, strict=True):
        task = reference.task(x, worker, parameters, anchor if gold and not np.isnan(anchor) else None, 4.0)
        sums[worker] += task["sums"]
        levels += task["levels"]
    if gold:
        found = posterior_of(parameters, block).sums(Anchors(anchors, 4.0))[:2]
    else:
        statistics = TBP().e_step(parameters, block)
        found = statistics.workers["sums"], statistics.totals["levels"]
    assert found[0] == pytest.approx(sums, rel=1e-7, abs=1e-8)
    assert found[1] == pytest.approx(levels, rel=1e-7)


def test_the_workers(fitted):
    parameters, block = fitted
    statistics = TBP().e_step(parameters, block).workers
    found = TBP().m_step(statistics, parameters)
    for i, sums in enumerate(statistics["sums"]):
        plain = reference.worker(sums, parameters.workers["precision"][i], parameters.shared)
        for name, wanted in zip(("bias", "bias_variance", "precision"), plain, strict=True):
            assert found[name][i] == pytest.approx(wanted, rel=1e-6, abs=1e-9), name


def test_the_patterns(fitted):
    parameters, block = fitted
    step = Scale.of(parameters.shared).step
    found = exact.patterns(block, np.ones(len(block.workers)), step)
    for j, (x, _) in enumerate(claims_of(block)):
        value, rivals, counts = reference.pattern(x, step)
        assert (found.value[j], found.rivals[j], found.counts[j].tolist()) == (value, rivals, counts.tolist())
        assert (found.low[j] + found.high[j]) / 2 == pytest.approx(np.median(x))


@pytest.mark.parametrize(("freedom", "tolerance"), [(1e9, 1e-3), (5, 0.3)])
def test_the_posterior_equals_numerical_integration(freedom, tolerance):
    """With normal errors. With Student's it is variational, and near in units of its own sd."""
    random = np.random.default_rng(0)
    task, worker = np.indices((25, 6)).reshape(2, -1)
    label = random.normal(0, 5, 25)[task] + random.normal(0, 1.5, 150)
    block = block_of(pl.DataFrame({"task": task.astype(str), "worker": worker.astype(str), "label": label}))
    share, constants = np.array([0.5, 0.3, 0.2]), Constants(odd_odds=0.0)
    choice = start.Choice(Scale(0, -np.inf, np.inf), 3, 1e9)
    shared = start.first_guess(choice, block, np.ones(6), constants)
    shared |= {"share": share, "variance": np.array([1, 2.5, 6.0]), "junk": np.array(1e-9)}
    bias, precision = random.normal(0, 0.5, (6, 3)), random.uniform(0.6, 1.4, (6, 3)) * [1, 0.4, 0.15]
    parameters = Parameters({"bias": bias, "precision": precision, "bias_variance": 0 * bias}, shared)
    found = Posterior(parameters, block, np.ones(6), freedom == 5, constants).estimates()

    z = np.linspace(-40, 40, 8001)[:, None]
    for j, (x, who) in enumerate(claims_of(block)):
        density = share + 0 * z
        for claim, h, lam in zip(x, bias[who], precision[who], strict=True):
            density *= stats.t.pdf(claim, freedom, z + h, lam**-0.5) * np.exp(-lam * 0.02**2 / 2)
        density /= density.sum()
        mean = (density * z).sum()
        sd = np.sqrt((density * (z - mean) ** 2).sum())
        assert found.truth[j] == pytest.approx(mean, abs=tolerance * sd)
        assert np.sqrt(found.variance[j]) == pytest.approx(sd, rel=tolerance)
        assert found.difficulty[j] == pytest.approx(density.sum(0) @ [1, 2, 3], abs=tolerance)
