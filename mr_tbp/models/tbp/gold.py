"""What known truths say of the crowd: a correction to its answers, and the error that claims share.

A few plain corrections are fitted to the gold tasks, and blended by how well each foretells a gold
task that it has not seen. None is carried far beyond the answers that gold has shown.
"""

from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import numpy as np

from mr_tbp.core.contract import Tables
from mr_tbp.models.tbp.constants import Constants
from mr_tbp.models.tbp.scale import Scale
from mr_tbp.models.tbp.truths import Answers

_FREEDOM, _STEPS = 4.0, 8  # Of Student's errors about a correction, and of reweighting.
_LEAST_TASKS = 3  # With fewer, a shift cannot be told from a mistyped value.
_MISTYPED, _TASKS_PER_TYPO = 4.0, 25  # Gold that misses by this many times the next worst is left out.
_LEAST_SPREAD = 0.4  # Of the gold over that of all truths, to fit a slope to. A narrow range flattens it.
_FEW_TASKS = 8.0  # Below about this many, each term of a correction must earn ever more.
_ALLOWANCE_TASKS = 5.0  # What the usual allowance weighs, while gold is too little to measure it.
_BEYOND = 0.1  # A line goes on this share of its length at each end, which random gold is likely to miss.
_UNSURE = 10.0  # Times the standard deviation of the surer answers.
_LARGEST = 1e100


@dataclass(frozen=True)
class Calibration:
    """A line on the model's scale, and then one on the claims' own, each added to the answer."""

    shift: float = 0.0
    tilt: float = 0.0
    plain_shift: float = 0.0
    plain_tilt: float = 0.0
    to_mean: float = 0.0  # The share of the way to the claims' mean,
    mean_distance: float = 0.0  # as far as gold has seen it lie from the answer.
    least_answer: float = 0.0  # The range of answers over which the lines hold.
    most_answer: float = 0.0
    keeps_exact: float = 0.0  # 1 if values claimed as exact are left alone.
    shared_error: float = 0.0  # What claims share: over a claim's noise, and as a variance for all tasks.
    shared_variance: float = 0.0
    anchor_variance: float = np.inf
    least: float = np.inf  # The range of the gold.
    most: float = -np.inf
    tasks: float = 0.0

    @classmethod
    def of(cls, shared: Tables) -> "Calibration":
        return cls(*shared["calibration"].tolist())

    def table(self) -> np.ndarray:
        return np.array(astuple(self), np.float64)

    def corrected(self, answers: Answers, scale: Scale) -> np.ndarray:
        """Equation (16)."""
        if not self.tasks:
            return answers.truth
        seen = answers.truth.clip(self.least_answer, self.most_answer)
        y, y_seen = scale.forward(answers.truth), scale.forward(seen)
        step = self.step(seen, scale)
        # It fades over the width of what gold has shown, but never so fast that a higher answer ends lower.
        width = np.ptp(scale.forward(np.array([self.least_answer, self.most_answer])))
        fade = np.clip(1 - np.abs(y - y_seen) / np.maximum(width, 2 * np.abs(step) + 1e-100), 0, 1)
        amount = fade * (1 - self.keeps_exact * answers.exact)
        to_mean = self.to_mean * (answers.mean - answers.truth).clip(-self.mean_distance, self.mean_distance)
        return np.where(amount > 0, scale.back(y + amount * step) + amount * to_mean, answers.truth)

    def step(self, answer: np.ndarray, scale: Scale) -> np.ndarray:
        """The correction of an answer within gold's range, on the model's scale."""
        y = scale.forward(answer)
        moved = scale.back(y + self.shift + self.tilt * y) + self.plain_shift + self.plain_tilt * answer
        return scale.forward(moved.clip(min(scale.lower, self.least), max(scale.upper, self.most))) - y


class Candidate(NamedTuple):
    terms: np.ndarray  # The first five fields of a `Calibration`.
    held_out: np.ndarray  # Each gold task's answer, corrected without its own gold.
    size: int


def rows_of(gold: np.ndarray, answers: Answers) -> np.ndarray:
    """What `calibrate` takes: a row for each gold task."""
    return np.column_stack([gold, *answers]).clip(-_LARGEST, _LARGEST)


def calibrate(rows: np.ndarray, scale: Scale, exact_share: float, constants: Constants) -> Calibration:
    rows = rows[~_mistyped(scale.forward(rows[:, 0]) - scale.forward(rows[:, 1]))]
    gold, answers = rows[:, 0], Answers(*rows[:, 1:].T)
    agreed = answers.exact > 0.5
    keeps_exact = (agreed & (gold == answers.truth)).sum() + exact_share >= (agreed.sum() + 1) / 2
    found = Calibration(keeps_exact=float(keeps_exact), least=gold.min(), most=gold.max(), tasks=len(gold))
    # A miss on a task that the claims left wide open says nothing of the crowd's bias.
    sure = answers.variance <= _UNSURE**2 * np.quantile(answers.variance, 0.1, method="lower")
    used, held_out = sure & ~(agreed & keeps_exact), answers.truth.copy()
    if used.sum() >= _LEAST_TASKS:
        found, held_out[used] = _correction(found, gold[used], Answers(*rows[used, 1:].T), scale, constants)

    errors = np.abs(scale.forward(gold) - scale.forward(held_out))
    unexplained = max(float(np.median((1.48 * errors) ** 2 - answers.variance)), 1e-3)
    needed = np.maximum((errors / answers.quantile) ** 2 - answers.variance, 0)
    shared_error = _conformal(np.sqrt(needed / answers.claim_variance), constants.shared_error)
    # Where the misses are not on the noisy tasks, one allowance for all gives narrower intervals.
    noise = float(np.sqrt(answers.claim_variance).mean())
    if (alike := _conformal(np.sqrt(needed), constants.shared_error * noise)) < shared_error * noise:
        return replace(found, shared_variance=alike**2, anchor_variance=unexplained)
    return replace(found, shared_error=shared_error, anchor_variance=unexplained)


