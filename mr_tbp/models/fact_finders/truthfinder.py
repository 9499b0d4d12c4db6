"""TruthFinder, after Yin, Han and Yu.

t(w)    `trust`: the mean of s(f) over the worker's answers
σ(f)    the sum of -ln(1 - t(w)) over the workers who gave answer f
σ*(f)   `scores`: σ(f) + ρ Σ σ(f') imp(f' → f), where ρ is `influence`
s(f)    1 / (1 + exp(-γ σ*(f))), where γ is `dampening`
"""

from dataclasses import dataclass

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters, Statistics, Tables, Totals
from mr_tbp.core.logits import sigmoid
from mr_tbp.errors import InputError
from mr_tbp.models.fact_finders.fact_finder import LEAST_TRUST, FactFinder, with_typical
from mr_tbp.models.parts import claim_sums

_LEAST_DISBELIEF = 1e-6  # 1 - t(w) is read back from `trust`, and must stay well above rounding noise.


@dataclass(frozen=True)
class TruthFinder(FactFinder):
    dampening: float = 0.3
    initial_trust: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.dampening <= 1:
            raise InputError(f"dampening must be above 0 and at most 1, not {self.dampening}")
        if not 0 < self.initial_trust < 1:
            raise InputError(f"initial_trust must be between 0 and 1, not {self.initial_trust}")

    def first_trust(self, claims: np.ndarray) -> np.ndarray:
        return np.full(len(claims), self.initial_trust)

    def scores(self, parameters: Parameters, block: Block) -> np.ndarray:
        support = claim_sums.to_candidates(block, -np.log1p(-parameters.workers["trust"]))
        return self.with_similar(parameters.shared, block, support)

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        belief = sigmoid(self.dampening * self.scores(parameters, block))
        belief = self.with_gold(block, belief, full=np.ones(1))
        return Statistics({"disbelief": claim_sums.from_candidates(block, 1 - belief)})

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        disbelief = np.maximum(statistics["disbelief"] / parameters.workers["claims"], _LEAST_DISBELIEF)
        return parameters.workers | {"trust": np.maximum(1 - disbelief, LEAST_TRUST)}

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        return with_typical(parameters.workers, parameters.shared)
