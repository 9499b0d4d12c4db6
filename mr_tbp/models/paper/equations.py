"""The TBP paper's batch equations, as kernels. `tbp_paper` maps the symbols to names."""

from typing import Any

import numpy as np

from mr_tbp.core.contract import Arrays
from mr_tbp.core.numbering import sorted_median
from mr_tbp.models.parts.padding import fetch_workers
from mr_tbp.native import inline, kernel, lanes

A, B = 1 + 1e-4, 1e-4  # The Gamma prior on λ.
MAX_PRIOR = 1e12
SUMS = "s1", "s2", "s3"


@inline
def maximise(s1: Any, s2: Any, s3: Any) -> tuple[Any, Any]:
    """h and λ by equations (11) and (18), for whole tables or single numbers."""
    bias = s2 / np.maximum(s1, 1e-300)
    return bias, (s1 / 2 + A - 1) / (np.maximum(s3 - s2 * bias, 0.0) / 2 + B)


@inline
def task_prior(value: np.ndarray, start: Any, stop: Any) -> tuple[float, float]:
    """μ_j and ν_j, from claims sorted by value."""
    centre = sorted_median(value, np.int64(start), np.int64(stop))
    squares = 0.0
    for i in range(start, stop):
        squares += (value[i] - centre) ** 2
    return centre, min(float(stop - start) ** 2 / squares, MAX_PRIOR)


@inline
def task_posterior(
    worker: np.ndarray,
    value: np.ndarray,
    start: Any,
    stop: Any,
    gold: float,
    workers: np.ndarray,
    log_share: np.ndarray,
    width: lanes.Width,
) -> tuple[lanes.Lanes, lanes.Lanes, lanes.Lanes, float]:
    """Equations (5) and (6) for one task: α, φ, 1/ψ, and the log of α's normaliser."""
    size = len(width)
    centre, prior = task_prior(value, start, stop) if np.isnan(gold) else (gold, MAX_PRIOR)
    g = weighted = lanes.splat(0.0, width)
    for i in range(start, stop):
        row = worker[i] * 2 * size
        precision = lanes.load(workers, row + size, width)
        g += precision
        weighted += precision * (value[i] - centre - lanes.load(workers, row, width))
    variance = 1 / (prior + g)
    overlap = prior * g * variance  # 1 / (1/ν + 1/g)
    gap = weighted / g  # f - μ
    score = lanes.load(log_share, 0, width) - 0.5 * overlap * gap * gap
    best = lanes.highest(score)
    density = lanes.exp(score - best) * lanes.sqrt(overlap)
    normaliser = lanes.total(density)
    evidence = best + np.log(normaliser) - 0.5 * np.log(2 * np.pi)
    return density * (1 / normaliser), centre + weighted * variance, variance, evidence


@inline
def add_task(
    worker: np.ndarray,
    value: np.ndarray,
    start: Any,
    stop: Any,
    level_posterior: lanes.Lanes,
    mean: Any,
    variance: Any,
    sums: np.ndarray,
    s0: np.ndarray,
    width: lanes.Width,
) -> None:
    """One task's terms of equation (10). Its truth has a mean and a variance per level, or one for all."""
    size = len(width)
    lanes.add_to(s0, 0, level_posterior)
    for i in range(start, stop):
        row, error = worker[i] * 3 * size, value[i] - mean
        lanes.add_to(sums, row, level_posterior)
        lanes.add_to(sums, row + size, level_posterior * error)
        lanes.add_to(sums, row + 2 * size, level_posterior * (error * error + variance))


@kernel
def paper_pass(
    claims: Arrays, workers: np.ndarray, log_share: np.ndarray, outputs: Arrays, width: lanes.Width
) -> float:
    (starts, worker, value, gold), (sums, s0, results) = claims, outputs
    size, objective = len(width), 0.0
    for j in range(len(starts) - 1):
        start, stop = np.uint64(starts[j]), np.uint64(starts[j + 1])
        fetch_workers(starts, j + 1, worker, workers, sums)
        level_posterior, mean, variance, evidence = task_posterior(
            worker, value, start, stop, gold[j], workers, log_share, width
        )
        objective += evidence
        if len(results):
            results[j, 0] = truth = lanes.total(level_posterior * mean)
            results[j, 1] = lanes.total(level_posterior * (variance + (mean - truth) * (mean - truth)))
            lanes.store(results, j * (size + 2) + 2, level_posterior)
            continue
        add_task(worker, value, start, stop, level_posterior, mean, variance, sums, s0, width)
    return objective
