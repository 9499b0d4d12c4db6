"""CATD, confidence-aware truth discovery for long tails, after Li et al.

    truth    the weighted vote of labels, or the weighted mean of numbers
    weight   χ²(α/2, n) / the summed loss of the worker's n claims, where α is `significance`

That is 1 over the upper confidence bound of the worker's variance, so few claims earn little weight.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Tables
from mr_tbp.core.memo import per_block
from mr_tbp.errors import InputError
from mr_tbp.models.weighted_loss.model import WeightedLoss

_PRIOR_LOSS = 0.5  # Half an average claim's. Without it, a loss of 0 would give an infinite weight.


@dataclass(frozen=True)
class CATD(WeightedLoss):
    significance: float = 0.05

    power: ClassVar[int] = 2

    def __post_init__(self) -> None:
        if not 1e-9 <= self.significance <= 1:
            raise InputError(f"significance must be from 1e-9 to 1, not {self.significance}")

    def centres(self, block: Block, weight: np.ndarray) -> np.ndarray:
        medians, inliers = _inliers(block)
        weight = weight * inliers
        share = weight / np.repeat(block.sum_by_task(weight), block.sizes)
        return medians + block.sum_by_task(share * (block.value - np.repeat(medians, block.sizes)))

    def weights(self, loss: np.ndarray, claims: np.ndarray, workers: Tables) -> np.ndarray:
        from scipy.special import gammaincinv

        counts, place = np.unique(np.rint(claims), return_inverse=True)
        return 2 * gammaincinv(counts / 2, self.significance / 2)[place] / (loss + _PRIOR_LOSS)


@per_block
def _inliers(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The tasks' medians, and which claims are no outliers. No weight is small enough for a claim of 1e25."""
    medians = block.medians()
    distance = np.abs(block.value - np.repeat(medians, block.sizes))
    typical = distance[np.lexsort((distance, block.task))][(block.starts[:-1] + block.starts[1:] - 1) // 2]
    return medians, distance <= np.repeat(10 * typical + 2 * np.abs(medians), block.sizes)
