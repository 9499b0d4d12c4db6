"""How each task's expected error would fall with more claims from the same crowd.

Every further claim gains less than the one before, which is what lets `allocation` use one threshold.
"""

from abc import ABC, abstractmethod

import numpy as np
import polars as pl

from mr_tbp.core.logits import sigmoid
from mr_tbp.report.folder import Part

_POOLED_CLAIMS = 3  # A task's own spread is weighed against this many claims of the usual spread.
_HORIZON = 48  # Further labels that are looked ahead to.
_ODDS_STEP, _MAX_ODDS = 0.05, 16.0


class Outlook(ABC):
    unit: float  # The error of a task with no claim, by which properties are compared.

    @abstractmethod
    def error(self, extra: np.ndarray | int) -> np.ndarray:
        """Per task, after `extra` more claims: the squared error, or the chance of a wrong label."""

    @abstractmethod
    def worthwhile(self, gain: float) -> np.ndarray:
        """Per task: how many more claims would each lower the error by at least `gain`."""


class NumberOutlook(Outlook):
    """Precisions add: the error is `noise / (claims + extra)`."""

    def __init__(self, tasks: pl.DataFrame, calibrated: bool, truth_variance: float | None) -> None:
        claims = tasks["claims"].to_numpy()
        if calibrated:
            noise = tasks["sd"].to_numpy() ** 2 * claims
        else:
            variance = tasks["variance"].to_numpy()
            spread = variance[variance > 0]
            usual = np.median(spread) if len(spread) else 0.0
            degrees = np.maximum(claims - 1, 0)
            noise = (np.nan_to_num(variance) * degrees + usual * _POOLED_CLAIMS) / (degrees + _POOLED_CLAIMS)
        known = (claims > 0) & np.isfinite(noise)
        usual = float(np.median(noise[known])) if known.any() else 0.0
        self.unit = truth_variance or usual or 1.0
        usual = usual or self.unit
        self.noise = np.where(known, noise, usual)
        # With no claim, the prior counts as a part of one.
        self.claims = np.where(claims > 0, claims, min(usual / self.unit, 1))

    def error(self, extra: np.ndarray | int) -> np.ndarray:
        return self.noise / (self.claims + extra)

    def worthwhile(self, gain: float) -> np.ndarray:
        # Claim k gains noise / ((claims + k - 1) (claims + k)).
        return np.floor(np.sqrt(0.25 + self.noise / gain) + 0.5 - self.claims).clip(0)


class LabelOutlook(Outlook):
    """The leading label against its rival: each claim moves their log odds a step up, down or not at all."""

    def __init__(self, part: Part, tasks: pl.DataFrame, calibrated: bool) -> None:
        right, rival, self.unit = _crowd(part)
        step = np.log(right / rival)
        if calibrated:
            confidence = tasks["confidence"].fill_null(0.5).to_numpy().clip(1e-3, 1 - 1e-9)
            odds = np.log(confidence / (1 - confidence))
        else:
            odds = tasks["lead"].fill_null(0).to_numpy() * step
        odds = np.where(tasks["claims"].to_numpy() > 0, odds, np.log(1 / self.unit - 1))
        grid, self.row = np.unique(np.rint(odds.clip(max=_MAX_ODDS) / _ODDS_STEP), return_inverse=True)
        self.errors = _walk(grid * _ODDS_STEP, right, rival)

    def error(self, extra: np.ndarray | int) -> np.ndarray:
        return self.errors[self.row, np.minimum(extra, _HORIZON)]

    def worthwhile(self, gain: float) -> np.ndarray:
        return (-np.diff(self.errors) >= gain).sum(axis=1)[self.row]


def _crowd(part: Part) -> tuple[float, float, float]:
    """The chances that a claim names the truth, that it names one given rival, and that a guess is wrong."""
    seen = part.agreement()
    if seen is None:
        return 0.75, 0.25, 0.5
    # Two claims agree with chance right² + (1 - right)² / (classes - 1); this is that, solved.
    guess = max(seen.overall, 0.5)
    skill = np.sqrt(np.clip(1 - seen.within / guess, 0.04, 0.9))
    rival = (1 - guess) * (1 - skill)
    return rival + skill, max(rival, 0.01), min(guess, 0.99)


def _walk(odds: np.ndarray, right: float, rival: float) -> np.ndarray:
    """The chance of a wrong label, by the present log odds (rows) and the claims to come (columns)."""
    leader = sigmoid(odds[:, None])
    errors = np.empty((len(odds), _HORIZON + 1))
    moves = np.ones(1)  # The chance of each net number of steps, if the leader is the truth.
    for extra in range(_HORIZON + 1):
        errors[:, extra] = np.minimum(leader * moves, (1 - leader) * moves[::-1]).sum(axis=1)
        moves = np.convolve(moves, [rival, max(1 - right - rival, 0), right])
    # A leader that is less likely than not has several rivals.
    errors *= (1 - leader) / errors[:, :1]
    # One claim may be unable to overturn an answer that three could, so runs of claims share their gain.
    gains, ahead = np.empty((len(odds), _HORIZON)), np.arange(1, _HORIZON + 1)
    level = errors[:, 0]
    for extra in range(_HORIZON):
        gains[:, extra] = ((level[:, None] - errors[:, extra + 1 :]) / ahead[: _HORIZON - extra]).max(axis=1)
        level = level - gains[:, extra]
    return np.hstack([errors[:, :1], errors[:, :1] - gains.cumsum(axis=1)])
