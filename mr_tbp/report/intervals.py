"""What a random sample of known truths says about all tasks, with 95% intervals."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mr_tbp.models.parts import intervals
from mr_tbp.report.words import number, percent

_RANKED = 20_000  # Tasks are stored in a random order, so the first ones stand for all.


class Losses(NamedTuple):
    """Per task. A score is the summed amounts over the summed sizes, such as right answers over tasks."""

    amount: np.ndarray
    size: np.ndarray

    @property
    def ratio(self) -> float:
        return float(self.amount.sum() / self.size.sum())

    @property
    def influence(self) -> np.ndarray:
        """Each task's pull on the ratio. Their squares add up to its variance."""
        return (self.amount - self.ratio * self.size) / self.size.sum()


def wilson(share: float, tasks: float) -> tuple[float, float]:
    low, high = np.clip(intervals.wilson(share, tasks), 0, 1).tolist()
    return low, high


def share_interval(losses: Losses) -> tuple[float, float]:
    """Wilson's, for as many right-or-wrong tasks as would have this variance."""
    share, variance = losses.ratio, float((losses.influence**2).sum())
    return wilson(share, share * (1 - share) / variance if variance > 1e-15 else len(losses.size))


def error_interval(losses: Losses) -> tuple[float, float]:
    """The interval of a mean error. It is taken on the log scale, as errors are positive and skewed."""
    error, degrees = losses.ratio, len(losses.size) - 1
    if not error:
        return 0.0, 0.0
    spread = math.sqrt(((losses.influence / error) ** 2).sum() * (degrees + 1) / degrees)
    factor = math.exp(_student(degrees) * spread)
    return error / factor, error * factor


def root_interval(losses: Losses) -> tuple[float, float]:
    low, high = error_interval(losses)
    return math.sqrt(low), math.sqrt(high)


class Measure(NamedTuple):
    phrase: str
    show: Callable[[float], str]
    interval: Callable[[Losses], tuple[float, float]]
    sign: int  # 1 if more is better, else -1.
    power: float = 1  # That makes the score of the losses' ratio.


MEASURES = {
    "rmse": Measure("Off by {} (RMSE)", number, root_interval, -1, 0.5),
    "accuracy": Measure("{} right", percent, share_interval, 1),
    "wer": Measure("A word error rate of {}", percent, error_interval, -1),
    "f1": Measure("An F1 of {}", number, share_interval, 1),
}


def versus(ours: Losses, theirs: Losses, sign: int, rivals: int = 1) -> str:
    """better, worse, same or unclear, by a paired test. For right and wrong answers it is McNemar's.

    `rivals` is how many such tests are made at once. They share the 5% chance of a false alarm.
    """
    # Each task's part in the difference of the two scores.
    gaps = ours.influence - theirs.influence + (ours.ratio - theirs.ratio) * ours.size / ours.size.sum()
    if not gaps.any():
        return "same"
    gaps /= sign * np.abs(gaps).max()
    bar = NormalDist().inv_cdf(1 - 0.025 / rivals)
    # Less the largest gap, so that no single task decides.
    if abs(gaps.sum()) - 1 <= bar * math.sqrt((gaps**2).sum()):
        return "unclear"
    return "better" if gaps.sum() > 0 else "worse"


class Slope(NamedTuple):
    value: float
    spread: float  # The answers' sum of squares about their mean: the more, the surer the value.


def slope_of(known: np.ndarray, answers: np.ndarray) -> Slope:
    """The least-squares slope, kept from 0 to 1. Several rows, such as one per class, share one."""
    centred = answers - answers.mean(axis=-1, keepdims=True)
    spread = (centred**2).sum()
    return Slope(float(np.clip((centred * known).sum() / spread, 0, 1)) if spread else 0.0, spread)


def looks_random(answers: np.ndarray, others: np.ndarray) -> bool:
    """Whether a random draw could have the sample's answers, by a rank test with few false alarms."""
    _, place, ties = np.unique(
        np.concatenate([answers, others[:_RANKED]]), return_inverse=True, return_counts=True
    )
    ranks = (ties.cumsum() - ties / 2)[place]
    return bool(abs(ranks[: len(answers)].mean() - ranks.mean()) <= 4.5 * ranks.std() / len(answers) ** 0.5)


def powered_mean(
    known: np.ndarray, answers: np.ndarray, others: np.ndarray, slope: Slope, unseen_error: float
) -> tuple[float, float]:
    """The mean truth of the tasks whose answers are `others`, and half the width of its interval.

    This is prediction-powered inference: the mean of the `known` truths, moved by how the other
    answers differ from their own `answers`, times the `slope` with which truths follow answers.
    A small sample often misses rare, large errors, so one more is counted, of this squared size.
    """
    tasks, centred = len(known), answers - answers.mean()
    gap = others.mean() - answers.mean()
    pull = centred / slope.spread if slope.spread else np.zeros(tasks)
    residuals = known - known.mean() - slope.value * centred
    noise = ((residuals**2).sum() + unseen_error) / (tasks - 2)
    # The estimate is a weighted sum of the known truths. The second variance allows unequal errors (HC3).
    weights, leverage = 1 / tasks + gap * pull, np.minimum(1 / tasks + centred * pull, 0.95)
    variance = max(noise * (weights**2).sum(), ((weights * residuals / (1 - leverage)) ** 2).sum())
    margin = _student(tasks - 2) * math.sqrt(variance + noise / len(others))
    return float(known.mean() + slope.value * gap), margin


def plain_margin(known: np.ndarray, tasks: int) -> float:
    """Half the width of the interval for the mean of all `tasks`, from the known truths alone."""
    return _student(len(known) - 1) * math.sqrt(known.var(ddof=1) * (1 / len(known) - 1 / tasks))


def _student(degrees: int) -> float:
    return float(intervals.student_975(np.array(float(degrees))))
