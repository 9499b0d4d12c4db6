"""The distinct answers given to each task, and how a truth is chosen among them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns
from mr_tbp.core.memo import per_block
from mr_tbp.core.numbering import run_sums
from mr_tbp.core.probabilities import PROBABILITIES, soft_labels
from mr_tbp.native import kernel

# Scores this close, as a share of the best, are a tie. Rounding noise is far smaller.
TIE = 1e-9


class Answers(NamedTuple):
    """A block's candidates and their claims, as kernels take them."""

    starts: np.ndarray
    claim_starts: np.ndarray
    worker: np.ndarray  # Per claim.
    weight: np.ndarray

    @classmethod
    def of(cls, block: Block) -> "Answers":
        candidates = Candidates.of(block)
        return cls(candidates.starts, candidates.claim_starts, block.worker, block.weight)


@dataclass(frozen=True)
class Candidates:
    """Task j has the candidates `starts[j]:starts[j + 1]`, sorted by value, be it a label or a number.

    Candidate c has the claims `claim_starts[c]:claim_starts[c + 1]`.
    """

    starts: np.ndarray
    claim_starts: np.ndarray
    value: np.ndarray  # As `Block.value`.

    @staticmethod
    @per_block
    def of(block: Block) -> "Candidates":
        starts, claim_starts = np.empty_like(block.starts), np.empty(block.claims + 1, np.int64)
        count = int(_find(block.starts, block.value, starts, claim_starts))
        claim_starts = claim_starts[: count + 1].copy()
        return Candidates(starts, claim_starts, block.value.take(claim_starts[:-1]))

    def __len__(self) -> int:
        return len(self.value)

    @cached_property
    def by_claim(self) -> np.ndarray:
        """Each claim's candidate."""
        return self.to_claims(np.arange(len(self), dtype=np.int32))

    def sum_claims(self, per_claim: np.ndarray) -> np.ndarray:
        """Per candidate."""
        return run_sums(per_claim, self.claim_starts)

    def sum_by_task(self, per_candidate: np.ndarray) -> np.ndarray:
        return run_sums(per_candidate, self.starts)

    def to_claims(self, per_candidate: np.ndarray) -> np.ndarray:
        return np.repeat(per_candidate, np.diff(self.claim_starts), axis=0)

    def from_tasks(self, per_task: np.ndarray) -> np.ndarray:
        """Per candidate."""
        return np.repeat(per_task, np.diff(self.starts), axis=0)

    def shares(self, scores: np.ndarray) -> np.ndarray:
        """Positive scores, scaled to add up to 1 on each task."""
        return scores / self.from_tasks(self.sum_by_task(scores))

    def softmax(self, scores: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Probabilities from log scores. `rest` is, per task, that of all the answers that nobody gave."""
        top = np.maximum(np.maximum.reduceat(scores, self.starts[:-1]), rest)
        odds = np.exp(scores - self.from_tasks(top))
        return odds / self.from_tasks(self.sum_by_task(odds) + np.exp(rest - top))

    def with_gold(self, block: Block, belief: np.ndarray) -> np.ndarray:
        """On a gold task, 1 for the known answer and 0 for the others."""
        if not block.has_gold:
            return belief
        gold = self.from_tasks(block.gold)
        return np.where(~np.isnan(gold) if block.numeric else gold >= 0, self.value == gold, belief)

    def choose(self, scores: np.ndarray) -> Columns:
        """`Model.truths`: the best candidate of each task, with its score as the confidence."""
        winner, tied = best(scores, self.starts)
        return {"truth": self.value[winner], "confidence": scores[winner], "tied": tied}

    def choose_likeliest(self, block: Block, posterior: np.ndarray) -> Columns:
        """As `choose`, with the soft labels."""
        labels = block.labels.names.gather(self.value)
        return self.choose(posterior) | {PROBABILITIES: soft_labels(self.starts, labels, posterior)}


@kernel
def _find(tasks: np.ndarray, value: np.ndarray, starts: np.ndarray, claim_starts: np.ndarray) -> int:
    count = 0
    for j in range(len(tasks) - 1):
        starts[j], claim_starts[count], count = count, tasks[j], count + 1
        for i in range(np.uint64(tasks[j] + 1), np.uint64(tasks[j + 1])):
            claim_starts[np.uint64(count)] = i
            count += value[i] != value[i - np.uint64(1)]
    starts[-1], claim_starts[count] = count, len(value)
    return count


def best(scores: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of each run's highest score, and whether it is tied. Of tied scores the first wins."""
    winner, equals = np.empty(len(starts) - 1, np.int64), np.empty(len(starts) - 1, np.int32)
    _best(np.ascontiguousarray(scores, np.float64), starts, winner, equals)
    return winner, equals > 1


@kernel
def _best(scores: np.ndarray, starts: np.ndarray, winner: np.ndarray, equals: np.ndarray) -> None:
    for j in range(len(winner)):
        start, stop, top = np.uint64(starts[j]), np.uint64(starts[j + 1]), -math.inf
        for c in range(start, stop):
            top = max(top, scores[c])
        # No branch, as nothing tells where the best will be.
        count = before = 0
        for c in range(start, stop):
            count += scores[c] >= top - TIE * abs(top)
            before += count == 0
        winner[j], equals[j] = starts[j] + before * (count > 0), count
