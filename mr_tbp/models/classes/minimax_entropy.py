"""Regularised minimax conditional entropy (Zhou et al. 2015), by its dual.

    P(worker i gives label k | task j has class c) ∝ exp(σ_i(c, k) + τ_j(c, k))

    σ_i     the logits of `confusion[i]`, with the penalty α/2 |σ_i - σ_0|²
    τ_j     `tilt` is its exponential, with the penalty β/2 |τ_j|². It is solved inside the E-step.
    α, β    α = `regularisation` × min(classes, 5)², and β = α × claims per worker / claims per task

σ_0 leans a little towards the truth, where the paper has zero: else a worker with few claims
would carry no information. And α stops growing at five classes, or it would leave only the vote.
As in the paper, the classes are equally likely beforehand.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Arrays, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.models.classes import matrix_pass
from mr_tbp.models.classes.confusion import ConfusionModel
from mr_tbp.models.classes.matrix_pass import cell
from mr_tbp.models.classes.one_coin_pass import odds
from mr_tbp.models.parts.padding import padded
from mr_tbp.native import inline, kernel, lanes

# With τ a claim costs classes², so past this many it is left at zero.
MAX_TILTED_CLASSES = 16
_TASK_STEPS = 2
_LEAN = 0.2


@dataclass(frozen=True)
class MinimaxEntropy(ConfusionModel):
    regularisation: float = 0.25

    max_rounds: ClassVar[int] = 200
    tol: ClassVar[float] = 3e-4
    statistics = Model.statistics  # It does not run in a stream.

    def __post_init__(self) -> None:
        if not 0 < self.regularisation < np.inf:
            raise InputError(f"regularisation must be above 0, not {self.regularisation}")

    def _alpha(self, classes: int) -> float:
        return self.regularisation * min(classes, 5) ** 2

    def _typical(self, shared: Tables) -> np.ndarray:
        return _softmax(_centre(len(shared["shares"])))

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        parameters = super().initialise(summary, sample)
        # Claims per worker over claims per task. With fewer tasks than workers τ would fit the noise.
        ratio = np.array(max(summary.counts.tasks / len(summary.workers), 1.0))
        return Parameters(parameters.workers, parameters.shared | {"tasks_per_worker": ratio})

    def _pass(self, parameters: Parameters, block: Block, results: np.ndarray) -> Tables:
        matrices, count = parameters.workers["confusion"], len(parameters.shared["shares"])
        table = padded(matrices, 1 / count)
        counts, expected = np.zeros_like(table), np.zeros_like(table)
        model = (
            table,
            padded(np.log(matrices)),
            padded(np.zeros(count), -np.inf),
            matrix_pass.log_unit_rows(count),
        )
        beta = float(self._alpha(count) * parameters.shared["tasks_per_worker"])
        claims = matrix_pass.claim_arrays(block, not len(results))
        _tilted_pass(claims, model, beta, (counts, expected, results), lanes.width_for(count))
        return {"counts": counts[..., :count], "expected": expected[..., :count]}

    def _matrix_sums(self, parameters: Parameters, block: Block) -> Statistics:
        count = len(parameters.shared["shares"])
        if count <= MAX_TILTED_CLASSES:
            sums = self._pass(parameters, block, np.empty((0, 0)))
        else:
            sums = {"counts": matrix_pass.independent_pass(parameters, block).counts}
        return Statistics(sums, {"classes": np.full(count, len(block) / count)})

    def _matrices(self, statistics: Tables, parameters: Parameters) -> np.ndarray:
        """One Newton step. At its end a worker's counts match the expected, but for the penalty."""
        matrices, counts = _workers_last(parameters.workers["confusion"]), _workers_last(statistics["counts"])
        tilted = "expected" in statistics
        expected = _workers_last(statistics["expected"]) if tilted else matrices * counts.sum(axis=0)
        logit, alpha = np.log(matrices), self._alpha(len(matrices))
        gap = logit - _centre(len(matrices))[..., None]
        gradient = counts - expected - alpha * (gap - gap.mean(axis=0))
        # About the curvature of the log likelihood, but large enough that no step overshoots.
        larger = np.maximum(counts, expected)
        curvature = np.minimum(larger, 2 * (larger.sum(axis=0) - larger))
        matrices = _softmax(logit + gradient / (curvature + alpha))
        return np.ascontiguousarray(np.moveaxis(matrices, -1, 0))

    def _learn(self, parameters: Parameters, totals: Totals) -> Tables:
        return {}

    def _posterior(self, parameters: Parameters, block: Block) -> np.ndarray:
        count = len(parameters.shared["shares"])
        if count > MAX_TILTED_CLASSES:
            return matrix_pass.independent_posterior(parameters, block)
        posterior = np.empty((len(block), len(lanes.width_for(count))))
        self._pass(parameters, block, posterior)
        return posterior[:, :count]


