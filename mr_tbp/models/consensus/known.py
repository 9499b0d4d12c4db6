"""Tasks whose truth is known: from gold, or else from experts."""

from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Tables
from mr_tbp.models.consensus.options import Options


class Known(NamedTuple):
    tasks: np.ndarray
    shares: np.ndarray  # By those tasks and column: 1 for the gold, or the experts' votes as shares.


def from_experts(options: Options, experts: np.ndarray) -> Known:
    """`experts` is per worker."""
    if not experts.any():
        return Known(np.empty(0, np.int64), np.empty((0, options.shape[1])))
    votes = options.votes(options.block.weight * experts[options.block.worker])
    tasks = np.flatnonzero(votes.any(axis=1))
    return Known(tasks, votes[tasks] / votes[tasks].sum(axis=1, keepdims=True))


def known_truths(options: Options, experts: np.ndarray) -> Known:
    told, block = from_experts(options, experts), options.block
    if not block.has_gold:
        return told
    tasks, others = np.flatnonzero(block.gold >= 0), block.gold[told.tasks] < 0
    shares = np.eye(options.shape[1])[options.find(tasks, block.gold[tasks])]
    return Known(np.append(tasks, told.tasks[others]), np.vstack([shares, told.shares[others]]))


def gold_record(block: Block) -> Tables:
    """Per worker, the claims on gold tasks and the right ones."""
    if not block.has_gold:
        return {name: np.zeros(len(block.workers)) for name in ("gold_claims", "gold_right")}
    gold = block.gold[block.task]
    return {
        "gold_claims": block.sum_by_worker(block.weight * (gold >= 0)),
        "gold_right": block.sum_by_worker(block.weight * (gold == block.value)),
    }


def clamped(log_prior: np.ndarray, known: Known) -> np.ndarray:
    if not len(known.tasks):
        return log_prior
    log_prior = log_prior.copy()
    with np.errstate(divide="ignore"):
        log_prior[known.tasks] = np.log(known.shares)
    return log_prior


def decided(probabilities: np.ndarray, known: Known) -> np.ndarray:
    """Where experts are split evenly, the other workers tip the balance."""
    top = known.shares >= known.shares.max(axis=1, keepdims=True) - 1e-9
    tipped = np.where(top, probabilities[known.tasks] + 1e-300, 0)
    tipped *= (known.shares * top).sum(axis=1, keepdims=True) / tipped.sum(axis=1, keepdims=True)
    probabilities[known.tasks] = np.where(top, (known.shares + tipped) / 2, known.shares)
    return probabilities
