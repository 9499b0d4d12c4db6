"""Algorithm 3 of the TBP paper: its online rule. `tbp_paper` maps the symbols to names."""

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Arrays, Parameters, Statistics
from mr_tbp.models.paper.equations import SUMS, maximise, task_posterior
from mr_tbp.models.parts.padding import in_lanes
from mr_tbp.native import inline, kernel, lanes

TAU, IDLE_STEPS = 0.6, 20  # The step is l^-τ, and the first steps have no M-step.


def recur(
    parameters: Parameters, sums: Statistics, claims: np.ndarray, block: Block, least_step: float
) -> tuple[Parameters, Statistics]:
    """The paper's s̃ are averages. Between calls they are kept as sums, like those of `e_step`."""
    levels, tasks = len(parameters.shared["share"]), float(sums.totals["count"])
    workers = in_lanes(parameters.workers["bias"], parameters.workers["precision"], padding=(0, 1))
    share, s0 = in_lanes(parameters.shared["share"], sums.totals["s0"] / max(tasks, 1), padding=(0, 0))
    averages = in_lanes(*(sums.workers[name] for name in SUMS), padding=(0, 0, 0))
    averages /= np.maximum(claims, 1)[:, None, None]
    steps = claims.astype(np.float64)
    state = workers, share, averages, s0, steps
    claimed = block.starts, block.worker, block.value
    tasks = _paper_stream(claimed, state, tasks, levels, least_step, lanes.width_for(levels))
    tables = {"bias": workers[:, 0, :levels], "precision": workers[:, 1, :levels]}
    summed = {name: averages[:, n, :levels] * steps[:, None] for n, name in enumerate(SUMS)}
    return (
        Parameters(tables, parameters.shared | {"share": share[:levels]}),
        Statistics(summed, {"s0": s0[:levels] * tasks, "count": tasks}),
    )


@kernel
def _paper_stream(
    claims: Arrays, state: Arrays, tasks: float, levels: int, least_step: float, width: lanes.Width
) -> float:
    """Algorithm 3, in place. Gives the count of tasks so far."""
    (starts, worker, value), (workers, share, averages, s0, steps) = claims, state
    log_share = np.empty_like(share)
    size = len(width)
    for j in range(len(starts) - 1):
        start, stop = np.uint64(starts[j]), np.uint64(starts[j + 1])
        for k in range(size):
            log_share[k] = np.log(share[k]) if k < levels else -np.inf
        level_posterior, mean, variance, _ = task_posterior(
            worker, value, start, stop, np.nan, workers, log_share, width
        )
        tasks += 1
        _blend(s0, 0, level_posterior, tasks**-TAU, width)
        if tasks > IDLE_STEPS:
            lanes.store(share, 0, lanes.load(s0, 0, width))
        for i in range(start, stop):
            who, error = worker[i], value[i] - mean
            steps[who] += 1
            row, step = who * 3 * size, max(steps[who] ** -TAU, least_step)
            _blend(averages, row, level_posterior, step, width)
            _blend(averages, row + size, level_posterior * error, step, width)
            _blend(averages, row + 2 * size, level_posterior * (error * error + variance), step, width)
            if steps[who] > IDLE_STEPS:
                for k in range(levels):
                    s1, s2, s3 = averages[who, 0, k], averages[who, 1, k], averages[who, 2, k]
                    workers[who, 0, k], workers[who, 1, k] = maximise(s1, s2, s3)
    return tasks


@inline
def _blend(table: np.ndarray, offset: int, new: lanes.Lanes, step: float, width: lanes.Width) -> None:
    lanes.store(table, offset, lanes.load(table, offset, width) * (1 - step) + new * step)