def _mistyped(misses: np.ndarray) -> np.ndarray:
    """The few gold values that miss by far more than all the others, and than a claim's noise."""
    distance = np.abs(misses - np.median(misses))
    if len(misses) < _LEAST_TASKS:
        return np.zeros(len(misses), bool)
    next_worst = np.sort(distance)[-1 - max(1, len(misses) // _TASKS_PER_TYPO)]
    return distance > _MISTYPED * max(next_worst, 1.0)


def _correction(
    found: Calibration, gold: np.ndarray, answers: Answers, scale: Scale, constants: Constants
) -> tuple[Calibration, np.ndarray]:
    truth, gap = answers.truth, answers.mean - answers.truth
    y, y_gold = scale.forward(truth), scale.forward(gold)
    spread = (
        min(y_gold.std(), y.std()) > _LEAST_SPREAD * scale.truth_spread
        or np.ptp(y_gold) > 4 * scale.truth_spread
    )
    candidates = [Candidate(np.zeros(5), truth, 0)]
    for size in (1, 2) if spread and len(gold) > _LEAST_TASKS and np.ptp(y) else (1,):
        line, errors = _robust_line(y, y_gold - y, size)
        candidates.append(Candidate(np.r_[line, 0, 0, 0], scale.back(y_gold - errors), size))
        if scale.name == "log":
            line, errors = _robust_line(truth, gold - truth, size)
            candidates.append(Candidate(np.r_[0, 0, line, 0], gold - errors, size))
        if size == 2 and np.ptp(answers.mean):
            (shift, tilt), errors = _robust_line(answers.mean, gold - answers.mean, size)
            candidates.append(Candidate(np.array([0, 0, shift, tilt, 1 + tilt]), gold - errors, size))

    held_out = np.array([one.held_out for one in candidates])
    held_out = held_out.clip(min(scale.lower, found.least), max(scale.upper, found.most))
    misses = np.abs(held_out - gold).clip(1e-100, _LARGEST)
    # Squared and absolute error count alike.
    loss = (np.log((misses**2).mean(1)) / 2 + np.log(misses.mean(1))) / 2
    # Where a few large tasks hold most of the error, the gold is worth only that many.
    telling = min(len(gold), misses[0].sum() ** 2 / (misses[0] ** 2).sum() * np.pi / 2)
    cost = np.array([one.size for one in candidates]) * (1 + _FEW_TASKS / len(gold))
    score = -constants.gold_weight * telling * loss - cost
    weights = np.exp(score - score.max())
    shift, tilt, plain_shift, plain_tilt, to_mean = np.average([one.terms for one in candidates], 0, weights)
    lines = {"shift": shift, "tilt": tilt, "plain_shift": plain_shift, "plain_tilt": plain_tilt}
    least, most = scale.back(np.array([y.min(), y.max()]) + np.array([-1, 1]) * _BEYOND * np.ptp(y))
    seen = {"mean_distance": np.abs(gap).max(), "least_answer": least, "most_answer": most}
    return replace(found, to_mean=to_mean, **lines, **seen), np.average(held_out, 0, weights)


def _robust_line(x: np.ndarray, y: np.ndarray, terms: int) -> tuple[np.ndarray, np.ndarray]:
    """The intercept and the slope (0 with one term), and each point's error when it is left out."""
    weight, slope, leverage = np.ones(len(x)), 0.0, np.zeros(len(x))
    for _ in range(_STEPS):
        weight /= weight.sum()
        middle, leverage = weight @ x, weight
        if terms == 2:
            variance = weight @ (x - middle) ** 2 + 1e-300
            slope = weight @ ((x - middle) * y) / variance
            leverage = weight * (1 + (x - middle) ** 2 / variance)
        intercept = weight @ y - slope * middle
        errors = y - intercept - slope * x
        weight = 1 / (_FREEDOM + errors**2 / (weight @ errors**2 + 1e-300))
    return np.array([intercept, slope]), errors / np.maximum(1 - leverage, 0.05)


def _conformal(needed: np.ndarray, usual: float) -> float:
    """The allowance that 95% of new tasks need no more than. Under 19 gold tasks cannot show that."""
    rank = int(np.ceil(0.95 * (len(needed) + 1)))
    if rank <= len(needed):
        return float(np.partition(needed, rank - 1)[rank - 1])
    trusted = np.sort(needed)[-2] if len(needed) >= _LEAST_TASKS else usual
    measured = len(needed) * min(needed.max(), 2 * max(trusted, usual)) ** 2
    return float(np.sqrt((measured + _ALLOWANCE_TASKS * usual**2) / (len(needed) + _ALLOWANCE_TASKS)))