def _workers_last(table: np.ndarray) -> np.ndarray:
    """By label, class and worker, since NumPy is fast only along a long last axis."""
    return np.ascontiguousarray(np.moveaxis(table, 0, -1))


def _softmax(logit: np.ndarray) -> np.ndarray:
    """Over the labels, which are the first axis."""
    unscaled = np.exp(logit - logit.max(axis=0))
    return unscaled / unscaled.sum(axis=0)


def _centre(classes: int) -> np.ndarray:
    return np.eye(classes) * _LEAN * math.log(max(classes, 2) + 1)


@kernel
def _tilted_pass(claims: Arrays, model: Arrays, beta: float, sums: Arrays, width: lanes.Width) -> None:
    """The classes are the lanes. Each task alternates between its posterior and a Newton step on τ."""
    starts, worker, label, weight, gold = claims
    (table, log_table, start, only), (counts, expected, results) = model, sums
    scratch = np.empty((4, len(only), len(width)))
    size, count = len(width), len(only)
    tau, tilt, votes, due = scratch[0], scratch[1], scratch[2], scratch[3]
    zero, one = lanes.splat(0.0, width), lanes.splat(1.0, width)
    for j in range(len(starts) - 1):
        first, last = np.uint64(starts[j]), np.uint64(starts[j + 1])
        base = lanes.load(start, 0, width)
        for k in range(count):
            lanes.store(tau, k * size, zero)
            lanes.store(tilt, k * size, one)
            lanes.store(votes, k * size, zero)
        for i in range(first, last):
            base += weight[i] * lanes.load(log_table, cell(worker, label, i, count, size), width)
            lanes.add_to(votes, label[i] * size, weight[i] * one)
        if len(gold) > 0 and gold[j] >= 0:
            base += lanes.load(only, gold[j] * size, width)

        posterior = zero
        for step in range(_TASK_STEPS + 1):
            score = base
            for k in range(count):
                score += lanes.load(votes, k * size, width) * lanes.load(tau, k * size, width)
                lanes.store(due, k * size, zero)
            for i in range(first, last):
                row = worker[i] * count * size
                normaliser = _normaliser(table, row, tilt, width) if step else one
                if step:
                    score -= weight[i] * lanes.log(normaliser)
                if step < _TASK_STEPS:
                    share = weight[i] / normaliser
                    for k in range(count):
                        lanes.add_to(due, k * size, share * lanes.load(table, row + k * size, width))
            posterior = odds(score - lanes.highest(score))
            posterior *= 1 / lanes.total(posterior)
            for k in range(count if step < _TASK_STEPS else 0):
                now, given = lanes.load(tau, k * size, width), lanes.load(votes, k * size, width)
                mean = lanes.load(due, k * size, width) * lanes.load(tilt, k * size, width)
                now += (posterior * (given - mean) - beta * now) / (
                    posterior * lanes.maximum(given, mean) + beta
                )
                lanes.store(tau, k * size, now)
                lanes.store(tilt, k * size, lanes.exp(now))
        if len(results):
            lanes.store(results, j * size, posterior)
            continue

        for i in range(first, last):
            row = worker[i] * count * size
            lanes.add_to(counts, row + label[i] * size, weight[i] * posterior)
            share = weight[i] * posterior / _normaliser(table, row, tilt, width)
            for k in range(count):
                chance = lanes.load(table, row + k * size, width) * lanes.load(tilt, k * size, width)
                lanes.add_to(expected, row + k * size, share * chance)


@inline
def _normaliser(table: np.ndarray, row: int, tilt: np.ndarray, width: lanes.Width) -> lanes.Lanes:
    total = lanes.splat(0.0, width)
    for k in range(len(tilt)):
        total += lanes.load(table, row + k * len(width), width) * lanes.load(tilt, k * len(width), width)
    return total
