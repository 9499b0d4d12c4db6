"""CRH, conflict resolution on heterogeneous data, after Li et al.

truth    the weighted vote of labels, or the weighted median of numbers
weight   -ln(the worker's mean loss / the highest mean loss of any worker)

Workers who mirror each other confirm each other's claims, so their weights would feed on themselves.
In mixed claims they share one worker's weight.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters, Tables
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.parts import claim_sums, pairs
from mr_tbp.models.parts.candidates import TIE
from mr_tbp.models.weighted_loss.model import WeightedLoss
from mr_tbp.native import kernel

_PRIOR_CLAIMS = 2.0  # Of average loss, added to each worker's, so that a loss of 0 gives a finite weight.
_LEAST_WEIGHT = 0.1  # Added to all, so that the worst worker, who may be no worse than the rest, has a vote.
# Independent workers on a mean task. Fewer cannot tell mirrors who are right from those who are wrong.
_LEAST_INDEPENDENT = 3.5


@dataclass(frozen=True)
class CRH(WeightedLoss):
    power: ClassVar[int] = 1
    task_tables: ClassVar[tuple[str, ...]] = "weight", "mirrors"

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        parameters = super().initialise(summary, sample)
        if summary.kind == "mixed":
            mirrors = pairs.mirrors(summary, sample)
            if claim_sums.to_tasks(sample, 1 / mirrors[sample.worker_rows]).mean() >= _LEAST_INDEPENDENT:
                parameters.workers.update(mirrors=mirrors, weight=1 / mirrors)
        return parameters

    def newcomer(self, shared: Tables) -> Tables:
        return super().newcomer(shared) | {"mirrors": np.array(1.0)}

    def centres(self, block: Block, weight: np.ndarray) -> np.ndarray:
        medians = np.empty(len(block))
        _weighted_medians(block.starts, block.value, weight, medians)
        return medians

    def weights(self, loss: np.ndarray, claims: np.ndarray, workers: Tables) -> np.ndarray:
        mean = (loss + _PRIOR_CLAIMS) / (claims + _PRIOR_CLAIMS)
        return (_LEAST_WEIGHT + np.log(mean.max() / mean)) / workers["mirrors"]


@kernel
def _weighted_medians(starts: np.ndarray, value: np.ndarray, weight: np.ndarray, medians: np.ndarray) -> None:
    for j in range(len(medians)):
        half = 0.0
        for i in range(starts[j], starts[j + 1]):
            half += weight[i] / 2
        low = high = starts[j]
        passed = 0.0
        for i in range(starts[j], starts[j + 1] - 1):
            passed += weight[i]
            low += passed < half * (1 - TIE)
            high += passed <= half * (1 + TIE)
        medians[j] = value[low] / 2 + value[high] / 2
