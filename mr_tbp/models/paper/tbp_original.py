"""The first TBP algorithm (section 3.3 of Ouyang et al.), in which each truth z_j is a parameter.

    γ_jk    `level_posterior` ∝ π_k Π_i N(x_ij | z_j + h_ik, 1 / λ_ik)
    z_j     `truth`, the last line of equation (2)

The other names, and the updates of h, λ and π, are those of `tbp_paper`. The paper keeps z between
rounds. Here each round solves γ and z together, task by task, which has the same fixed points.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mr_tbp.core.contract import Arrays, Parameters, Tables, Totals
from mr_tbp.models.paper.equations import MAX_PRIOR, A, B, add_task, task_prior
from mr_tbp.models.paper.tbp_paper import TBPPaper
from mr_tbp.models.parts.padding import fetch_workers, in_lanes
from mr_tbp.native import inline, kernel, lanes

_MAX_STEPS = 100


@dataclass(frozen=True)
class TBPOriginal(TBPPaper):
    max_rounds: ClassVar[int] = 300

    def _sweep(self, workers: Tables, claims: Arrays, *rest: Any) -> float:
        bias, precision = workers["bias"], workers["precision"]
        table = in_lanes(bias, precision, np.log(precision / (2 * np.pi)), padding=(0, 1, 0))
        return _original_pass(self.levels, claims, table, *rest)

    def objective(self, parameters: Parameters, totals: Totals) -> float:
        precision = parameters.workers["precision"]
        return float(totals["objective"] + np.sum((A - 1) * np.log(precision) - B * precision))


@inline
def _levels_at(
    shift: float, prior: float, peak: lanes.Lanes, g: lanes.Lanes, gap: lanes.Lanes
) -> tuple[lanes.Lanes, float]:
    """γ, and the task's log density, at z = μ + shift."""
    score = peak - 0.5 * g * (gap - shift) * (gap - shift)
    best = lanes.highest(score)
    density = lanes.exp(score - best)
    normaliser = lanes.total(density)
    return density * (1 / normaliser), best + np.log(normaliser) - 0.5 * prior * shift * shift


@kernel
def _original_pass(
    levels: int,
    claims: Arrays,
    workers: np.ndarray,
    log_share: np.ndarray,
    outputs: Arrays,
    width: lanes.Width,
) -> float:
    (starts, worker, value, gold), (sums, s0, results) = claims, outputs
    scratch = np.empty(len(width))
    size, objective = len(width), 0.0
    for j in range(len(starts) - 1):
        start, stop = np.uint64(starts[j]), np.uint64(starts[j + 1])
        fetch_workers(starts, j + 1, worker, workers, sums)
        centre, prior = task_prior(value, start, stop) if np.isnan(gold[j]) else (gold[j], MAX_PRIOR)
        g = weighted = squares = logs = lanes.splat(0.0, width)
        for i in range(start, stop):
            row = worker[i] * 3 * size
            precision = lanes.load(workers, row + size, width)
            error = value[i] - centre - lanes.load(workers, row, width)
            g += precision
            weighted += precision * error
            squares += precision * error * error
            logs += lanes.load(workers, row + 2 * size, width)
        # In z, each level's log density is a parabola with this peak at μ + gap.
        gap = weighted / g
        peak = lanes.load(log_share, 0, width) + 0.5 * (logs - squares + weighted * gap)

        # The mixture may have a mode per level, so climb from the best of the levels' own solutions.
        lanes.store(scratch, 0, weighted / (prior + g))
        shift = scratch[0]
        level_posterior, height = _levels_at(shift, prior, peak, g, gap)
        for k in range(1, levels):
            other, other_height = _levels_at(scratch[k], prior, peak, g, gap)
            if other_height > height:
                shift, level_posterior, height = scratch[k], other, other_height
        certainty = prior
        for _ in range(_MAX_STEPS):
            certainty = prior + lanes.total(level_posterior * g)
            step = lanes.total(level_posterior * weighted) / certainty - shift
            shift += step
            level_posterior, height = _levels_at(shift, prior, peak, g, gap)
            if step * step * certainty < 1e-10:
                break

        objective += height
        if len(results):
            results[j, 0], results[j, 1] = centre + shift, 1 / certainty
            lanes.store(results, j * (size + 2) + 2, level_posterior)
            continue
        add_task(worker, value, start, stop, level_posterior, centre + shift, 0.0, sums, s0, width)
    return objective
