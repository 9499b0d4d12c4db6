"""The pass for models in which a worker is right with some chance, and else gives any wrong answer.

That chance may depend on a hidden state of the task, such as its difficulty or topic. The states
are the lanes. Only the answers that were given are visited, so there may be any number of labels.
"""

import math
from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.summary import MAX_LABELS, ClaimSummary
from mr_tbp.models.parts.candidates import Answers, Candidates
from mr_tbp.models.parts.padding import padded
from mr_tbp.native import inline, kernel, lanes

# Log odds go no lower, so that no product of two becomes a slow denormal number.
FAINTEST = -300.0


class CoinPosterior(NamedTuple):
    belief: np.ndarray  # Per candidate.
    states: np.ndarray  # The posterior, by task and state.
    right: np.ndarray  # Expected right claims, by worker and state.
    claims: np.ndarray
    evidence: float  # The log likelihood.


def wrong_labels(summary: ClaimSummary) -> np.ndarray:
    """How many there are to each truth."""
    return np.array(MAX_LABELS if summary.open_answers else max(len(summary.labels) - 1, 1), np.float64)


def softplus(logit: np.ndarray) -> np.ndarray:
    return np.maximum(logit, 0) + np.log1p(np.exp(-np.abs(logit)))


def coin_posterior(
    block: Block, logit: np.ndarray, log_prior: np.ndarray, wrong: float, use_gold: bool
) -> CoinPosterior:
    """`logit` is of being right, by worker and state. `log_prior` is by state, or by task and state."""
    candidates, count = Candidates.of(block), logit.shape[1]
    width = lanes.width_for(count)
    table = padded(np.stack([logit + math.log(wrong), -softplus(logit) - math.log(wrong)], axis=1))
    sums, belief, states = np.zeros_like(table), np.empty(len(candidates)), np.empty((len(block), len(width)))
    gold = block.gold if use_gold else np.full_like(block.gold, -1)
    model = table, padded(np.atleast_2d(log_prior), -np.inf), float(wrong)
    evidence = _coin_posterior(
        Answers.of(block), candidates.value, gold, model, (sums, belief, states), width
    )
    return CoinPosterior(belief, states[:, :count], sums[:, 0, :count], sums[:, 1, :count], evidence)


@inline
def odds(score: lanes.Lanes) -> lanes.Lanes:
    return lanes.exp(lanes.maximum(score, FAINTEST))


@kernel
def _coin_posterior(
    answers: Answers,
    value: np.ndarray,
    gold: np.ndarray,
    model: tuple[np.ndarray, np.ndarray, float],
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
    width: lanes.Width,
) -> float:
    starts, claim_starts, worker, weight = answers
    (table, log_prior, wrong), (sums, belief, states) = model, results
    scratch = np.empty((np.diff(starts).max(), len(width)))
    size, evidence = len(width), 0.0
    for j in range(len(starts) - 1):
        first, last = starts[j], starts[j + 1]
        # `base` is the log chance that every claim is wrong, to which a candidate's score is added.
        base = lanes.load(log_prior, j * size if len(log_prior) > 1 else 0, width)
        unclaimed = max(wrong + 1 - (last - first), 0.0) if gold[j] < 0 else 1.0
        top = lanes.splat(-math.inf, width)
        for c in range(first, last):
            score = lanes.splat(0.0 if gold[j] < 0 or gold[j] == value[c] else -math.inf, width)
            if gold[j] == value[c]:
                unclaimed = 0.0
            for i in range(np.uint64(claim_starts[c]), np.uint64(claim_starts[c + 1])):
                row = worker[i] * 2 * size
                score += weight[i] * lanes.load(table, row, width)
                base += weight[i] * lanes.load(table, row + size, width)
            lanes.store(scratch, (c - first) * size, score)
            top = lanes.maximum(top, score)
        best = lanes.highest(lanes.maximum(top, 0.0 if unclaimed else -math.inf) + base)
        base -= best
        state = unclaimed * odds(base)
        for c in range(last - first):
            joint = odds(lanes.load(scratch, c * size, width) + base)
            lanes.store(scratch, c * size, joint)
            state += joint
        normaliser = lanes.total(state)
        evidence += best + math.log(normaliser)
        scale = 1 / normaliser
        state *= scale
        lanes.store(states, j * size, state)
        for c in range(first, last):
            joint = scale * lanes.load(scratch, (c - first) * size, width)
            belief[c] = lanes.total(joint)
            for i in range(np.uint64(claim_starts[c]), np.uint64(claim_starts[c + 1])):
                row = worker[i] * 2 * size
                lanes.add_to(sums, row, weight[i] * joint)
                lanes.add_to(sums, row + size, weight[i] * state)
    return evidence
