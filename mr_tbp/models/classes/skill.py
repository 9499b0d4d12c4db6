"""A worker's skill, where the log odds of being right are `slope * skill + offset` in each state."""

from dataclasses import dataclass

import numpy as np

from mr_tbp.core.logits import sigmoid
from mr_tbp.errors import InputError
from mr_tbp.models.classes.one_coin_pass import softplus

PRIOR_MEAN = 1.0


def check_spread(name: str, spread: float, most: float = 100) -> None:
    if not 0 < spread <= most:
        raise InputError(f"{name} is a standard deviation, above 0 and at most {most:g}, not {spread}")


def normal_grid(points: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Hermite quadrature of a standard normal: the points, and the logs of their weights."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    return nodes, np.log(weights / weights.sum())


@dataclass(frozen=True)
class Skill:
    slope: np.ndarray  # Per state.
    offset: np.ndarray
    spread: float  # Of the normal prior.

    def logit(self, skill: np.ndarray) -> np.ndarray:
        return skill[..., None] * self.slope + self.offset

    def log_prior(self, skill: np.ndarray) -> np.ndarray:
        return -0.5 * ((skill - PRIOR_MEAN) / self.spread) ** 2

    def improve(self, skill: np.ndarray, right: np.ndarray, claims: np.ndarray) -> np.ndarray:
        """A step that never lowers the posterior: Newton's where it gains, and else a bound's."""
        logit = self.logit(skill)
        chance = sigmoid(logit)
        gradient = np.einsum("...s,s->...", right - claims * chance, self.slope)
        gradient -= (skill - PRIOR_MEAN) / self.spread**2

        def step(variance: np.ndarray) -> np.ndarray:
            curvature = np.einsum("...s,...s,s->...", claims, variance, self.slope**2)
            return skill + gradient / (curvature + 1 / self.spread**2)

        size = np.maximum(np.abs(logit), 1e-6)
        # Jaakkola and Jordan's quadratic bound on the logistic function.
        newton, safe = step(chance * (1 - chance)), step(np.tanh(size / 2) / (2 * size))
        return np.where(
            self._score(newton, right, claims) >= self._score(safe, right, claims) - 1e-9, newton, safe
        )

    def _score(self, skill: np.ndarray, right: np.ndarray, claims: np.ndarray) -> np.ndarray:
        logit = self.logit(skill)
        return np.einsum("...s->...", right * logit - claims * softplus(logit)) + self.log_prior(skill)
