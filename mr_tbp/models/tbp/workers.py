"""The columns of `workers.csv`, in the claims' own unit."""

import numpy as np
import polars as pl

from mr_tbp.core.contract import NORMAL_975, Columns, Parameters
from mr_tbp.models.tbp import crowd, spam
from mr_tbp.models.tbp.gold import Calibration
from mr_tbp.models.tbp.scale import Scale
from mr_tbp.models.tbp.task import COUNT, WEIGHT


def describe_workers(parameters: Parameters, tails: float) -> Columns:
    """On the log scale these hold at the typical truth, and grow in proportion to it."""
    workers, shared = parameters.workers, parameters.shared
    scale, calibration, share = Scale.of(shared), Calibration.of(shared), shared["share"]
    count = workers["sums"][:, COUNT]
    # Gold may have shown that the crowd's zero is not the truth's.
    bias = workers["bias"] - calibration.shift
    # Student's scale as a standard deviation. Claims that are nearer normal weigh less on average.
    noise = np.sqrt((tails + 3) / (tails + 1) / workers["precision"])

    def size(y: np.ndarray) -> np.ndarray:
        return y / scale.slope(0.0)

    def offset(y: np.ndarray) -> np.ndarray:
        return size(np.expm1(np.minimum(y * scale.unit, 300)) / scale.unit if scale.name == "log" else y)

    def overall(per_level: np.ndarray, weights: np.ndarray = share) -> np.ndarray:
        return np.einsum("ik,k->i", per_level, weights)

    # With few claims the levels' errors are mostly the worker's own, so they add up in step.
    in_step = (
        shared["bias_spread"][0] / shared["bias_spread"].sum() / (1 + overall(workers["sums"][:, WEIGHT]))
    )
    doubt = in_step * overall(np.sqrt(workers["doubt"])) ** 2 + (1 - in_step) * overall(
        workers["doubt"], share**2
    )
    reach = NORMAL_975 * np.sqrt(doubt + shared["drift"] @ share**2)
    mean_bias, variance = overall(bias), overall(noise**2)
    claims = count * tails / (tails + 3) + crowd.prior_claims(shared).min()
    log_doubt = overall(noise**4 / claims, share**2) / variance**2 / 2
    factor = np.exp(NORMAL_975 * np.sqrt(log_doubt))
    mean_noise = size(np.sqrt(variance))

    rows, constant, reasons = spam.flags(workers["agreement"], shared, scale.reach)
    # A spammer's fitted bias means little, least of all near a bound. Give the plain mean error.
    seen = workers["agreement"][rows]
    mean_bias[rows] = (seen[:, spam.X] - seen[:, spam.M]) / seen[:, spam.N] - calibration.shift
    empty = pl.Series([None], dtype=pl.String).new_from_index(0, len(bias))
    columns = {
        "bias": offset(mean_bias),
        "bias_low": offset(mean_bias - reach),
        "bias_high": offset(mean_bias + reach),
        "noise": mean_noise,
        "noise_low": mean_noise / factor,
        "noise_high": mean_noise * factor,
        "flag": empty.clone().scatter(rows, ["constant" if same else "random" for same in constant]),
        "flag_reason": empty.clone().scatter(rows, reasons),
    }
    for rank, level in enumerate(np.argsort(shared["variance"]), 1):
        columns |= {f"bias_{rank}": offset(bias[:, level]), f"noise_{rank}": size(noise[:, level])}
    return columns
