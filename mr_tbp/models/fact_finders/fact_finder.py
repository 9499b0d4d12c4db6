"""The base of models in which trust flows from workers to their answers, and back."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Model, Parameters, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.models.fact_finders.similarity import from_near_numbers, from_similar_text
from mr_tbp.models.parts.candidates import Candidates, best

# No trust is 0, so that a task whose workers are all distrusted still gets their vote.
LEAST_TRUST = 1e-100
_MOST_CLASSES = 100


@dataclass(frozen=True)
class FactFinder(Model):
    influence: float = 0.5  # How much of its support an answer lends to a similar one.
    scale: float = 20.0  # Numbers this far apart have similarity 1/e.
    similar_text: bool | None = None  # None: unless the labels are a fixed set of classes.

    joins_spellings: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not 0 <= self.influence <= 1:
            raise InputError(f"influence must be from 0 to 1, not {self.influence}")
        if not self.scale > 0:
            raise InputError(f"scale must be above 0, not {self.scale}")

    @abstractmethod
    def first_trust(self, claims: np.ndarray) -> np.ndarray:
        """Each worker's trust at the start, from their number of claims."""

    @abstractmethod
    def scores(self, parameters: Parameters, block: Block) -> np.ndarray:
        """Per candidate, above 0. The highest wins."""

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        # Classes recur from task to task, and `likely` is no support for `unlikely`.
        answers = Candidates.of(sample).value
        distinct = np.count_nonzero(np.bincount(answers)) if not sample.numeric else 0
        classes = distinct <= min(_MOST_CLASSES, len(answers) / 3)
        similar_text = not classes if self.similar_text is None else self.similar_text
        workers = {"trust": self.first_trust(summary.worker_claims), "claims": summary.worker_claims}
        return with_typical(workers, {"similar_text": np.array(similar_text)})

    def newcomer(self, shared: Tables) -> Tables:
        return {"trust": shared["typical_trust"], "claims": shared["typical_claims"]}

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        """Trust is relative: the most trusted worker has 1."""
        trust = np.maximum(parameters.workers["trust"], LEAST_TRUST)
        trust = np.maximum(trust / trust.max(), LEAST_TRUST)
        return with_typical(parameters.workers | {"trust": trust}, parameters.shared)

    def with_similar(self, shared: Tables, block: Block, support: np.ndarray) -> np.ndarray:
        if self.influence and block.numeric:
            return support + self.influence * from_near_numbers(block, support, self.scale)
        if self.influence and shared["similar_text"]:
            return support + self.influence * from_similar_text(block, support)
        return support

    def with_gold(self, block: Block, belief: np.ndarray, full: np.ndarray | None = None) -> np.ndarray:
        """On a gold task the right answer has `full` belief (by default the task's sum), a wrong one none.

        A number is as right as it is similar to the gold.
        """
        if not block.has_gold:
            return belief
        candidates = Candidates.of(block)
        gold = candidates.from_tasks(block.gold)
        full = candidates.from_tasks(candidates.sum_by_task(belief)) if full is None else full
        if block.numeric:
            return np.where(
                np.isnan(gold), belief, full * np.exp(-np.abs(candidates.value - gold) / self.scale)
            )
        return np.where(gold < 0, belief, full * (candidates.value == gold))

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        candidates = Candidates.of(block)
        shares = candidates.shares(self.scores(parameters, block))
        if not block.numeric:
            return candidates.choose(shares)
        # Numbers have no flag for a tie. As with the median, it gives the midpoint.
        lowest, _ = best(shares, candidates.starts)
        highest, _ = best(shares[::-1], len(shares) - candidates.starts[::-1])
        return {"truth": candidates.value[lowest] / 2 + candidates.value[::-1][highest][::-1] / 2}

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        return {"trust": parameters.workers["trust"]}

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        return {"similar_text": bool(parameters.shared["similar_text"])}


def with_typical(workers: Tables, shared: Tables) -> Parameters:
    typical = {f"typical_{name}": np.array(table.mean()) for name, table in workers.items()}
    return Parameters(workers, shared | typical)
