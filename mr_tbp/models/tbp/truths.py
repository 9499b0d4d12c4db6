"""From the posterior and the agreed values to each task's answer: (14) and (15) of docs/tbp-equations.md."""

from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Tables
from mr_tbp.models.parts.intervals import student_975
from mr_tbp.models.tbp import exact, splits
from mr_tbp.models.tbp.constants import Constants
from mr_tbp.models.tbp.posterior import Estimates
from mr_tbp.models.tbp.scale import Scale

_WIDEST = 5.0  # On the log scale, a factor either way; squared if gold has measured the error.
_KNOWN_NOISE = 11  # What the level's noise is worth in claims, beside the task's own.


class Answers(NamedTuple):
    """Per task, from the claims alone. Variances and `mode` are on the model's scale."""

    truth: np.ndarray
    exact: np.ndarray  # From 0 to 1: how far the truth has moved to a value that was claimed as exact.
    mean: np.ndarray  # Of the claims.
    mode: np.ndarray
    variance: np.ndarray  # What more claims can remove.
    claim_variance: np.ndarray  # Of one claim. The error that all claims share is measured in this.
    quantile: np.ndarray  # Standard deviations to either end of a 95% interval.
    difficulty: np.ndarray


def ramp(probability: np.ndarray, constants: Constants) -> np.ndarray:
    """Between the posterior mean, which is best for squared error, and the median, for absolute error."""
    return np.clip(0.5 + (probability - 0.5) / (2 * constants.ramp), 0, 1)


def answers(
    block: Block, estimates: Estimates, trust: np.ndarray, shared: Tables, constants: Constants
) -> Answers:
    scale = Scale.of(shared)
    found = exact.patterns(block, trust, scale.step)
    agreed, low, high = exact.agreed(found, shared), found.low, found.high
    upper = ramp(splits.upper_is_right(low, high, shared), constants)
    value = np.where(np.isnan(agreed.value), (1 - upper) * low + upper * high, agreed.value)
    pull = ramp(np.maximum(agreed.probability, estimates.odd), constants)
    middle = (1 - pull) * estimates.truth + pull * scale.forward(value)
    # A truth that is one of the claims keeps all its digits.
    unmoved = (pull == 1) | (middle == scale.forward(value))

    usual = shared["share"] @ shared["variance"] * (1 + shared["bias_spread"].sum())
    # Once one half of a split is known for a slip, its distance says nothing of the noise.
    settled = (low < high) & (np.abs(upper - 0.5) == 0.5) & (pull == 1)
    own = np.where(settled, usual, estimates.noise**2)
    return Answers(
        np.where(unmoved, value, scale.back(middle)),
        ramp(agreed.probability, constants),
        block.sum_by_task(block.value) / block.sizes,
        estimates.mode,
        np.where(settled, usual, estimates.variance),
        constants.task_share * own + (1 - constants.task_share) * usual,
        student_975(_KNOWN_NOISE + block.sizes),
        estimates.difficulty,
    )


def intervals(
    truth: np.ndarray,
    answers: Answers,
    shared_variance: np.ndarray,
    measured: bool,
    block: Block,
    scale: Scale,
) -> Columns:
    """`own_sd` is the part that more claims can remove."""
    middle, sd = scale.forward(truth), np.sqrt(answers.variance + shared_variance)
    if scale.name == "log":
        low, high = map(scale.forward, block.middles())
        widest = np.log(_WIDEST ** (1 + measured)) / scale.unit + (high - low) / 2
        sd = np.minimum(sd, widest / answers.quantile)
    half_width, slope = sd * answers.quantile, scale.slope(middle)
    return {
        "sd": sd / slope,
        "own_sd": np.minimum(np.sqrt(answers.variance), sd) / slope,
        "low": np.minimum(scale.back(middle - half_width), truth),
        "high": np.maximum(scale.back(middle + half_width), truth),
    }
