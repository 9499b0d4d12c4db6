"""GLAD (Whitehill et al. 2009): workers' ability against tasks' difficulty.

    P(worker i is right on task j) = σ(α_i β_j), and the wrong labels are equally likely

    α_i    `ability` ~ N(1, ability_spread²)
    β_j    how easy the task is: ln β_j ~ N(0, difficulty_spread²)

The paper maximises over each β_j. Here it is summed out, on a grid, so no task keeps any state.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.classes.one_coin_pass import CoinPosterior, coin_posterior, wrong_labels
from mr_tbp.models.classes.skill import PRIOR_MEAN, Skill, check_spread, normal_grid
from mr_tbp.models.parts.candidates import Candidates

_EASE, _LOG_WEIGHT = normal_grid(8)


@dataclass(frozen=True)
class GLAD(Model):
    ability_spread: float = 1.0
    difficulty_spread: float = 0.5

    max_rounds: ClassVar[int] = 200
    tol: ClassVar[float] = 1e-3

    def __post_init__(self) -> None:
        check_spread("ability_spread", self.ability_spread)
        check_spread("difficulty_spread", self.difficulty_spread, 3)

    @cached_property
    def _skill(self) -> Skill:
        return Skill(np.exp(self.difficulty_spread * _EASE), np.zeros(1), self.ability_spread)

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        return self.newcomers({"wrong": wrong_labels(summary)}, len(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        return {"ability": np.array(PRIOR_MEAN), "accuracy": np.array(np.nan)}

    def _coin_posterior(self, parameters: Parameters, block: Block, use_gold: bool) -> CoinPosterior:
        logit = self._skill.logit(parameters.workers["ability"])
        return coin_posterior(block, logit, _LOG_WEIGHT, float(parameters.shared["wrong"]), use_gold)

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        posterior = self._coin_posterior(parameters, block, use_gold=True)
        return Statistics(
            {"right": posterior.right, "claims": posterior.claims}, {"objective": posterior.evidence}
        )

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        right, claims = statistics["right"], statistics["claims"]
        ability = self._skill.improve(parameters.workers["ability"], right, claims)
        return {"ability": ability, "accuracy": right.sum(axis=1) / claims.sum(axis=1)}

    def objective(self, parameters: Parameters, totals: Totals) -> float:
        return float(totals["objective"] + self._skill.log_prior(parameters.workers["ability"]).sum())

    def distance(self, before: Parameters, after: Parameters) -> float:
        return float(np.sqrt(np.mean((after.workers["ability"] - before.workers["ability"]) ** 2)))

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        posterior = self._coin_posterior(parameters, block, use_gold=False)
        return Candidates.of(block).choose_likeliest(block, posterior.belief)
