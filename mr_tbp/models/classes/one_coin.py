"""One accuracy per worker: what the confusion models become when there are too many labels.

    P(worker gives the truth) = `accuracy`,  P(a given wrong answer) = (1 - accuracy) / `wrong`

`wrong` is how many wrong answers a task has in effect. It is learned from how often two wrong
claims on a task agree, since among thousands of labels only a few are plausible for any one task.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.classes.one_coin_pass import CoinPosterior, coin_posterior, wrong_labels
from mr_tbp.models.parts.candidates import Candidates
from mr_tbp.models.parts.label_workers import describe_accuracy

START_ACCURACY = 0.7
_PRIOR_CLAIMS = 3.0  # What the crowd's accuracy weighs in a worker's.
_START_WRONG = 10.0
# Workers who copy agree when wrong, and at fewer than this would outvote everyone else.
_LEAST_WRONG = 3.0


@dataclass(frozen=True)
class OneCoin(Model):
    judges_anew: ClassVar[bool] = True

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        return self.newcomers(self._coin_start(wrong_labels(summary)), len(summary.workers))

    def _coin_start(self, most_wrong: np.ndarray) -> Tables:
        wrong = np.array(min(most_wrong, _START_WRONG))
        return {"accuracy": np.array(START_ACCURACY), "wrong": wrong, "most_wrong": most_wrong}

    def newcomer(self, shared: Tables) -> Tables:
        return {"accuracy": shared["accuracy"], "right": np.array(0.0), "claims": np.array(0.0)}

    def _coin_posterior(self, parameters: Parameters, block: Block, use_gold: bool) -> CoinPosterior:
        accuracy = parameters.workers["accuracy"][:, None]
        logit = np.log(accuracy / (1 - accuracy))
        return coin_posterior(block, logit, np.zeros(1), float(parameters.shared["wrong"]), use_gold)

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        posterior = self._coin_posterior(parameters, block, use_gold=True)
        candidates, belief = Candidates.of(block), posterior.belief
        votes = candidates.sum_claims(block.weight)
        claims = candidates.sum_by_task(votes)
        others = candidates.from_tasks(claims) - votes
        none_right = 1 - candidates.sum_by_task(belief)
        wrong_pairs = (belief * _pairs(others)).sum() + (none_right * _pairs(claims)).sum()
        workers = {"right": posterior.right[:, 0], "claims": posterior.claims[:, 0]}
        totals = {"wrong_pairs": wrong_pairs, "agreeing_pairs": ((1 - belief) * _pairs(votes)).sum()}
        return Statistics(workers, totals)

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        right, claims = statistics["right"], statistics["claims"]
        accuracy = (right + _PRIOR_CLAIMS * parameters.shared["accuracy"]) / (claims + _PRIOR_CLAIMS)
        return {"accuracy": accuracy, "right": right, "claims": claims}

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        workers, shared = parameters.workers, parameters.shared
        # A worker counts by how much is known of them, so that a few busy ones do not set the prior.
        weight = workers["claims"] / (workers["claims"] + _PRIOR_CLAIMS)
        accuracy = ((weight * workers["accuracy"]).sum() + START_ACCURACY) / (weight.sum() + 1)
        learned = {"accuracy": np.array(accuracy)}
        if "wrong_pairs" in totals:
            wrong = (totals["wrong_pairs"] + _START_WRONG) / (totals["agreeing_pairs"] + 1)
            learned["wrong"] = np.array(min(max(wrong, _LEAST_WRONG), shared["most_wrong"]))
        return Parameters(workers, shared | learned)

    def distance(self, before: Parameters, after: Parameters) -> float:
        """The move in accuracy behind a typical claim."""
        moves, claims = after.workers["accuracy"] - before.workers["accuracy"], after.workers["claims"]
        return float(np.sqrt((moves**2 * claims).sum() / claims.sum()))

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        posterior = self._coin_posterior(parameters, block, use_gold=False)
        return Candidates.of(block).choose_likeliest(block, posterior.belief)

    def statistics(self, parameters: Parameters, worker_claims: np.ndarray) -> Statistics:
        workers, shared = parameters.workers, parameters.shared
        right = worker_claims * workers["right"] / np.maximum(workers["claims"], 1e-300)
        pairs = (worker_claims - right).sum()
        totals = {"wrong_pairs": pairs, "agreeing_pairs": pairs / shared["wrong"]}
        return Statistics({"right": right, "claims": worker_claims}, totals)

    def with_labels(
        self, parameters: Parameters, statistics: Statistics, rows: np.ndarray, count: int
    ) -> tuple[Parameters, Statistics]:
        shared = parameters.shared | {"most_wrong": np.array(max(count - 1.0, 1.0))}
        return replace(parameters, shared=shared), statistics

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        return describe_accuracy(parameters.workers, float(parameters.shared["wrong"]), labels)

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        return {"confusion_matrices": False, "wrong_answers_per_task": float(parameters.shared["wrong"])}


def _pairs(count: np.ndarray) -> np.ndarray:
    return count * np.maximum(count - 1, 0)
