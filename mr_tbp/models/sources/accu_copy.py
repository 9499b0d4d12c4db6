"""AccuCopy, after Dong, Berti-Equille and Srivastava: workers who share wrong answers are copying.

A(S)          `accuracy`
n             `wrong_answers`: how many equally likely wrong answers a task has
c             `rate`: the share of its answers that a copier copies
k_t, k_f, k_d a pair's tasks with the same true answer, the same false one, and different ones
I(S)          `independence`: the product of 1 - c P(copying) over seniors with the same answer
C(v)          `scores`: the sum of I(S) ln(n A(S) / (1 - A(S))) over the workers who gave v
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from mr_tbp.core import loop
from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.models.parts import claim_sums, pairs
from mr_tbp.models.parts.candidates import Answers, Candidates
from mr_tbp.native import kernel

_START_ACCURACY = 0.8
_PRIOR_CLAIMS = 2.0  # At the starting accuracy, added to each worker's.
_RATES = np.array([0.5, 0.8, 0.95])
_MOST_WRONG_ANSWERS = 100
_PAIR_TABLES = "pairs", "copying", "rate", "counts"
_TRIAL_ROUNDS = 20
_GOLD_LEAD = 1.0  # How many more gold tasks a fit without copying must get right, to be the start.


@dataclass(frozen=True)
class AccuCopy(Model):
    wrong_answers: int | None = None  # None: the number of labels less one, up to 100.
    partners: int = 8
    sample_claims: int = 2_000_000  # type: ignore[misc]

    max_rounds: ClassVar[int] = 200
    tol: ClassVar[float] = 3e-4
    task_tables: ClassVar[tuple[str, ...]] = ("accuracy",)

    def __post_init__(self) -> None:
        pairs.check_settings(self.partners, self.sample_claims)
        if self.wrong_answers is not None and self.wrong_answers < 1:
            raise InputError(f"wrong_answers must be at least 1, not {self.wrong_answers}")

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        others = _MOST_WRONG_ANSWERS if summary.open_answers else len(summary.labels) - 1
        watched = pairs.choose(summary, sample, self.partners, either_sign=False)
        shared = {
            "wrong_answers": np.array(float(self.wrong_answers or np.clip(others, 1, _MOST_WRONG_ANSWERS))),
            "typical_accuracy": np.array(_START_ACCURACY),
            "pairs": watched,
            "copying": np.zeros((len(watched), 2)),
            "rate": np.zeros(len(watched)),
            "counts": np.zeros((len(watched), 3)),
        }
        blank = self.newcomers(shared, len(summary.workers))
        belief = claim_sums.winners(sample, pairs.first_vote(watched, sample, len(summary.workers)))
        with_copying = pairs.started(self, blank, sample, self._tally(shared, sample, belief, sample.weight))
        gold = Candidates.of(sample).with_gold(sample, np.zeros_like(belief))
        if not gold.any():
            return with_copying
        # A few who agree against the crowd are copiers or experts. Only gold can tell which, and the
        # rounds never move from one explanation to the other.
        trusted = self._without_copying(shared, sample)
        if gold @ (trusted - self._beliefs(with_copying.take(sample.worker_rows), sample)[0]) < _GOLD_LEAD:
            return with_copying
        return pairs.started(self, blank, sample, self._tally(shared, sample, trusted, sample.weight))

    def _without_copying(self, shared: Tables, sample: Block) -> np.ndarray:
        """Each candidate's probability, from a fit that watches no pairs."""
        unpaired = shared | {name: shared[name][:0] for name in _PAIR_TABLES}
        fit = loop.refine(
            self, self.newcomers(unpaired, len(sample.workers)), sample, _TRIAL_ROUNDS, self.tol
        )
        return self._beliefs(fit.parameters, sample)[0]

    def newcomer(self, shared: Tables) -> Tables:
        return {"accuracy": shared["typical_accuracy"], "independence": np.array(1.0)}

    def _beliefs(self, parameters: Parameters, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's probability, and each claim's weight after the discount for copying."""
        shared, accuracy = parameters.shared, parameters.workers["accuracy"]
        candidates, wrong_answers = Candidates.of(block), shared["wrong_answers"]
        copied = shared["rate"] * shared["copying"].sum(axis=1)
        active = np.flatnonzero(copied > 1e-12)
        weight = _discounted(
            Answers.of(block), pairs.Links.of(shared["pairs"][active], block), copied[active]
        )
        # A claim never counts against its answer. Else a lone claim could lose to an unclaimed answer.
        log_odds = np.log(np.maximum(wrong_answers * accuracy / (1 - accuracy), 1.01))
        unclaimed = np.maximum(wrong_answers + 1 - np.diff(candidates.starts), 1e-300)
        return candidates.softmax(
            claim_sums.to_candidates(block, log_odds, weight), np.log(unclaimed)
        ), weight

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        return self._tally(parameters.shared, block, *self._beliefs(parameters, block))

    def _tally(self, shared: Tables, block: Block, belief: np.ndarray, weight: np.ndarray) -> Statistics:
        belief = Candidates.of(block).with_gold(block, belief)
        sums = pairs.tally(shared["pairs"], block, belief, np.zeros((len(block), 2)))
        workers = {
            "right": claim_sums.from_candidates(block, belief),
            "claims": block.sum_by_worker(block.weight),
            "independent": block.sum_by_worker(weight),
        }
        return Statistics(workers, {"pairs": sums[:, [pairs.TASKS, pairs.BOTH, pairs.BOTH + 1]]})

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        claims = statistics["claims"]
        return {
            "accuracy": (statistics["right"] + _PRIOR_CLAIMS * _START_ACCURACY) / (claims + _PRIOR_CLAIMS),
            "independence": statistics["independent"] / claims,
        }

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        shared, workers = parameters.shared, parameters.workers
        accuracy = workers["accuracy"]
        tasks, same, true = totals["pairs"].T
        # Workers who give several answers may agree more than once on a task.
        counts = np.stack([true, same - true, np.maximum(tasks - same, 0)], axis=1)
        counts *= (tasks / np.maximum(tasks, same))[:, None]
        copying, rate = _copying(counts, accuracy[shared["pairs"]], shared["wrong_answers"], len(accuracy))
        learned = {"copying": copying, "rate": rate, "counts": counts}
        return Parameters(workers, shared | learned | {"typical_accuracy": np.array(accuracy.mean())})

    def distance(self, before: Parameters, after: Parameters) -> float:
        """The typical move of a worker: of its accuracy, and a tenth of its pairs' chances of copying."""
        accuracy = after.workers["accuracy"] - before.workers["accuracy"]
        copying = (after.shared["copying"] - before.shared["copying"]).sum(axis=1)
        return float(np.sqrt((np.sum(accuracy**2) + np.sum(copying**2) / 100) / len(accuracy)))

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        return Candidates.of(block).choose_likeliest(block, self._beliefs(parameters, block)[0])

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        shared = parameters.shared
        return {
            "wrong_answers": int(shared["wrong_answers"]),
            "pairs_watched": len(shared["pairs"]),
            "pairs_copying": int(_listed(shared).sum()),
        }

    def tables(
        self, parameters: Parameters, workers: NameIndex, labels: NameIndex
    ) -> dict[str, pl.DataFrame]:
        found = _listed(parameters.shared)
        pair, copying, rate, counts = (parameters.shared[name][found] for name in _PAIR_TABLES)
        probability = copying.sum(axis=1)
        backwards = _senior_copies(pair, copying[:, 1] / probability, counts)
        copier, source = np.where(backwards[:, None], pair[:, ::-1], pair).T
        columns = {
            "copier": workers.names.gather(copier),
            "source": workers.names.gather(source),
            "probability": probability,
            "direction": np.where(backwards, copying[:, 1], copying[:, 0]) / probability,
            "copy_rate": rate,
            "shared_tasks": np.rint(counts.sum(axis=1)).astype(np.int64),
            "shared_errors": counts[:, 1],
        }
        return {"copiers": pl.DataFrame(columns).sort("copier", "source")}


def _copying(
    counts: np.ndarray, accuracy: np.ndarray, wrong_answers: np.ndarray, workers: int
) -> tuple[np.ndarray, np.ndarray]:
    """Per pair: the probabilities that the junior copies and that the senior does, and the rate if so."""
    true, false, different = counts.T[:, :, None, None]
    own, rate = accuracy[:, :, None], _RATES
    # The likelihood over that of independence, in which the source's accuracy cancels.
    evidence = (
        true * np.log(1 - rate + rate / own)
        + false * np.log(1 - rate + rate * wrong_answers / (1 - own))
        + different * np.log(1 - rate)
    )
    prior = 1 / max(workers, 5)
    evidence += np.log(prior / (1 - prior) / (2 * len(rate)))
    top = evidence.max(axis=(1, 2), keepdims=True, initial=-np.inf)
    odds = np.exp(evidence - top)
    total = odds.sum(axis=(1, 2))
    copying = odds.sum(axis=2) / (total + np.exp(np.minimum(-top[:, 0, 0], 700)))[:, None]
    return copying, np.einsum("pdr,r->p", odds, rate) / total


def _listed(shared: Tables) -> np.ndarray:
    """Nobody is accused for shared right answers alone, which easy tasks would explain."""
    return (shared["copying"].sum(axis=1) > 0.5) & (shared["counts"][:, 1] > 0.5)


def _senior_copies(pair: np.ndarray, chance: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Where the accuracies leave it open, the source is the one who is closer to the rest of the group."""
    agreement, ends = 1 - counts[:, 2] / counts.sum(axis=1), pair.ravel()
    closeness = np.bincount(ends, agreement.repeat(2))[pair] / np.bincount(ends)[pair]
    lead = closeness[:, 0] - closeness[:, 1]
    return np.where((np.abs(chance - 0.5) < 0.45) & (np.abs(lead) > 1e-6), lead > 0, chance > 0.5 + 1e-6)


@kernel
def _discounted(answers: Answers, links: pairs.Links, copied: np.ndarray) -> np.ndarray:
    """Each claim's weight, times the chance that it was not copied from a senior with the same answer."""
    (_, claim_starts, worker, weight), (first, senior, pair) = answers, links
    weight, seen = weight.copy(), np.full(len(first) - 1, -1)
    for c in range(len(claim_starts) - 1):
        for i in range(claim_starts[c], claim_starts[c + 1]):
            seen[worker[i]] = c
        for i in range(claim_starts[c], claim_starts[c + 1]):
            for link in range(first[worker[i]], first[worker[i] + 1]):
                weight[i] *= 1 - copied[pair[link]] * (seen[senior[link]] == c)
    return weight
