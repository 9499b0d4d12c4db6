"""The base of models that treat all workers alike."""

from dataclasses import dataclass
from typing import ClassVar

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Model, Parameters, Statistics, Tables
from mr_tbp.core.summary import ClaimSummary


@dataclass(frozen=True)
class Baseline(Model):
    max_rounds: ClassVar[int] = 0
    sample_claims: ClassVar[int] = 1

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        return Parameters({}, {})

    def newcomer(self, shared: Tables) -> Tables:
        return {}

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        return Statistics({})

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        return {}
