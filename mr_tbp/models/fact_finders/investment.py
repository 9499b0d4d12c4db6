"""Investment, after Pasternack and Roth.

    stake   T(s) / |C_s|: each worker spreads its `trust` evenly over its answers
    B(c)    `scores`: the sum of the stakes in answer c, to the power g, which is `growth`
    T(s)    the worker's returns: of each B(c), the part that its stake is of all stakes in c

The first round's beliefs are the shares of the vote.
"""

from dataclasses import dataclass

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters, Statistics, Tables, Totals
from mr_tbp.errors import InputError
from mr_tbp.models.fact_finders.fact_finder import FactFinder
from mr_tbp.models.parts import claim_sums
from mr_tbp.models.parts.candidates import Candidates

_ROUNDS = 20


@dataclass(frozen=True)
class Investment(FactFinder):
    growth: float = 1.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.growth <= 2:
            raise InputError(f"growth must be from 1 to 2, not {self.growth}")

    def first_trust(self, claims: np.ndarray) -> np.ndarray:
        return np.ones(len(claims))

    def _beliefs(self, shared: Tables, block: Block, invested: np.ndarray) -> np.ndarray:
        if shared.get("rounds"):
            return self.with_similar(shared, block, invested) ** self.growth
        votes = claim_sums.to_candidates(block, np.ones(len(block.workers)))
        return Candidates.of(block).shares(self.with_similar(shared, block, votes))

    def scores(self, parameters: Parameters, block: Block) -> np.ndarray:
        return self._beliefs(parameters.shared, block, claim_sums.to_candidates(block, _stake(parameters)))

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        invested = claim_sums.to_candidates(block, _stake(parameters))
        belief = self.with_gold(block, self._beliefs(parameters.shared, block, invested))
        return Statistics({"yield": claim_sums.from_candidates(block, belief / invested)})

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        return parameters.workers | {"trust": _stake(parameters) * statistics["yield"]}

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        shared = parameters.shared | {"rounds": np.array(parameters.shared.get("rounds", 0) + 1)}
        return super().finish(Parameters(parameters.workers, shared), totals)

    def distance(self, before: Parameters, after: Parameters) -> float:
        """Run for long, it gives all trust to a few workers. So the method is to stop early."""
        return float(after.shared["rounds"] < _ROUNDS)


def _stake(parameters: Parameters) -> np.ndarray:
    return parameters.workers["trust"] / parameters.workers["claims"]
