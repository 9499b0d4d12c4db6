"""`tbp-paper` against the paper's equations, written out as plainly as possible."""

import math
import statistics

import numpy as np
import polars as pl
import pytest

import mr_tbp
from tests.support import crowd, rmse

A, B = 1 + 1e-4, 1e-4


def normal(x, mean, variance):
    return math.exp(-((x - mean) ** 2) / 2 / variance) / math.sqrt(2 * math.pi * variance)


def expectations(claims, pi, h, lam):
    """Equations (5) and (6) for one task, whose claims are by worker."""
    mu = statistics.median(claims.values())
    nu = len(claims) ** 2 / sum((x - mu) ** 2 for x in claims.values())
    alpha, phi, psi = [], [], []
    for k in range(len(pi)):
        g = sum(lam[i][k] for i in claims)
        f = sum(lam[i][k] * (x - h[i][k]) for i, x in claims.items()) / g
        alpha.append(pi[k] * normal(f, mu, 1 / nu + 1 / g))
        phi.append((nu * mu + f * g) / (nu + g))
        psi.append(nu + g)
    alpha = [a / sum(alpha) for a in alpha]
    beta = [a * p for a, p in zip(alpha, phi, strict=True)]
    zeta = [a * (p**2 + 1 / s) for a, p, s in zip(alpha, phi, psi, strict=True)]
    return alpha, beta, zeta


def algorithm_1(tasks, start_precision, rounds):
    levels = range(len(start_precision))
    workers = {i for claims in tasks.values() for i in claims}
    pi = [1 / len(levels) for _ in levels]
    h, lam = {i: [0.0 for _ in levels] for i in workers}, {i: list(start_precision) for i in workers}
    for _ in range(rounds):
        e = {j: expectations(claims, pi, h, lam) for j, claims in tasks.items()}
        pi = [sum(e[j][0][k] for j in tasks) / len(tasks) for k in levels]
        for i in workers:
            for k in levels:  # Equation (8).
                rows = [(tasks[j][i], *(part[k] for part in e[j])) for j in tasks if i in tasks[j]]
                weight = sum(a for _, a, _, _ in rows)
                h[i][k] = bias = sum(a * x - b for x, a, b, _ in rows) / weight
                squares = sum(
                    a * x**2 + a * bias**2 - 2 * a * x * bias - 2 * b * x + 2 * b * bias + z
                    for x, a, b, z in rows
                )
                lam[i][k] = (weight / 2 + A - 1) / (squares / 2 + B)
    return {j: sum(expectations(claims, pi, h, lam)[1]) for j, claims in tasks.items()}, h, lam


@pytest.mark.parametrize("levels", [1, 3, 5])
def test_it_equals_the_printed_equations(levels):
    claims, _ = crowd(tasks=120, workers=9, per_task=6, seed=levels)
    tasks = {}
    for task, worker, label in claims.iter_rows():
        tasks.setdefault(task, {})[worker] = float(label)
    # The paper gives no start, so take ours from a fit of no rounds.
    start = mr_tbp.TBPPaper(levels=levels, max_rounds=0, tol=0).fit(claims).workers_.iloc[0]
    truths, h, lam = algorithm_1(tasks, [start[f"noise_{k + 1}"] ** -2 for k in range(levels)], 6)

    fitted = mr_tbp.TBPPaper(levels=levels, max_rounds=6, tol=0, round=False).fit(claims)
    assert fitted.truths_["truth"].to_dict() == pytest.approx(truths, abs=1e-9)
    for worker, row in fitted.workers_.iterrows():
        assert [row[f"bias_{k + 1}"] for k in range(levels)] == pytest.approx(h[worker], abs=1e-9)
        assert [row[f"noise_{k + 1}"] ** -2 for k in range(levels)] == pytest.approx(lam[worker], rel=1e-9)


def test_it_rounds_and_beats_the_median_on_syn1():
    claims, truths = crowd(seed=1)
    found = mr_tbp.TBPPaper().fit_predict(claims)
    assert (found == np.rint(found)).all()
    assert 0.8 < rmse(found, truths) / rmse(mr_tbp.Median().fit_predict(claims), truths) < 0.9


def test_unanimous_and_lone_claims_are_returned():
    claims = pl.DataFrame({"task": list("aabccc"), "worker": list("xyzxyz"), "label": [7, 7, 30, 11, 15, 12]})
    assert mr_tbp.TBPPaper().fit_predict(claims)[["a", "b"]].tolist() == [7, 30]
