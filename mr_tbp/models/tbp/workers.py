"""The columns of `workers.csv`, in the claims' own unit."""

import numpy as np
import polars as pl

from mr_tbp.core.contract import NORMAL_975, Columns, Parameters
from mr_tbp.models.tbp import agreement, crowd
from mr_tbp.models.tbp.flags import flags
from mr_tbp.models.tbp.gold import Calibration
from mr_tbp.models.tbp.scale import Scale
from mr_tbp.models.tbp.task import COUNT, WEIGHT


def gold_shift(calibration: Calibration, scale: Scale) -> float:
    """How far gold moves the typical answer, or the nearest that it has seen, on the model's scale."""
    typical = scale.back(np.zeros(1)).clip(calibration.least_answer, calibration.most_answer)
    return float(calibration.step(typical, scale)[0]) if calibration.tasks else 0.0


def describe_workers(parameters: Parameters, freedom: float) -> Columns:
    """On the log scale these hold at the typical truth, and grow in proportion to it."""
    workers, shared = parameters.workers, parameters.shared
    scale, share, seen = Scale.of(shared), shared["share"], agreement.Sums(*workers["agreement"].T)
    # Gold may have shown that the crowd's zero is not the truth's.
    shift = gold_shift(Calibration.of(shared), scale)
    bias, bias_variance = workers["bias"] - shift, workers["bias_variance"]
    # Student's scale as a standard deviation. Claims that are nearer normal weigh less on average.
    noise = np.sqrt((freedom + 3) / (freedom + 1) / workers["precision"])

    def size(y: np.ndarray) -> np.ndarray:
        return y / scale.slope(0.0)

    def offset(y: np.ndarray) -> np.ndarray:
        return size(np.expm1(np.minimum(y * scale.unit, 300)) / scale.unit if scale.name == "log" else y)

    def overall(per_level: np.ndarray, weights: np.ndarray = share) -> np.ndarray:
        return np.einsum("ik,k->i", per_level, weights)

    # With few claims the levels' errors are mostly the worker's own, so they add up in step.
    own_part = shared["bias_spread"][0] / shared["bias_spread"].sum()
    in_step = own_part / (1 + overall(workers["sums"][:, WEIGHT]))
    unsure = in_step * overall(np.sqrt(bias_variance)) ** 2 + (1 - in_step) * overall(bias_variance, share**2)
    half_width = NORMAL_975 * np.sqrt(unsure + shared["centre_variance"] @ share**2)
    mean_bias, variance = overall(bias), overall(noise**2)
    claims = workers["sums"][:, COUNT] * freedom / (freedom + 3) + crowd.prior_claims(shared).min()
    factor = np.exp(NORMAL_975 * np.sqrt(overall(noise**4 / claims, share**2) / variance**2 / 2))
    mean_noise = size(np.sqrt(variance))

    rows, names, reasons = flags(workers["agreement"], shared, seen.expert > 0)
    # Claims that do not follow the others' were mostly taken for junk, so give their plain mean error.
    lost = rows[np.isin(names, ["constant", "random", "reversed"])]
    mean_bias[lost] = (seen.x[lost] - seen.m[lost]) / seen.n[lost] - shift
    empty = pl.Series([None], dtype=pl.String).new_from_index(0, len(bias))
    columns = {
        "bias": offset(mean_bias),
        "bias_low": offset(mean_bias - half_width),
        "bias_high": offset(mean_bias + half_width),
        "noise": mean_noise,
        "noise_low": mean_noise / factor,
        "noise_high": mean_noise * factor,
        "flag": empty.clone().scatter(rows, names),
        "flag_reason": empty.clone().scatter(rows, reasons),
    }
    for rank, level in enumerate(np.argsort(shared["variance"]), 1):
        columns |= {f"bias_{rank}": offset(bias[:, level]), f"noise_{rank}": size(noise[:, level])}
    majorities = np.where(seen.majorities > 0, seen.majorities, np.nan)
    return columns | {"exact": seen.with_majority / majorities}
