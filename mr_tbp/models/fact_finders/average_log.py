"""Average·Log, after Pasternack and Roth.

B(c)    `scores`: the sum of T(s) over the workers who gave answer c
T(s)    `trust`: the mean of B(c) over the worker's answers × the log of their number
"""

from dataclasses import dataclass

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Parameters, Statistics, Tables
from mr_tbp.models.fact_finders.fact_finder import FactFinder
from mr_tbp.models.parts import claim_sums


@dataclass(frozen=True)
class AverageLog(FactFinder):
    def first_trust(self, claims: np.ndarray) -> np.ndarray:
        """What equal beliefs give, so the paper's first round needs no pass."""
        return _log(claims) / _log(claims).max()

    def scores(self, parameters: Parameters, block: Block) -> np.ndarray:
        support = claim_sums.to_candidates(block, parameters.workers["trust"])
        return self.with_similar(parameters.shared, block, support)

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        belief = self.with_gold(block, self.scores(parameters, block))
        return Statistics({"belief": claim_sums.from_candidates(block, belief)})

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        claims = parameters.workers["claims"]
        return parameters.workers | {"trust": _log(claims) * statistics["belief"] / claims}


def _log(claims: np.ndarray) -> np.ndarray:
    # The log of one claim is 0, but such workers must still decide the tasks that only they answered.
    return np.maximum(np.log(claims), 1e-6)
