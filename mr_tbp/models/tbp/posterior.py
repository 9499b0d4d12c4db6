"""The E-step over a block."""

import math
from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters
from mr_tbp.models.parts.padding import aligned, fetch_workers
from mr_tbp.models.tbp.scale import Scale
from mr_tbp.models.tbp.task import (
    BIAS,
    DOUBT,
    DRIFT,
    LOG_SHARE,
    NOISE,
    RANK,
    ROOT,
    TYPICAL,
    USED,
    Task,
    add_statistics,
    judge,
    junk_rarity,
    middle_and_spread,
    sane_claims,
    share_voices,
    smearing,
    solve,
    twice,
)
from mr_tbp.native import kernel, lanes, machine

LEAST_NOISE = 0.02  # In units. Without it, copied claims would drive a level's noise to zero.


def degrees_of_freedom(robust: bool) -> float:
    """Of the errors. A billion are as good as normal."""
    return 5.0 if robust else 1e9


class Estimates(NamedTuple):
    """Per task, on the model's scale."""

    truth: np.ndarray
    variance: np.ndarray
    mode: np.ndarray  # z itself, before smearing.
    difficulty: np.ndarray


class Posterior:
    def __init__(self, parameters: Parameters, block: Block, robust: bool) -> None:
        shared, workers, scale = parameters.shared, parameters.workers, Scale.of(parameters.shared)
        self._levels = levels = len(shared["share"])
        self._width = lanes.width_for(levels)
        self.claims = scale.forward(block.value)
        self._block, self._trust = block, workers["trust"]
        self._state = aligned((len(self._trust), 4, len(self._width)))
        _lay_out(workers["bias"], workers["precision"], workers["doubt"], self._state, self._width)
        self._crowd = np.zeros((5, len(self._width)))
        self._crowd[LOG_SHARE], self._crowd[TYPICAL] = -1e300, 1
        self._crowd[:, :levels] = (
            np.log(shared["share"]),
            1 / (shared["variance"] * (1 + shared["bias_spread"].sum())),
            np.ones(levels),
            np.argsort(np.argsort(shared["variance"])) + 1,
            shared["drift"],
        )
        lower, upper = scale.forward(np.array([scale.lower, scale.upper]))
        self._evenness = float(shared["evenness"])
        self._scalars = (
            degrees_of_freedom(robust),
            float(shared["junk"]) * robust,
            self._evenness,
            scale.reach,
            float(shared["prior_variance"]),
            lower if scale.name != "plain" else -np.inf,
            upper if scale.name == "bounded" else np.inf,
            float(scale.step * scale.slope(0.0)),
            scale.unit if scale.name == "log" else 0.0,
            float(np.log(scale.slope(0.0))),
        )

    @property
    def freedom(self) -> np.ndarray:
        """Of each truth's error, whose scale is itself estimated from the task's claims."""
        return min(self._evenness, 12) + self._block.sizes - 1

    def statistics(self, anchors: np.ndarray, anchor_variance: float) -> tuple[np.ndarray, np.ndarray, float]:
        """The workers' sums, each level's tasks and t², and the log evidence. Gold puts z near `anchors`."""
        sums, totals = aligned(self._state.shape, 0), np.zeros((2, len(self._width)))
        evidence = self._run(np.arange(len(self._block)), anchors, anchor_variance, sums, totals)
        return sums[:, :, : self._levels], totals[:, : self._levels], evidence

    def estimates(self, tasks: np.ndarray | None = None) -> Estimates:
        """From the claims alone."""
        tasks = np.arange(len(self._block)) if tasks is None else tasks
        results = np.empty((len(Estimates._fields), len(tasks)))
        self._run(tasks, np.empty(0), 0.0, np.empty((0, 0, 0)), results)
        return Estimates(*results)

    def _run(
        self, tasks: np.ndarray, anchors: np.ndarray, variance: float, sums: np.ndarray, results: np.ndarray
    ) -> float:
        block = self._block
        most = int(block.sizes.max(initial=0)) + 1
        claims = tasks, block.starts, block.worker, self.claims, anchors, variance
        known = self._state, self._trust, self._crowd, *self._scalars
        scratch = np.empty(most), aligned((most if len(sums) else 0, 4, len(self._width)))
        return _tbp_pass(*claims, *known, *scratch, sums, results, self._width)


@kernel
def _lay_out(
    bias: np.ndarray, precision: np.ndarray, doubt: np.ndarray, state: np.ndarray, width: lanes.Width
) -> None:
    size = len(width)
    for i in range(len(state)):
        for k in range(size):
            level = min(k, bias.shape[1] - 1)
            state[i, BIAS, k], state[i, ROOT, k] = bias[i, level], precision[i, level]
            state[i, DOUBT, k] = doubt[i, level]
    for i in range(len(state)):
        root = lanes.sqrt(lanes.load(state, (4 * i + ROOT) * size, width))
        lanes.store(state, (4 * i + ROOT) * size, root)
        lanes.store(state, (4 * i + NOISE) * size, 1 / root)


