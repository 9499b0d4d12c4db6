"""The most common label. Its confidence is its share of the votes."""

from dataclasses import dataclass

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Parameters
from mr_tbp.models.baselines.baseline import Baseline
from mr_tbp.models.parts.candidates import Candidates


@dataclass(frozen=True)
class Majority(Baseline):
    def truths(self, parameters: Parameters, block: Block) -> Columns:
        candidates = Candidates.of(block)
        return candidates.choose_likeliest(block, candidates.shares(candidates.sum_claims(block.weight)))
