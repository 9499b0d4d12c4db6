"""What is known of a block's tasks under some parameters, and the answers that follow, (8) and (9)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters, Tables, Totals
from mr_tbp.core.logits import softmax
from mr_tbp.models.consensus import alike, classifier, constants, posterior
from mr_tbp.models.consensus.options import Options

_LEAST_LOG = -30.0  # The floor on a possible answer's log probability, so that gold can still raise it.


def distrust(shared: Tables) -> float:
    """How strongly the answer falls back on the vote, on tasks with loosely alike workers.

    It is 0 if the workers outside the groups look independent. Otherwise there are two camps, and the claims
    cannot tell which is right.
    """
    hidden = (
        max(float(shared["correlation"]) - constants.CHANCE_CORRELATION, 0)
        + constants.MISFIT * shared["misfit"]
    )
    return float(constants.DISTRUST * hidden)


@dataclass(frozen=True)
class Evidence:
    """Tables are by task and column, as in `Options`.

    Those of the answer are stored column by column, as NumPy is slow to reduce along short rows.
    """

    parameters: Parameters
    block: Block

    @cached_property
    def options(self) -> Options:
        return Options.of(self.block, self.parameters.shared)

    @cached_property
    def weight(self) -> np.ndarray:
        """Per claim."""
        return alike.weights(self.parameters, self.block)

    @cached_property
    def votes(self) -> np.ndarray:
        return self.options.votes(self.weight)

    @cached_property
    def total_weight(self) -> np.ndarray:
        """How many independent workers each task's are worth, as one column."""
        return self.block.sum_by_task(self.weight)[:, None]

    @cached_property
    def shares(self) -> np.ndarray:
        """Of the votes for the labels that can win."""
        return self.votes / self.votes.sum(axis=1, keepdims=True)

    @cached_property
    def lift(self) -> np.ndarray | None:
        return classifier.log_lift(self.options, self.parameters.shared)

    @cached_property
    def mix(self) -> np.ndarray:
        return posterior.task_mix(self.parameters, self.options, self.weight)

    @cached_property
    def log_prior(self) -> np.ndarray:
        """(3)"""
        log_mix = np.log(self.mix)
        return log_mix if self.lift is None else log_mix + self.parameters.shared["prior_weight"] * self.lift

    def run(self, log_prior: np.ndarray, counting: bool = True) -> posterior.Pass:
        return posterior.run(
            self.options, self.weight, posterior.chances(self.parameters, self.options), log_prior, counting
        )

    def prior_totals(self, belief: np.ndarray) -> Totals:
        """The slope and the curvature of the expected log prior, in the classifier's weight."""
        if self.lift is None:
            return {"prior_slope": 0.0, "prior_curvature": 0.0}
        prior = softmax(self.log_prior + self.options.log_part())
        mean = (prior * self.lift).sum(axis=1)
        return {
            "prior_slope": (belief * self.lift).sum() - mean.sum(),
            "prior_curvature": (prior * self.lift**2).sum() - (mean**2).sum(),
        }

    @cached_property
    def log_probabilities(self) -> np.ndarray:
        """(8), from the claims and the classifier alone."""
        shared, (trust, votes) = self.parameters.shared, self._trust_and_votes()
        log_likelihood = np.asfortranarray(self.run(self.log_prior, counting=False).log_likelihood)
        prior = np.log(self.mix + constants.RARE_FLOOR / len(shared["shares"]), order="F")
        possible, given = np.isfinite(log_likelihood), self.votes > 0
        score = trust * np.where(possible, prior + log_likelihood, 0) + constants.VOTE_POWER * np.log1p(votes)
        if self.lift is not None:
            # BASE_HEAT undoes the double counting of claims. The classifier counts once, so it is exempt.
            score += np.sqrt(constants.BASE_HEAT) * shared["prior_weight"] * self.lift
        shared_error = trust * shared["correlation"] * np.maximum(self._effective_workers() - 1, 0)
        temperature = np.sqrt(constants.BASE_HEAT + constants.SHARED_HEAT * shared_error)
        tempered, doubt = softmax(np.where(possible, score / temperature, -np.inf)), self._doubt()
        with np.errstate(divide="ignore"):
            mixed = np.log((1 - doubt) * tempered + doubt / given.sum(axis=1, keepdims=True) * given)
        return np.maximum(mixed, np.where(possible, _LEAST_LOG, -np.inf))

    def _trust_and_votes(self) -> tuple[np.ndarray | float, np.ndarray]:
        """How far each task's answer rests on the model, from 0 to 1, and the votes that go with that."""
        if not self.parameters.workers["slot"].any():
            return 1.0, self.votes
        without_copies = alike.weights(self.parameters, self.block, constants.COPY_LIKENESS)
        redundancy = self.block.sum_by_task(without_copies)[:, None] / self.total_weight - 1
        trust = 1 / (1 + distrust(self.parameters.shared) * redundancy)
        # Any trust at all would settle every tied vote for the camp that the model happens to follow.
        trust[trust < constants.LEAST_TRUST] = 0
        return trust, trust * self.votes + (1 - trust) * self.options.votes(without_copies)

    def _effective_workers(self) -> np.ndarray:
        """Kish's effective sample size per task. Workers who barely move the answer add no shared error."""
        workers, shared, block = self.parameters.workers, self.parameters.shared, self.block
        labels = max(len(shared["classes"]) + float(shared["rare"]), 2)
        right = (1 - workers["lure"]) * workers["accuracy"] + workers["lure"] / labels
        influence = (np.abs(np.log(right / (1 - right) * (labels - 1))) + 1e-9).take(block.worker)
        weighted = self.weight * influence
        return (block.sum_by_task(weighted) ** 2 / block.sum_by_task(weighted * influence))[:, None]

    def _doubt(self) -> np.ndarray:
        """Per task, the chance that the model is no guide among the labels that were given."""
        shared = self.parameters.shared
        first = second = np.zeros(len(self.block))
        for column in self.votes.T:  # Sorting many short rows is far slower.
            first, second = np.maximum(first, column), np.maximum(second, np.minimum(first, column))
        closeness = (second / first)[:, None]
        thinness = len(shared["classes"]) / max(float(shared["tasks"]), 1.0)
        scale = constants.SPLIT_DOUBT + constants.THIN_DOUBT * thinness
        return np.minimum(scale * closeness, constants.MOST_DOUBT)

    def restrained(self, scores: np.ndarray, supported: np.ndarray) -> np.ndarray:
        """(9): a label that nobody gave cannot win, unless the classifier chose it or it is `supported`."""
        count = len(self.options.classes)
        allowed = self.votes > 0
        allowed[:, :count] |= supported
        told = classifier.probabilities(self.options)
        if told is not None and self.parameters.shared["prior_weight"] > 0:
            allowed[:, :count] |= told[:, :count] == told.max(axis=1, keepdims=True)
        best = np.where(allowed, scores, -np.inf).max(axis=1, keepdims=True)
        behind = np.where(allowed, scores, np.minimum(scores, best - constants.UNCLAIMED_MARGIN))
        behind[:, count : count + 1] = scores[:, count : count + 1]  # This column never wins.
        return behind
