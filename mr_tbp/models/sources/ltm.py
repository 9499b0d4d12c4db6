"""The Latent Truth Model, after Zhao, Rubinstein, Gemmell and Han.

Each distinct label on a task is a fact, true or false on its own. A worker on the task who does not
claim the fact denies it. The last axis of a table is the fact's state: false, then true.

    φ⁰, φ¹   the chance that a worker claims a false fact, and a true one
    α        their Beta priors, to which the expected counts `claimed` and `denied` are added
    θ        `share`, the prior chance that a fact is true

Mean-field variational updates stand in for the paper's Gibbs sampler: `log_chance` is E[ln P] of a
denial, and of a claim. Only facts with a claim are seen, which alone would inflate φ⁰ and φ¹, so
each round adds the expected number of facts that nobody claimed.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.logits import sigmoid
from mr_tbp.core.memo import per_block
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.models.parts import claim_sums
from mr_tbp.models.parts.candidates import TIE, Candidates, best
from mr_tbp.models.parts.several import check_threshold, describe_rates, gold_rows

_LEAST_CLAIMED = 0.1  # The share of facts that get a claim. Open answers would drive it to 0.
_SHARE_PRIOR = 10.0  # The paper's β: this many true facts, and as many false.


@dataclass(frozen=True)
class LTM(Model):
    threshold: float = 0.5  # Facts more probable than this are the truths.
    # The priors: each is a rate, and how many facts it is worth.
    false_positive_rate: float = 0.05
    false_facts: float = 10.0
    recall: float = 0.5
    true_facts: float = 4.0

    several_truths: ClassVar[bool] = True
    max_rounds: ClassVar[int] = 300
    tol: ClassVar[float] = 3e-4
    task_tables: ClassVar[tuple[str, ...]] = ("log_chance",)

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        if not 0 < self.false_positive_rate < self.recall < 1:
            raise InputError("false_positive_rate must be above 0 and below recall, and recall below 1")
        if not (0 < self.false_facts < np.inf and 0 < self.true_facts < np.inf):
            raise InputError("false_facts and true_facts must be above 0")

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        return self.newcomers({"share": np.array(0.5)}, len(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        rates = np.array([self.false_positive_rate, self.recall])
        return {"claimed": np.zeros(2), "denied": np.zeros(2), "log_chance": np.log([1 - rates, rates])}

    def _posterior(self, counts: Tables) -> np.ndarray:
        """The Beta posteriors' counts: by worker, then denial or claim, then state."""
        rates = np.array([self.false_positive_rate, self.recall])
        prior = np.array([1 - rates, rates]) * [self.false_facts, self.true_facts]
        return np.stack([counts["denied"], counts["claimed"]], axis=1) + prior

    def rates(self, parameters: Parameters) -> np.ndarray:
        posterior = self._posterior(parameters.workers)
        return posterior[:, 1] / (posterior[:, 0] + posterior[:, 1])

    def judge(self, parameters: Parameters, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Each fact's log odds; and by task and state, the log chance of a fact that all its workers deny.

        Every worker on a task is first counted as denying each fact, which keeps the task linear.
        """
        share, chances = parameters.shared["share"], parameters.workers["log_chance"]
        log_denial = np.stack(
            [claim_sums.to_tasks(block, chances[:, 0, state].copy()) for state in (0, 1)], axis=1
        )
        log_denial += np.log([1 - share, share])
        claim = chances[:, 1, 1] - chances[:, 1, 0] - chances[:, 0, 1] + chances[:, 0, 0]
        denied = Candidates.of(block).from_tasks(log_denial[:, 1] - log_denial[:, 0])
        return denied + claim_sums.to_candidates(block, claim, claim_sums.WHOLE), log_denial

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        log_odds, log_denial = self.judge(parameters, block)
        unclaimed = np.exp(log_denial)
        claimed = np.maximum(1 - unclaimed[:, :1] - unclaimed[:, 1:], _LEAST_CLAIMED)
        unseen = np.diff(Candidates.of(block).starts)[:, None] * unclaimed / claimed
        return self.expect(parameters, block, sigmoid(log_odds), unseen)

    def expect(
        self, parameters: Parameters, block: Block, belief: np.ndarray, unseen: np.ndarray
    ) -> Statistics:
        """The statistics, from each fact's chance and, by task and state, the count of unclaimed facts."""
        if block.has_gold:
            known, true = _gold_facts(block)
            belief = np.where(known, true, belief)
        candidates = Candidates.of(block)
        met = unseen + np.stack([candidates.sum_by_task(state) for state in (1 - belief, belief)], axis=1)
        return self.tally(parameters, block, belief, met)

    def tally(self, parameters: Parameters, block: Block, belief: np.ndarray, met: np.ndarray) -> Statistics:
        claimed = np.stack(
            [claim_sums.from_candidates(block, x, claim_sums.WHOLE) for x in (1 - belief, belief)], axis=1
        )
        denied = np.stack([claim_sums.from_tasks(block, x) for x in met.T.copy()], axis=1) - claimed
        return Statistics(
            {"claimed": claimed, "denied": np.maximum(denied, 0)}, {"facts": np.einsum("js->s", met)}
        )

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        from scipy.special import digamma

        posterior = self._posterior(statistics)
        expected_log = digamma(posterior) - digamma(posterior[:, :1] + posterior[:, 1:])
        return statistics | {"log_chance": expected_log}

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        facts = totals["facts"] + _SHARE_PRIOR
        return Parameters(parameters.workers, parameters.shared | {"share": np.array(facts[1] / facts.sum())})

    def distance(self, before: Parameters, after: Parameters) -> float:
        return float(np.sqrt(np.mean((self.rates(after) - self.rates(before)) ** 2)))

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        """A task with no fact above the threshold gets its likeliest one."""
        candidates, log_odds = Candidates.of(block), self.judge(parameters, block)[0]
        belief = sigmoid(log_odds)
        chosen, tied = belief > self.threshold + TIE, np.zeros(len(belief), bool)
        winner, level = best(log_odds, candidates.starts)
        tied[winner] = level & ~chosen[winner]
        chosen[winner] = True
        facts = {"task": candidates.from_tasks(np.arange(len(block))), "truth": candidates.value}
        rows = pl.DataFrame(facts | {"confidence": belief, "tied": tied}).filter(chosen)
        rows = rows.with_columns(truth=block.labels.names.gather(rows["truth"]))
        if block.has_gold:
            gold = gold_rows(block).with_columns(confidence=1.0, tied=False)
            rows = pl.concat([rows.join(gold, on="task", how="anti"), gold]).sort("task", "truth")
        return rows.to_dict() | {"task": rows["task"].to_numpy()}

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        return describe_rates(self.rates(parameters), parameters.workers["claimed"])

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        return {"true_share": float(parameters.shared["share"])}


@per_block
def _gold_facts(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Per fact: whether its task has gold, and whether the gold lists it."""
    candidates, gold = Candidates.of(block), gold_rows(block)
    task, label = candidates.from_tasks(np.arange(len(block))), block.labels.find(NameIndex.of(gold["truth"]))
    listed = (gold["task"].to_numpy() * len(block.labels) + label)[label >= 0]
    return block.gold[task] >= 0, np.isin(task * len(block.labels) + candidates.value, listed)
