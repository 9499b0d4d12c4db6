"""Several truths per task from correlated workers, after Pochampally, Das Sarma, Dong, Meliou and Srivastava.

It is `ltm`, but for the pairs of workers whose joint recall, or joint false positive rate, fails a
test of independence. On each task a worker is judged given what its most closely tied senior there
claimed. So repeating that senior adds little, and omitting a fact that the senior covers costs little.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters, Statistics, Totals
from mr_tbp.core.logits import sigmoid
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.parts import pairs
from mr_tbp.models.parts.candidates import TIE, Answers
from mr_tbp.models.sources.ltm import LTM
from mr_tbp.native import inline, kernel

_PRIOR_FACTS = 2.0  # At the junior's own rates, added to each of its conditional rates.


@dataclass(frozen=True)
class Correlated(LTM):
    partners: int = 8
    sample_claims: int = 2_000_000  # type: ignore[misc]

    def __post_init__(self) -> None:
        super().__post_init__()
        pairs.check_settings(self.partners, self.sample_claims)

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        watched = pairs.choose(summary, sample, self.partners, either_sign=True)
        shared = {
            "share": np.array(0.5),
            "pairs": watched,
            "counts": np.zeros((len(watched), 2, 2, 2)),
            "dependence": np.zeros((len(watched), 2)),
            "ties": watched[:0],
            "gains": np.zeros((0, 2, 2, 2)),
        }
        blank = self.newcomers(shared, len(summary.workers))
        vote = pairs.first_vote(watched, sample, len(summary.workers))
        belief = 1.0 * (vote >= min(vote.mean(), 0.5) - TIE)
        return pairs.started(
            self, blank, sample, self.expect(blank, sample, belief, np.zeros((len(sample), 2)))
        )

    def judge(self, parameters: Parameters, block: Block) -> tuple[np.ndarray, np.ndarray]:
        log_odds, log_denial = super().judge(parameters, block)
        links = pairs.Links.of(parameters.shared["ties"], block)
        _correct(Answers.of(block), links, parameters.shared["gains"], log_odds, log_denial)
        return log_odds, log_denial

    def tally(self, parameters: Parameters, block: Block, belief: np.ndarray, met: np.ndarray) -> Statistics:
        alone = super().tally(parameters, block, belief, met)
        sums = pairs.tally(parameters.shared["pairs"], block, belief, met)
        return Statistics(alone.workers, alone.totals | {"pairs": sums})

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        parameters = super().finish(parameters, totals)
        watched, counts = parameters.shared["pairs"], pairs.counts(totals["pairs"])
        dependence, strength = _dependence(counts)
        ties = np.flatnonzero(dependence.max(axis=1) > 1e-6)
        ties = ties[np.argsort(-strength[ties].astype(np.float32), kind="stable")]
        rate = self.rates(parameters)[watched[ties, 0]]
        alone = np.stack([1 - rate, rate], axis=1)[:, None]
        given = counts[ties] + _PRIOR_FACTS * alone
        gain = np.log(given / given.sum(axis=2, keepdims=True) / alone) * dependence[ties, None, None]
        learned = {"ties": watched[ties], "gains": gain}
        learned |= {"counts": counts, "dependence": dependence}
        return Parameters(parameters.workers, parameters.shared | learned)

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        found = parameters.shared["dependence"].max(axis=1) > 0.5
        return super().describe(parameters, labels) | {
            "pairs_watched": len(found),
            "pairs_correlated": int(found.sum()),
        }

    def tables(
        self, parameters: Parameters, workers: NameIndex, labels: NameIndex
    ) -> dict[str, pl.DataFrame]:
        """A row for each pair and state in which the test fails."""
        pair, state = np.nonzero(parameters.shared["dependence"] > 0.5)
        counts, (junior, senior) = parameters.shared["counts"][pair], parameters.shared["pairs"][pair].T
        rows, both = np.arange(len(pair)), counts[:, 1, 1]
        factor = (both / _expected(counts)[:, 1, 1])[rows, state]
        with np.errstate(invalid="ignore"):
            columns = {
                "worker": workers.names.gather(junior),
                "other": workers.names.gather(senior),
                "facts": pl.Series(["false", "true"]).gather(state),
                "correlation": pl.Series(["negative", "positive"]).gather((factor > 1).astype(np.uint32)),
                "factor": factor,
                "probability": parameters.shared["dependence"][pair, state],
                "joint_precision": both[:, 1] / both.sum(axis=1),
                "joint_recall": both[:, 1] / counts[..., 1].sum(axis=(1, 2)),
            }
        return {"correlations": pl.DataFrame(columns, nan_to_null=True).sort("worker", "other", "facts")}


def _expected(counts: np.ndarray) -> np.ndarray:
    """The counts that independence would give."""
    senior, junior = counts[:, :, :1] + counts[:, :, 1:], counts[:, :1] + counts[:, 1:]
    return (senior * junior + 1e-100) / (senior[:, :1] + senior[:, 1:] + 1e-50)


def _dependence(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per pair and state the probability of a dependence, and per pair its information in a fact."""
    expected, facts = _expected(counts), np.einsum("pabs->ps", counts)
    # Half the G statistic.
    evidence = np.einsum("pabs,pabs->ps", counts, np.log((counts + 1e-50) / expected))
    # A false fact is only met when somebody claims it, so independent workers seem to avoid each other's.
    evidence[:, 0] *= counts[:, 1, 1, 0] > expected[:, 1, 1, 0]
    # Schwarz's penalty for the one more parameter, and a prior that allows for the number of tests.
    dependence = sigmoid(evidence - np.log1p(facts) / 2 - np.log(20 + len(counts)))
    return dependence * (evidence > 1), np.einsum("ps,ps->p", evidence, dependence) / (facts.sum(axis=1) + 1)


