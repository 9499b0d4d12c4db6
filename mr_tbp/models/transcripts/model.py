"""The default for text: a vote on each word, weighted by the workers' records.

A worker gets a word right with chance a, so two workers agree on it with chance about a·a'. Each round
solves that for a from the word distances between claims, which are measured once. Gold has a = 1.
The claim nearest to the others is then the pivot of its task's alignment, as in `vote.py`.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.memo import per_block
from mr_tbp.core.names import NameIndex
from mr_tbp.core.numbering import spans
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.kinds.words import Words
from mr_tbp.models.parts.candidates import best
from mr_tbp.models.transcripts.vote import vote

_PEERS = 16  # A claim is compared with this many of its task at most, so that the cost stays linear.
_PRIOR_WORDS = 30.0  # A record starts with this many words at the crowd's accuracy.
_USUAL_WEIGHT, _LEAST_WEIGHT = 2.0, 0.05  # A worker's log odds, less the crowd's, are added to the first.
_FIRST_ACCURACY, _LEAST_ERROR = 0.8, 0.005


class Pairs(NamedTuple):
    """Claims of one task by different workers."""

    one: np.ndarray
    other: np.ndarray
    distance: np.ndarray
    length: np.ndarray  # Of the longer.


@dataclass(frozen=True)
class Transcripts(Model):
    max_rounds: ClassVar[int] = 30
    tol: ClassVar[float] = 2e-3
    judges_anew: ClassVar[bool] = True

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        return self.newcomers({"accuracy": np.array(_FIRST_ACCURACY)}, len(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        return {"accuracy": shared["accuracy"], "words": np.array(0.0)}

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        """The words on which others agree with a worker, and how many they would if all were right."""
        words, pairs = _compared(block)
        accuracy = parameters.workers["accuracy"][block.worker]
        weight = _weights(parameters, block)[pairs.other]
        share = weight / np.bincount(pairs.one, weight, block.claims)[pairs.one]
        agreed, possible, seen = (
            np.bincount(pairs.one, share * count, block.claims).astype(np.float64)
            for count in (pairs.length - pairs.distance, pairs.length * accuracy[pairs.other], pairs.length)
        )
        if len(known := np.flatnonzero(block.gold[block.task] >= 0)):
            text, gold = block.value[known], block.gold[block.task[known]]
            seen[known] = possible[known] = np.maximum(words.lengths[text], words.lengths[gold])
            agreed[known] = seen[known] - words.distances(text, gold)
        tables = {"agreed": agreed, "possible": possible, "words": seen}
        sums = {name: block.sum_by_worker(block.weight * counts) for name, counts in tables.items()}
        return Statistics(sums, {name: sums[name].sum() for name in ("agreed", "possible")})

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        accuracy = _stepped(parameters.workers["accuracy"], statistics, parameters.shared["accuracy"])
        return {"accuracy": accuracy, "words": statistics["words"]}

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        usual = _stepped(parameters.shared["accuracy"], totals, _FIRST_ACCURACY)
        return Parameters(parameters.workers, {"accuracy": np.array(usual)})

    def distance(self, before: Parameters, after: Parameters) -> float:
        return float(np.sqrt(np.mean((after.workers["accuracy"] - before.workers["accuracy"]) ** 2)))

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        (words, pairs), weight = _compared(block), _weights(parameters, block)
        near = np.bincount(pairs.one, weight[pairs.other] * pairs.distance, block.claims)
        pivot = best(1e-6 * weight - near, block.starts)[0]
        text, support = vote(words, block.value, block.task, weight, pivot)
        truth = text.fill_null(block.as_given(pivot))  # Texts such as "?" have no word to vote on.
        # Some weight is held back for what nobody wrote, so that a lone claim is as sure as its worker.
        total = block.sum_by_task(weight)
        errors = block.sum_by_task(weight * (1 - parameters.workers["accuracy"][block.worker])) / total
        confidence = support * (1 - errors / block.claims_by_task)
        return {"truth": truth, "confidence": confidence} | ({"held_out": truth} if block.has_gold else {})

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        workers = parameters.workers
        return {
            "accuracy": workers["accuracy"],
            "words": pl.Series(np.rint(workers["words"]), dtype=pl.Int64),
        }

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        return {"word_accuracy": float(parameters.shared["accuracy"])}


def _stepped(accuracy: np.ndarray, sums: Tables, prior: np.ndarray | float) -> np.ndarray:
    """Half-way to the new estimate. As the others move too, a full step would overshoot."""
    estimate = (sums["agreed"] + _PRIOR_WORDS * prior) / (sums["possible"] + _PRIOR_WORDS)
    return np.sqrt(accuracy * estimate).clip(_LEAST_ERROR, 1 - _LEAST_ERROR)


def _weights(parameters: Parameters, block: Block) -> np.ndarray:
    own, usual = (
        np.log(x["accuracy"] / (1 - x["accuracy"])) for x in (parameters.workers, parameters.shared)
    )
    return np.maximum(_USUAL_WEIGHT + own - usual, _LEAST_WEIGHT)[block.worker] * block.weight


@per_block
def _compared(block: Block) -> tuple[Words, Pairs]:
    """The words of the block's texts, and the distances between some pairs of claims of each task."""
    words, task = Words.of(block.labels.names), block.task
    peers = np.minimum(block.sizes, _PEERS)[task]
    one = np.repeat(np.arange(block.claims), peers)
    # Claims are sorted, so even steps through a longer list keep its shape.
    other = (
        block.starts[task[one]] + spans(np.zeros_like(peers), peers) * block.sizes[task[one]] // peers[one]
    )
    apart = block.worker[one] != block.worker[other]
    one, other = one[apart], other[apart]
    texts = np.sort([block.value[one], block.value[other]], axis=0).astype(np.int64)
    distinct, pair = np.unique(texts[0] * len(block.labels) + texts[1], return_inverse=True)
    distance = words.distances(*np.divmod(distinct, len(block.labels)))[pair]
    return words, Pairs(one, other, distance, words.lengths[texts].max(axis=0))
