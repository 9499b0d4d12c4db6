"""The median of each task's claims."""

from dataclasses import dataclass

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Parameters
from mr_tbp.models.baselines.baseline import Baseline
from mr_tbp.models.parts.intervals import with_interval


@dataclass(frozen=True)
class Median(Baseline):
    def truths(self, parameters: Parameters, block: Block) -> Columns:
        # For normal claims the median has π/2 times the variance of the mean.
        return with_interval(block, block.medians(), np.pi / 2)
