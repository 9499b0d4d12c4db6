"""The E-step of `consensus`: a sum over each task's class and lure."""

import math

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters, Statistics
from mr_tbp.models.parts import matrix_pass
from mr_tbp.models.parts.coins import odds
from mr_tbp.models.parts.matrix_pass import cell, fetch_next
from mr_tbp.models.parts.padding import aligned, padded
from mr_tbp.native import kernel, lanes

MAX_LURES = 16  # A claim costs classes² with lures, so past this many classes there are none.


def lured_pass(parameters: Parameters, block: Block, results: np.ndarray) -> Statistics:
    """The E-step; or, if `results` has a padded row per task, the posteriors without the gold."""
    matrices, shared = parameters.workers["confusion"], parameters.shared
    count, accuracy = len(shared["shares"]), np.einsum("wcc->wc", matrices)
    if count <= MAX_LURES:
        lure = float(shared["lure"])
        normalisers = 1 + (lure - 1) * matrices
        accuracy = accuracy * np.einsum("ec,wec->wc", 1 + (lure - 1) * np.eye(count), 1 / normalisers) / count
    else:  # One lure, which tempts nobody.
        lure, normalisers = 1.0, np.ones((len(matrices), 1, count))
    table, damping = padded(np.log(matrices)), padded(np.log(normalisers))
    counts, lured = aligned(table.shape, 0), aligned(damping.shape, 0)
    start = padded(np.log(shared["shares"] / damping.shape[1]), -np.inf)
    tasks, scalars = np.zeros_like(start), np.zeros(3)
    evidence = _lured_pass(
        *matrix_pass.claim_arrays(block, not len(results)),
        table,
        damping,
        padded(accuracy),
        start,
        padded(np.eye(count)),
        matrix_pass.log_unit_rows(count),
        math.log(lure),
        aligned(damping.shape[1:]),
        counts,
        lured,
        tasks,
        scalars,
        results,
        lanes.width_for(count),
    )
    totals = {
        "classes": tasks[:count],
        "covariance": scalars[0],
        "variance": scalars[1],
        "objective": evidence,
    }
    # The log strength that this block asks for, weighted: about a Newton step, from the claims
    # that took their task's lure against those that were due to.
    due = np.einsum("wec,wec->", lured[..., :count], lure * matrices / normalisers) if lure > 1 else 0.0
    totals |= {"lure": due * math.log(lure) + 2 * (scalars[2] - due) if due else 0.0, "lure_claims": due}
    return Statistics({"counts": counts[..., :count], "lured": lured[..., :count]}, totals)


def spread(met: np.ndarray) -> np.ndarray:
    """Claims by worker, lure and class, if lures fall evenly."""
    lures = met.shape[1] if met.shape[1] <= MAX_LURES else 1
    return np.repeat(met[:, None] / lures, lures, axis=1)


def expected_counts(matrices: np.ndarray, lured: np.ndarray, lure: np.ndarray) -> np.ndarray:
    """The counts that these matrices would give on tasks with these lures. Workers are last."""
    if len(matrices) > MAX_LURES:
        return matrices * lured
    scaled = lured / (1 + (lure - 1) * matrices)
    return matrices * (scaled.sum(axis=0) + (lure - 1) * scaled)


@kernel
def _lured_pass(
    starts: np.ndarray,
    worker: np.ndarray,
    label: np.ndarray,
    weight: np.ndarray,
    gold: np.ndarray,
    table: np.ndarray,
    damping: np.ndarray,
    accuracy: np.ndarray,
    start: np.ndarray,
    unit: np.ndarray,
    only: np.ndarray,
    log_lure: float,
    joint: np.ndarray,
    counts: np.ndarray,
    lured: np.ndarray,
    tasks: np.ndarray,
    scalars: np.ndarray,
    results: np.ndarray,
    width: lanes.Width,
) -> float:
    """The classes are the lanes, and `joint` has a row per lure.

    `scalars` sums the covariance and the variance of workers' mistakes, and the claims that took the lure.
    """
    size, count, lures, evidence = len(width), len(unit), len(joint), 0.0
    for j in range(len(starts) - 1):
        first, last = np.uint64(starts[j]), np.uint64(starts[j + 1])
        fetch_next(starts, j, worker, label, table, counts, width)
        base = lanes.load(start, 0, width)
        votes = surplus = squares = lanes.splat(0.0, width)
        for i in range(first, last):
            base += weight[i] * lanes.load(table, cell(worker, label, i, count, size), width)
            vote = weight[i] * lanes.load(unit, label[i] * size, width)
            residual = vote - weight[i] * lanes.load(accuracy, worker[i] * size, width)
            votes, surplus, squares = votes + vote, surplus + residual, squares + residual * residual
        if len(gold) > 0 and gold[j] >= 0:
            base += lanes.load(only, gold[j] * size, width)

        top = lanes.splat(-math.inf, width)
        for e in range(lures):
            score = base + log_lure * lanes.total(votes * lanes.load(unit, e * size, width))
            for i in range(first, last):
                score -= weight[i] * lanes.load(damping, (worker[i] * lures + e) * size, width)
            lanes.store(joint, e * size, score)
            top = lanes.maximum(top, score)
        best, posterior = lanes.highest(top), lanes.splat(0.0, width)
        for e in range(lures):
            score = odds(lanes.load(joint, e * size, width) - best)
            lanes.store(joint, e * size, score)
            posterior += score
        normaliser = lanes.total(posterior)
        posterior *= 1 / normaliser
        if len(results):
            lanes.store(results, j * size, posterior)
            continue

        evidence += best + math.log(normaliser)
        lanes.add_to(tasks, 0, posterior)
        scalars[0] += lanes.total(posterior * (surplus * surplus - squares))
        scalars[1] += lanes.total(posterior * squares) * (lanes.total(votes) - 1)
        for i in range(first, last):
            lanes.add_to(counts, cell(worker, label, i, count, size), weight[i] * posterior)
        for e in range(lures):
            score = lanes.load(joint, e * size, width) * (1 / normaliser)
            scalars[2] += lanes.total(score) * lanes.total(votes * lanes.load(unit, e * size, width))
            for i in range(first, last):
                lanes.add_to(lured, (worker[i] * lures + e) * size, weight[i] * score)
    return evidence