@inline
def _odds(gain: np.ndarray, senior_claims: int, junior_claims: int) -> float:
    return gain[senior_claims, junior_claims, 1] - gain[senior_claims, junior_claims, 0]


@kernel
def _correct(
    answers: Answers, links: pairs.Links, gains: np.ndarray, log_odds: np.ndarray, log_denial: np.ndarray
) -> None:
    """As in `ltm`, each pair is first counted as denying every fact, which keeps a task linear."""
    (starts, claim_starts, worker, weight), (first, senior, pair) = answers, links
    seen, as_senior = np.full((len(first) - 1, 2), -1), np.zeros(len(first) - 1)
    for j in range(len(starts) - 1):
        for i in range(claim_starts[starts[j]], claim_starts[starts[j + 1]]):
            seen[worker[i], 0], as_senior[worker[i]] = j, 0.0
        denials = 0.0
        for c in range(starts[j], starts[j + 1]):
            for i in range(claim_starts[c], claim_starts[c + 1]):
                seen[worker[i], 1] = c
            for i in range(claim_starts[c], claim_starts[c + 1]):
                for link in range(first[worker[i]], first[worker[i] + 1]):
                    other, gain = senior[link], gains[pair[link]]
                    if seen[other, 0] == j:
                        agreed = 1 if seen[other, 1] == c else 0
                        log_denial[j, 0] += weight[i] * gain[0, 0, 0]
                        log_denial[j, 1] += weight[i] * gain[0, 0, 1]
                        denials += weight[i] * _odds(gain, 0, 0)
                        as_senior[other] += weight[i] * (_odds(gain, 1, 0) - _odds(gain, 0, 0))
                        log_odds[c] += _odds(gain, agreed, 1) - _odds(gain, agreed, 0)
                        break
        for c in range(starts[j], starts[j + 1]):
            log_odds[c] += denials
            for i in range(claim_starts[c], claim_starts[c + 1]):
                log_odds[c] += as_senior[worker[i]]
