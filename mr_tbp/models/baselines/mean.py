"""The mean of each task's claims, with Student's interval."""

from dataclasses import dataclass

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Parameters
from mr_tbp.models.baselines.baseline import Baseline
from mr_tbp.models.parts.intervals import with_interval


@dataclass(frozen=True)
class Mean(Baseline):
    def truths(self, parameters: Parameters, block: Block) -> Columns:
        mean = block.sum_by_task(block.value) / block.sizes
        return with_interval(block, mean, 1.0)
