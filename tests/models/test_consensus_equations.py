"""`consensus` against its equations, under the default settings."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

import mr_tbp
from mr_tbp.core.contract import Parameters
from mr_tbp.models.consensus import alike, correction
from tests import consensus_reference as reference
from tests import hard_crowds
from tests.support import block_of

CROWDS = {
    "groups": lambda r: hard_crowds.machines(r, 4, 5, 200, 3, each=7),
    "two camps": lambda r: hard_crowds.two_camps(r, 400, 2),
    "lures": lambda r: hard_crowds.two_plausible(r, 100, 6, 8, 4),
    "rare labels": lambda r: hard_crowds.zipf(r, 150, 40, 1.5, 0.7, 8, 4),
}


def fitted(name):
    """The estimator, its parameters for a block of all claims, that block, and the reference's tasks."""
    claims = CROWDS[name](np.random.default_rng(0)).claims.cast(str)
    estimator = mr_tbp.Consensus(type="categorical").fit(claims)
    block = block_of(claims)
    parameters = estimator._fit.bind(block)
    # The reference numbers the classes first.
    is_rare = ~np.isin(block.label_rows, parameters.shared["classes"])
    label = np.argsort(np.argsort(is_rare, kind="stable"))[block.value]
    tasks = [
        list(zip(*(x[block.task == j] for x in (block.worker, label)), strict=True))
        for j in range(len(block))
    ]
    return estimator, parameters, block, tasks


@pytest.mark.parametrize("name", CROWDS)
def test_the_kernel_equals_a_plain_sum_over_truths_and_lures(name):
    estimator, parameters, block, tasks = fitted(name)
    classes = len(parameters.shared["classes"])
    assert parameters.workers["slot"].any() == (name in ("groups", "two camps"))
    assert (0 < classes < len(block.labels)) == (name == "rare labels")
    every, own, evidence = reference.counts(tasks, parameters.workers, parameters.shared)
    sums = estimator._fit.model.e_step(parameters, block)
    assert sums.totals["objective"] == pytest.approx(evidence, rel=1e-10)
    expected = {
        "own": own[:, :classes, :classes],
        "own_right": np.einsum("wcc->w", own),
        "own_claims": own.sum(axis=(1, 2)),
        "right": np.einsum("wcc->w", every),
        "met": np.c_[every.sum(axis=1)[:, :classes], every[..., classes:].sum(axis=(1, 2))],
    }
    for table, values in expected.items():
        np.testing.assert_allclose(sums.workers[table], values, atol=1e-9)


def test_a_workers_matrix_is_the_crowds_times_three_factors():
    estimator, parameters, block, _ = fitted("lures")
    sums = estimator._fit.model.e_step(parameters, block).workers
    expected = [
        reference.matrix(own, parameters.shared["crowd"], parameters.shared["caution"]) for own in sums["own"]
    ]
    np.testing.assert_allclose(estimator._fit.model.m_step(sums, parameters)["confusion"], expected)


@pytest.mark.parametrize("name", ["groups", "two camps", "lures"])
def test_the_soft_labels_equal_the_plain_formula(name):
    estimator, parameters, block, tasks = fitted(name)
    expected = [reference.probabilities(task, parameters.workers, parameters.shared) for task in tasks]
    np.testing.assert_allclose(estimator.probas_.loc[block.tasks["task"].to_list()], expected, atol=1e-9)


def test_likeness_is_the_correlation_that_reliabilities_do_not_explain():
    reliability = np.array([0.6, 0.6, 0.8, 0.7, 0.5, 0.75, 0.65])
    correlation = np.outer(reliability, reliability)
    correlation[0, 1] = correlation[1, 0] = 0.36 + 0.7 * (1 - 0.36)
    found, _ = alike.likeness(correlation, 1e5 * (1 - np.eye(7)))
    assert np.argwhere(found).tolist() == [[0, 1], [1, 0]]
    assert found[0, 1] == pytest.approx(0.7, abs=0.01)


def test_the_correction_reaches_its_mode_and_leaves_each_example_out():
    random, sds = np.random.default_rng(0), np.array([0.5, 1, 2])
    scores, features = random.normal(size=(60, 3)), random.normal(size=(60, 3, 3))
    truth = (scores + features @ [1, -1, 0.5] + random.gumbel(size=(60, 3))).argmax(axis=1)

    def mode(rows):
        def loss(x):
            return ((x / sds) ** 2).sum() / 2 - log_softmax(scores + features @ x, 1)[rows, truth[rows]].sum()

        return minimize(loss, np.zeros(3)).x

    fit = correction._regress(correction.Examples(scores, features, truth), sds)
    np.testing.assert_allclose(fit.coefficients, mode(np.arange(60)), atol=1e-4)
    exact = np.array([features[j] @ mode(np.delete(np.arange(60), j)) for j in range(60)])
    assert np.abs(fit.held_out - exact).mean() < np.abs(features @ fit.coefficients - exact).mean() / 10


def test_statistics_give_the_parameters_back():
    fit = fitted("groups")[0]._fit
    model, parameters = fit.model, fit.parameters
    sums = model.statistics(parameters, fit.worker_claims)
    again = model.finish(Parameters(model.m_step(sums.workers, parameters), parameters.shared), sums.totals)
    assert model.distance(parameters, again) < 5e-3