@kernel
def _tbp_pass(
    tasks: np.ndarray,
    starts: np.ndarray,
    workers: np.ndarray,
    claims: np.ndarray,
    anchors: np.ndarray,
    anchor_variance: float,
    state: np.ndarray,
    trust: np.ndarray,
    crowd: np.ndarray,
    tails: float,
    junk: float,
    evenness: float,
    reach: float,
    prior_variance: float,
    lower: float,
    upper: float,
    step: float,
    log_unit: float,
    log_slope: float,
    voice: np.ndarray,
    terms: np.ndarray,
    sums: np.ndarray,
    results: np.ndarray,
    width: lanes.Width,
) -> float:
    """With `sums` it learns, and `results` takes the level counts. Otherwise it takes the `Estimates`."""
    size, objective, per_voice = len(width), 0.0, log_slope + math.log(1 - junk)
    typical = twice(lanes.load(crowd, TYPICAL * size, width))
    for place in range(len(tasks)):
        j = tasks[place]
        fetch_workers(starts, j + 1, workers, state, sums)
        for i in range(starts[j + 1], starts[min(j + 2, len(starts) - 1)] if len(state) > 4096 else 0):
            machine.prefetch(trust, workers[i])
        start, stop = sane_claims(claims[starts[j] : starts[j + 1]], reach, log_unit)
        worker, y = (
            workers[starts[j] + start : starts[j] + stop],
            claims[starts[j] + start : starts[j] + stop],
        )
        voices = share_voices(worker, y, trust, voice)
        median, spread = middle_and_spread(y)
        slope = math.exp(-max(median, lower) * log_unit) if log_unit else 1.0
        # A bound that most of a task's claims break does not hold for it.
        cut = not log_unit and lower <= median <= upper
        anchored = len(anchors) > 0 and not np.isnan(anchors[j])
        task = Task(
            worker,
            y,
            voice,
            voices,
            median,
            (step * slope) ** 2 / 12 + LEAST_NOISE**2,
            median - lower if cut else np.inf,
            upper - median if cut else np.inf,
            (anchors[j] if anchored else 0.0) - median,
            anchor_variance if anchored else prior_variance,
            tails,
            junk / (1 - junk),
            reach + abs(median) + spread,
            evenness,
            state,
            width,
        )
        at = solve(task, spread, typical)
        score, variance = judge(task, at, terms)
        score += lanes.load(crowd, LOG_SHARE * size, width)
        best = lanes.highest(score)
        level_posterior = lanes.exp(lanes.maximum(score - best, -60.0)) * lanes.load(
            crowd, USED * size, width
        )
        normaliser = lanes.total(level_posterior)
        level_posterior *= 1 / normaliser
        # So that scales can be compared, this is the density of all the claims, in their own unit.
        evidence = best + math.log(normaliser) + voices * per_voice
        for i in range(len(y) if log_unit else 0):
            evidence -= voice[i] * max(y[i], lower) * log_unit
        for i in range(starts[j], starts[j + 1] if junk and starts[j] + len(y) < starts[j + 1] else 0):
            if not start <= i - starts[j] < stop:
                evidence += log_slope - math.log(min(junk_rarity(task, claims[i] - median), 1e300))
                evidence -= max(claims[i], lower) * log_unit if log_unit else 0.0
        objective += evidence
        mode, sharpness = lanes.first(at.z), lanes.first(at.t * at.t)

        if len(sums):
            if len(y) > 1 or anchored:  # A lone claim says nothing of its worker.
                lanes.add_to(results, 0, level_posterior)
                lanes.add_to(results, size, level_posterior * sharpness)
                add_statistics(task, level_posterior, terms, sums)
            continue
        z, variance = mode, variance + lanes.load(crowd, DRIFT * size, width) / sharpness
        if log_unit and median >= lower:
            # Half of the step is doubt.
            smear = smearing(task, at, log_unit, typical)
            z, variance = z + smear, variance + 0.25 * smear * smear
        # Where all agree exactly, their usual biases were not at work.
        truth = 0.0 if len(y) > 1 and y[0] == y[-1] else lanes.total(level_posterior * z)
        results[0, place] = median + truth
        results[1, place] = lanes.total(level_posterior * (variance + (z - truth) * (z - truth)))
        results[2, place] = median + lanes.total(level_posterior * mode)
        results[3, place] = lanes.total(level_posterior * lanes.load(crowd, RANK * size, width))
    return objective
