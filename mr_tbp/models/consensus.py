"""The default for categories: confusion matrices that share strength, on tasks that mislead.

    P(label | class c, lure e, worker) ∝ confusion[label, c] · lure^[label = e]

Each task has a true class, drawn from `shares`, and a lure, drawn evenly: one label towards
which it tempts every worker. A lure on the truth makes an easy task, and any other a misleading
one, so agreement among weak workers counts for less. The lures' strength is learned, within bounds.
`crowd_prior` ties the matrices together.

Three things happen only when a truth is chosen, and do not feed back into the fit:
- Each class's odds grow with its votes, weighted by accuracy. EM's classes can drift from what
  their labels mean, and the vote cannot.
- Claims that all agree stand, unless the workers' records speak against them.
- Log odds are divided by a temperature that grows with `correlation`, that of two workers'
  mistakes on one task, since n workers who err together are worth fewer than n.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Parameters, Statistics, Tables, Totals
from mr_tbp.core.names import Roster
from mr_tbp.core.survey import Survey
from mr_tbp.models.parts import coins, confusion, crowd_prior, matrix_pass
from mr_tbp.models.parts.candidates import Candidates
from mr_tbp.models.parts.confusion import ConfusionModel, has_matrices
from mr_tbp.models.parts.crowd_prior import workers_first, workers_last
from mr_tbp.models.parts.lures import MAX_LURES, expected_counts, lured_pass, spread
from mr_tbp.native import lanes

_WEAKEST_LURE, _STRONGEST_LURE = 1.1, 2.0  # Past 2, lures start to explain away the truths.
_START_CORRELATION, _START_PAIRS = 0.08, 20.0
_LURE_CLAIMS = 100.0  # What the present strength of the lures weighs in the next.
_VOTE_POWER = 1.5
_OVERRULE = 4.0  # The likelihood ratio that it takes to overrule claims that all agree.


def temperature(correlation: np.ndarray, voices: np.ndarray) -> np.ndarray:
    """The form and its constants are fitted to real and simulated crowds together."""
    return np.minimum(np.sqrt(1.45 + 17 * correlation * (voices - 1)), 20)


@dataclass(frozen=True)
class Consensus(ConfusionModel):
    tol: ClassVar[float] = 1e-3
    warm_start: ClassVar[bool] = True
    accelerated: ClassVar[bool] = True

    def _has_room(self, classes: int, workers: int, claims: float) -> bool:
        """Among many classes, a matrix is worth its cost only with about a claim per cell."""
        most = max(4 * claims, 2**21) if classes <= MAX_LURES else claims
        # Acceleration keeps a dozen copies of the matrices.
        return classes <= confusion.MAX_CLASSES and workers * classes**2 <= min(most, 2**23)

    def _coin_start(self, most_wrong: np.ndarray) -> Tables:
        return super()._coin_start(most_wrong) | {"correlation": np.array(_START_CORRELATION)}

    def _start(self, classes: int) -> Tables:
        return super()._start(classes) | {
            "crowd": crowd_prior.start(classes),
            "lure": np.array(_STRONGEST_LURE),
        }

    def _typical(self, shared: Tables) -> np.ndarray:
        return crowd_prior.softmax(shared["crowd"])

    def initialise(self, survey: Survey, sample: Block) -> Parameters:
        """Fit the sample's vote, as if it were the truth."""
        shared = super().initialise(survey, sample).shared
        parameters = self.newcomers(shared, len(sample.workers))
        if has_matrices(shared):
            vote = matrix_pass.independent_pass(parameters, sample, voting=True)
            sums = {"counts": vote.counts, "lured": spread(vote.counts.sum(axis=1))}
            totals: Totals = dict.fromkeys(["covariance", "variance", "lure", "lure_claims"], 0.0)
            totals["classes"] = vote.classes
            for _ in range(3):
                parameters = self.finish(Parameters(self.m_step(sums, parameters), parameters.shared), totals)
        return self.adopt(parameters, sample.workers.find(survey.workers))

    def _matrix_sums(self, parameters: Parameters, block: Block) -> Statistics:
        return lured_pass(parameters, block, np.empty((0, 0)))

    def _coin_sums(self, block: Block, tosses: coins.Tosses) -> Statistics:
        """Adds the sums behind `correlation`, as `lured_pass` does."""
        sums, candidates = super()._coin_sums(block, tosses), Candidates.of(block)
        weight, chance = block.weight, block.weight * tosses.chance[block.worker, 0]
        votes, due, due_squared = (block.sum_by_task(x) for x in (weight, chance, chance**2))
        # Per task if the truth is an answer that nobody gave, and then what each candidate changes.
        misses = candidates.sum_claims(weight * (weight - 2 * chance))
        own, all_due = candidates.sum_claims(weight), candidates.from_tasks(due)
        squares = due_squared + candidates.sum_by_task(tosses.belief * misses)
        square = due**2 + candidates.sum_by_task(tosses.belief * own * (own - 2 * all_due))
        pairs = {"covariance": (square - squares).sum(), "variance": ((votes - 1) * squares).sum()}
        return Statistics(sums.workers, sums.totals | pairs)

    def _matrices(self, statistics: Tables, parameters: Parameters) -> np.ndarray:
        matrices = workers_last(parameters.workers["confusion"])
        expected = expected_counts(matrices, workers_last(statistics["lured"]), parameters.shared["lure"])
        counts = workers_last(statistics["counts"])
        return workers_first(
            crowd_prior.improve_workers(matrices, parameters.shared["crowd"], counts, expected)
        )

    def _learn(self, parameters: Parameters, totals: Totals) -> Tables:
        matrices, met = (workers_last(parameters.workers[name]) for name in ("confusion", "met"))
        log_lure = totals["lure"] + _LURE_CLAIMS * np.log(parameters.shared["lure"])
        lure = np.exp(log_lure / (totals["lure_claims"] + _LURE_CLAIMS))
        return {
            "lure": np.array(np.clip(lure, _WEAKEST_LURE, _STRONGEST_LURE)),
            "crowd": crowd_prior.improve_crowd(matrices, parameters.shared["crowd"], met),
            "shares": confusion.class_shares(totals, 1),
        }

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        parameters = super().finish(parameters, totals)
        covariance = totals["covariance"] + _START_PAIRS * _START_CORRELATION
        correlation = np.array(max(covariance / (totals["variance"] + _START_PAIRS), 0.0))
        return Parameters(parameters.workers, parameters.shared | {"correlation": correlation})

    def _posterior(self, parameters: Parameters, block: Block) -> np.ndarray:
        count = len(parameters.shared["shares"])
        posterior = np.empty((len(block), len(lanes.width_for(count))))
        lured_pass(parameters, block, posterior)
        return posterior[:, :count]

    def _choose(self, parameters: Parameters, block: Block) -> Columns:
        shared, voices = parameters.shared, block.sum_by_task(block.weight)
        posterior = self._posterior(parameters, block)
        label, weight = matrix_pass.claim_arrays(block, use_gold=False)[2:4]
        cells = block.task.astype(np.int64) * posterior.shape[1] + label
        votes = np.bincount(cells, weight * _vote_weights(parameters)[block.worker], posterior.size)
        score = np.log(posterior) + _VOTE_POWER * np.log1p(votes).reshape(posterior.shape)
        tempered = np.exp(score / temperature(shared["correlation"], voices)[:, None])
        tempered /= np.einsum("jc->j", tempered)[:, None]
        columns = confusion.likeliest(tempered, block.known_labels)

        first, last = (block.label_rows[block.value[i]] for i in (block.starts[:-1], block.starts[1:] - 1))
        rows = np.flatnonzero((first == last) & (first >= 0) & (columns["truth"] != first))
        claimed, rival = first[rows], columns["truth"][rows]
        ratio = posterior[rows, rival] / posterior[rows, claimed]
        rows = rows[ratio * shared["shares"][claimed] / shared["shares"][rival] < _OVERRULE]
        columns["truth"][rows], columns["confidence"][rows] = first[rows], tempered[rows, first[rows]]
        columns["tied"][rows] = False
        return columns

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        # No task is judged by its own gold, and under these priors one task moves its workers little.
        columns = super().truths(parameters, block)
        return columns | {"held_out": columns["truth"]}

    def _coin_truths(self, parameters: Parameters, block: Block) -> Columns:
        candidates, belief = Candidates.of(block), self._toss(parameters, block, use_gold=False).belief
        # Here the temperature is among the answers given. Those not given keep their probability.
        heat = temperature(parameters.shared["correlation"], block.sum_by_task(block.weight))
        votes = candidates.sum_claims(block.weight * _vote_weights(parameters)[block.worker])
        tempered = candidates.shares((belief * (1 + votes) ** _VOTE_POWER) ** candidates.from_tasks(1 / heat))
        return candidates.choose_likeliest(
            block, tempered * candidates.from_tasks(candidates.sum_by_task(belief))
        )

    def pack(self, parameters: Parameters) -> np.ndarray:
        workers, shared = parameters.workers, parameters.shared
        if not has_matrices(shared):
            return np.log(workers["accuracy"] / (1 - workers["accuracy"]))
        parts = np.log(workers["confusion"]), shared["crowd"], np.log(shared["shares"])
        return np.concatenate([part.ravel() for part in parts])

    def unpack(self, vector: np.ndarray, latest: Parameters) -> Parameters:
        workers, shared = latest.workers, latest.shared
        vector = vector.clip(-30, 30)
        if not has_matrices(shared):
            return Parameters(workers | {"accuracy": coins.sigmoid(vector)}, shared)
        count = len(shared["shares"])
        matrices = np.exp(vector[: workers["confusion"].size]).reshape(-1, count, count)
        matrices /= np.einsum("wlc->wc", matrices)[:, None]
        crowd, shares = vector[matrices.size : -count].reshape(count, count), np.exp(vector[-count:])
        learned = {"crowd": crowd, "shares": shares / shares.sum()}
        return Parameters(workers | {"confusion": matrices}, shared | learned)

    def statistics(self, parameters: Parameters, worker_claims: np.ndarray) -> Statistics:
        shared = parameters.shared
        variance = 0.5 * worker_claims.sum()
        pairs = {"covariance": shared["correlation"] * variance, "variance": variance}
        if not has_matrices(shared):
            sums = super().statistics(parameters, worker_claims)
            return Statistics(sums.workers, sums.totals | pairs)
        lured = spread(confusion.rescaled_met(parameters, worker_claims))
        matrices = workers_last(parameters.workers["confusion"])
        expected = expected_counts(matrices, workers_last(lured), shared["lure"])
        counts = np.maximum(
            expected + crowd_prior.pull_of_prior(crowd_prior.deviation(matrices, shared["crowd"])), 0
        )
        counts *= expected.sum(axis=0) / (counts.sum(axis=0) + 1e-300)
        totals = {"classes": shared["tasks"] * shared["shares"], "objective": 0.0}
        due = worker_claims.sum() / len(matrices)
        totals |= {"lure": due * np.log(shared["lure"]), "lure_claims": due}
        return Statistics({"counts": workers_first(counts), "lured": lured}, totals | pairs)

    def _wider_shared(self, shared: Tables, rows: np.ndarray, count: int) -> Tables:
        wider = super()._wider_shared(shared, rows, count)
        wider["crowd"][rows[:, None], rows] += shared["crowd"] - crowd_prior.start(len(rows))
        return wider

    def describe(self, parameters: Parameters, labels: Roster) -> dict[str, Any]:
        return super().describe(parameters, labels) | {
            "error_correlation": float(parameters.shared["correlation"])
        }


def _vote_weights(parameters: Parameters) -> np.ndarray:
    """A worker who errs half as often as a typical one has two votes."""
    return (1 - parameters.shared["accuracy"]) / (1 - parameters.workers["accuracy"])
