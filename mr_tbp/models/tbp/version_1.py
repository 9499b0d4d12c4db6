"""The parameters of format version 1, in today's terms. Workers keep their bias, noise, trust and sums."""

from dataclasses import replace

import numpy as np

from mr_tbp.core.contract import Parameters
from mr_tbp.models.tbp import agreement, exact
from mr_tbp.models.tbp.gold import Calibration
from mr_tbp.models.tbp.scale import Scale

_KEPT = (
    "share",
    "variance",
    "bias_spread",
    "noise_spread",
    "junk",
    "evenness",
    "compared",
    "freedom",
    "slope",
    "spam_share",
)


def migrated(stored: Parameters, worker_claims: np.ndarray) -> Parameters:
    old, scale = stored.shared, Scale.of(stored.shared)
    if scale.name == "log":  # It was measured from the lower bound, and its centre included the offset.
        scale = replace(scale, origin=scale.lower, centre=scale.centre - np.log(scale.offset))
    shared = agreement.START | {name: old[name] for name in _KEPT} | exact.UNLEARNED
    shared |= {
        "scale": scale.table(),
        "truths_scale": scale.table(),
        "high_slips": np.array(0.5),
        "retransformation": np.array(0.7),
        "centre_variance": old["drift"],
        "usual_noise": np.array(0.0),
        "known_share": np.array(1.0),
        "calibration": _calibration(old["calibration"], scale).table(),
    }
    sums = np.zeros((len(worker_claims), agreement.COLUMNS))
    sums[:, :7], sums[:, agreement.CLAIMS] = stored.workers["agreement"], worker_claims
    workers = {name: stored.workers[name] for name in ("bias", "precision", "trust", "sums")}
    return Parameters(workers | {"bias_variance": stored.workers["doubt"], "agreement": sums}, shared)


def _calibration(table: np.ndarray, scale: Scale) -> Calibration:
    """The line holds over the range of the gold and as far again on either side, and then fades."""
    shift, tilt, shared_variance, widening, _, tasks, least, most = table.tolist()
    if not tasks:
        return Calibration()
    low, high = (scale.forward(np.array([least, most])) - shift) / (1 + tilt)
    seen = scale.back(np.array([2 * low - high, 2 * high - low]))
    return Calibration(
        shift,
        tilt,
        least_answer=seen[0],
        most_answer=seen[1],
        shared_variance=widening**2 * shared_variance,
        anchor_variance=shared_variance + 1e-3,
        least=least,
        most=most,
        tasks=tasks,
    )
