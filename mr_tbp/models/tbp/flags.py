"""Who needs a look, and why. A flag can cost someone their pay, so a person must be able to check it.

A flagged worker lies further from the others than the others do from each other, on the same tasks.
"""

from typing import NamedTuple

import numpy as np

from mr_tbp.core.contract import Tables
from mr_tbp.models.tbp import agreement
from mr_tbp.models.tbp.agreement import Sums
from mr_tbp.models.tbp.scale import Scale

_SURE = 0.7  # The probability that a worker's claims are unrelated to the others'.
_WEAK, _ERRORS = 0.4, 4.0  # Of the usual correlation, and standard errors below it.
_LEAST_CLAIMS = 8
_MOSTLY = 0.6  # The share of claims that must lie far from the others'.
_FLAT = 0.01  # The variance of a constant worker's claims, over that of their tasks.
_RELATED, _CLOSE = 0.5, 0.9  # Correlations: above what is called random, and what a change of unit leaves.
_STEADY = 0.25  # The spread of a worker's ratio to the others, over its size, if it is another unit.


class Flags(NamedTuple):
    rows: np.ndarray
    names: list[str]
    reasons: list[str]


def _suspects(table: np.ndarray, shared: Tables) -> tuple[np.ndarray, bool]:
    """Their rows, and whether they are few. If most workers look wrong, it is the model that is."""
    judged = np.flatnonzero(table[:, agreement.N] >= _LEAST_CLAIMS)
    if not len(judged):
        return judged, True
    table = np.asfortranarray(table[judged])
    sums = Sums(*table.T)
    far = sums.far > _MOSTLY * sums.n
    rows = judged[far | _weak(sums, shared) | (agreement.unrelated(table, shared) > _SURE)]
    return rows, 2 * len(rows) <= len(judged)


def _weak(sums: Sums, shared: Tables) -> np.ndarray:
    """A correlation with the others that is a fraction of the usual one, beyond doubt by Fisher's z."""
    own = agreement.correlation(sums)
    usual = np.minimum(np.median(own), np.sqrt(agreement.signal_share(sums)))
    gap = np.arctanh(0.999 * usual) - np.arctanh(0.999 * own)
    sure = gap * np.sqrt(np.maximum(sums.n - 3, 0)) > _ERRORS
    return sure & (own < _WEAK * usual) & (agreement.worse_than_peers(sums, shared) > _SURE)


def fits(table: np.ndarray, shared: Tables) -> bool:
    return _suspects(table, shared)[1]


def flags(table: np.ndarray, shared: Tables, experts: np.ndarray) -> Flags:
    rows, few = _suspects(table, shared)
    rows = rows[~experts[rows] & few]
    told = [_reason(Sums(*table[row]), Scale.of(shared)) for row in rows]
    return Flags(rows, [name for name, _ in told], [reason for _, reason in told])


def _reason(sums: Sums, scale: Scale) -> tuple[str, str]:
    xx, mm, xm = agreement.centred(sums)
    correlation, claims = agreement.correlation(sums), f"{sums.n:.0f} claims"
    own, others = scale.back(np.array([sums.x, sums.m]) / sums.n)
    ratio = sums.ratio / max(sums.far, 1)
    ratio_spread = np.sqrt(max(sums.ratio_square / max(sums.far, 1) - ratio**2, 0))
    if sums.zeros >= 0.9 * sums.n:
        return "constant", f"{sums.zeros:.0f} of {claims} are 0, on tasks that others tell apart"
    if sums.far > sums.n / 2 and ratio_spread < _STEADY * min(abs(ratio), 2) and abs(ratio) > 0.1:
        times = np.exp(np.clip(ratio, -500, 500))
        return "scale", f"most of {claims} are about {times:.3g} times the other workers', as in another unit"
    if abs(sums.x) > 0.95 * agreement.LIMIT * scale.truth_spread * sums.n:
        return "noisy", f"nearly all of {claims} lie far outside everyone else's range"
    if xx < _FLAT * mm and correlation < _CLOSE:
        return "constant", f"{claims} are all near {own:.3g}, on tasks that others tell apart"
    if correlation < -max(_RELATED, 2.5 / np.sqrt(sums.n)):
        return "reversed", f"{claims} fall where the other workers' rise (correlation {correlation:.2f})"
    if correlation < _RELATED:
        return "random", f"{claims} do not follow the other workers' (correlation {correlation:.2f})"
    if not 0.75 < xm / mm < 1.33 and (correlation > _CLOSE or sums.far <= sums.n / 2):
        return "scale", f"{claims} follow the other workers', but over {xm / mm:.2g} times their range"
    if correlation > _CLOSE and (sums.x - sums.m) ** 2 / sums.n > xx - 2 * xm + mm:
        side = "above" if own > others else "below"
        return "offset", f"{claims} follow the other workers', but about {abs(own - others):.3g} {side} them"
    return "noisy", f"{sums.far:.0f} of {claims} lie far from those of the other workers, who agree"
