"""What is known of a block's tasks under some parameters, and the answers that follow, (8) and (9)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters, Tables, Totals
from mr_tbp.core.logits import softmax
from mr_tbp.models.consensus import alike, classifier, constants, posterior
from mr_tbp.models.consensus.options import Options

_LEAST_LOG = -30.0  # No possible answer is less likely, so that gold can still speak for it.


def distrust(shared: Tables) -> float:
    """How soon loose groups on a task hand its answer to the vote, in which only copies count as one.

    If the workers outside the groups are dependent too, there are two camps, and either may be right.
    """
    hidden = (
        max(float(shared["correlation"]) - constants.CHANCE_CORRELATION, 0)
        + constants.MISFIT * shared["misfit"]
    )
    return float(constants.DISTRUST * hidden)


@dataclass(frozen=True)
class Evidence:
    """Tables are by task and column, as in `Options`."""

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
    def voices(self) -> np.ndarray:
        """How many independent workers each task's are worth, as one column."""
        return self.block.sum_by_task(self.weight)[:, None]

    @cached_property
    def shares(self) -> np.ndarray:
        """Of the votes for the labels that can win."""
        return self.votes / np.einsum("jc->j", self.votes)[:, None]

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

    def run(self, log_prior: np.ndarray) -> posterior.Pass:
        return posterior.run(
            self.options, self.weight, posterior.chances(self.parameters, self.options), log_prior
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
        shared = self.parameters.shared
        plain = alike.weights(self.parameters, self.block, constants.COPY_LIKENESS)
        redundancy = self.block.sum_by_task(plain)[:, None] / self.voices - 1
        trust = 1 / (1 + distrust(shared) * redundancy)
        prior = np.log(self.mix + constants.RARE_FLOOR / len(shared["shares"]))
        votes = trust * self.votes + (1 - trust) * self.options.votes(plain)
        power = constants.VOTE_POWER + constants.DISTRUST_VOTE_POWER * (1 - trust)
        score = trust * (prior + self.run(self.log_prior).log_likelihood) + power * np.log1p(votes)
        if self.lift is not None:
            # The base heat is for claims that count twice, which a classifier does not.
            score += np.sqrt(constants.BASE_HEAT) * shared["prior_weight"] * self.lift
        shared_error = trust * shared["correlation"] * np.maximum(self.voices - 1, 0)
        tempered = softmax(score / np.sqrt(constants.BASE_HEAT + constants.SHARED_HEAT * shared_error))
        doubt, given = self._doubt(), self.votes > 0
        with np.errstate(divide="ignore"):
            mixed = np.log((1 - doubt) * tempered + doubt * given / np.count_nonzero(given, 1, keepdims=True))
        return np.maximum(mixed, np.where(np.isfinite(score), _LEAST_LOG, -np.inf))

    def _doubt(self) -> np.ndarray:
        """Per task, the chance that the model is no guide among the labels that were given."""
        shared = self.parameters.shared
        ranked = np.sort(np.pad(self.votes, ((0, 0), (1, 0))))
        closeness = ranked[:, -2:-1] / ranked[:, -1:]
        thinness = len(shared["classes"]) / max(float(shared["tasks"]), 1.0)
        scale = constants.SPLIT_DOUBT + constants.THIN_DOUBT * thinness
        return np.minimum(scale * closeness, constants.MOST_DOUBT)

    def restrained(self, scores: np.ndarray, supported: np.ndarray) -> np.ndarray:
        """(9): a label that nobody gave stays behind, unless the classifier chose it or it is `supported`."""
        count = len(self.options.classes)
        allowed = self.votes > 0
        allowed[:, :count] |= supported
        told = classifier.probabilities(self.options)
        if told is not None and self.parameters.shared["prior_weight"] > 0:
            allowed[:, :count] |= told[:, :count] == told.max(axis=1, keepdims=True)
        best = np.where(allowed, scores, -np.inf).max(axis=1, keepdims=True)
        behind = np.where(allowed, scores, np.minimum(scores, best - constants.UNCLAIMED_MARGIN))
        behind[:, count : count + 1] = scores[:, count : count + 1]  # It is many labels, and cannot win.
        return behind
