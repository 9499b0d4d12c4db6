"""Tasks whose claims split evenly between two values far apart, such as 1987 and 87.

One half slipped. Which, is judged by how usual each value is as a truth, and by whether this
crowd's slips tend to be too high or too low.
"""

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Tables
from mr_tbp.core.logits import sigmoid
from mr_tbp.models.tbp.scale import SCALES, Scale

_FREEDOM = 4.0  # Of Student's t, as the distribution of the truths.
_FAR = 10.0  # Units. Nearer halves may be noise, and their middle is the best guess.
_ROUNDS, _PRIOR_SLIPS = 20, 4.0


def upper_is_right(low: np.ndarray, high: np.ndarray, shared: Tables) -> np.ndarray:
    """The probability, or a half where the two are near."""
    probability, far = np.full(len(low), 0.5), _far_apart(low, high, Scale.of(shared))
    scale, high_slips = Scale(*shared["truths_scale"].tolist()), shared["high_slips"]
    y = np.clip([scale.forward(low[far]), scale.forward(high[far])], -1e100, 1e100)
    log_density = -(_FREEDOM + 1) / 2 * np.log1p((y / scale.truth_spread) ** 2 / _FREEDOM)
    log_odds = log_density[1] - log_density[0] + np.log((1 - high_slips) / high_slips)
    probability[far] = sigmoid(log_odds)
    return probability


def _far_apart(low: np.ndarray, high: np.ndarray, scale: Scale) -> np.ndarray:
    return scale.forward(high) - scale.forward(low) > _FAR


def learn(sample: Block, scale: Scale) -> Tables:
    """The log scale of the truths, as amounts are skewed; and the share of slips that are too high.

    That comes from the claims far from a clear median, and by EM from the even splits.
    """
    truths_scale = Scale(SCALES.index("log"), scale.lower, scale.upper, origin=scale.origin).measured_on(
        sample
    )
    learned = {"truths_scale": truths_scale.table(), "high_slips": np.array(0.5)}
    low, high = sample.middles()
    far = _far_apart(low, high, scale)
    offset = scale.forward(sample.value) - np.repeat(scale.forward(low), sample.sizes)
    slips = offset[np.repeat(~far, sample.sizes) & (np.abs(offset) > _FAR)]
    for _ in range(_ROUNDS):
        upper = upper_is_right(low[far], high[far], learned | {"scale": scale.table()})
        too_high = (slips > 0).sum() + (1 - upper).sum()
        learned["high_slips"] = np.array(
            (too_high + _PRIOR_SLIPS / 2) / (len(slips) + len(upper) + _PRIOR_SLIPS)
        )
    return learned
