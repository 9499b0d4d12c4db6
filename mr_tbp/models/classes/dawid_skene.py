"""Dawid and Skene (1979): a confusion matrix per worker, by EM from the vote.

    P(claims on a task) = Σ_j p_j Π_k π^(k)_{j, label of worker k}

    p_j           `shares`
    π^(k)_{jl}    `confusion[k, l, j]`
    T_ij          the posterior. The first round takes the vote's shares, as the paper suggests.

The Dirichlet priors add `prior` claims to each cell, three times that on the diagonal, and `prior`
tasks to each class. With `prior=0` the estimates are the paper's, of maximum likelihood.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters, Statistics, Tables, Totals
from mr_tbp.errors import InputError
from mr_tbp.models.classes import matrix_pass
from mr_tbp.models.classes.confusion import FLOOR, ConfusionModel, has_matrices


@dataclass(frozen=True)
class DawidSkene(ConfusionModel):
    prior: float = 0.2

    max_rounds: ClassVar[int] = 200

    def __post_init__(self) -> None:
        if not 0 <= self.prior < np.inf:
            raise InputError(f"prior is a number of claims, 0 or more, not {self.prior}")

    def _start(self, classes: int) -> Tables:
        return super()._start(classes) | {"voting": np.array(1.0)}

    def _typical(self, shared: Tables) -> np.ndarray:
        classes, accuracy = len(shared["shares"]), shared["accuracy"]
        matrix = np.where(np.eye(classes), accuracy, (1 - accuracy) / max(classes - 1, 1))
        return matrix / matrix.sum(axis=0)

    def _pseudo_counts(self, shared: Tables) -> np.ndarray:
        return self.prior * (1 + 2 * np.eye(len(shared["shares"])))

    def _matrix_sums(self, parameters: Parameters, block: Block) -> Statistics:
        voting = bool(parameters.shared["voting"])
        sums = matrix_pass.independent_pass(parameters, block, voting=voting)
        return Statistics({"counts": sums.counts}, {"classes": sums.classes, "objective": sums.evidence})

    def _matrices(self, statistics: Tables, parameters: Parameters) -> np.ndarray:
        counts = statistics["counts"]
        if self.prior:
            counts = counts + self._pseudo_counts(parameters.shared)
        else:
            # A class that the worker never met is left to the labels that they have used.
            used = np.einsum("wlc->wl", counts)[..., None] > FLOOR
            counts = np.maximum(counts, np.where(used, FLOOR, FLOOR**3))
        return counts / np.einsum("wlc->wc", counts)[:, None]

    def _learn(self, parameters: Parameters, totals: Totals) -> Tables:
        tasks = totals["classes"] + self.prior
        return {"shares": np.maximum(tasks / tasks.sum(), FLOOR), "voting": np.array(0.0)}

    def objective(self, parameters: Parameters, totals: Totals) -> float | None:
        """The log posterior. The round that votes has none."""
        shared = parameters.shared
        if not has_matrices(shared) or shared["voting"]:
            return None
        log_prior = np.einsum(
            "wlc,lc->", np.log(parameters.workers["confusion"]), self._pseudo_counts(shared)
        )
        return float(totals["objective"] + log_prior + self.prior * np.log(shared["shares"]).sum())

    def distance(self, before: Parameters, after: Parameters) -> float:
        return 1.0 if before.shared.get("voting") else super().distance(before, after)

    def _posterior(self, parameters: Parameters, block: Block) -> np.ndarray:
        return matrix_pass.independent_posterior(parameters, block, bool(parameters.shared["voting"]))

    def statistics(self, parameters: Parameters, worker_claims: np.ndarray) -> Statistics:
        if not has_matrices(parameters.shared):
            return super().statistics(parameters, worker_claims)
        met = parameters.workers["met"] + FLOOR * parameters.shared["shares"]
        met = (met * (worker_claims / met.sum(axis=1))[:, None])[:, None]  # It adds up to these claims.
        counts = parameters.workers["confusion"] * (met + self._pseudo_counts(parameters.shared).sum(axis=0))
        counts = np.maximum(counts - self._pseudo_counts(parameters.shared), 0)
        totals = {"classes": parameters.shared["shares"] * parameters.shared["tasks"], "objective": 0.0}
        return Statistics({"counts": counts}, totals)
