"""The scale that claims are modelled on, and the bounds that truths keep to."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Tables

SCALES = "plain", "bounded", "log"
_LEAST_UNIT = 1e-40  # So that the largest claim, in units, can still be squared.
_SMALL = 0.02  # The quantile that stands for the least of something, so that one slip does not decide it.
_USUAL = 0.6  # Above the middle, since one claim of each task is its median.
_TOPS = 1.0, 5.0, 10.0, 20.0, 100.0  # Of shares, ratings, marks and percentages.
_FINE = 2.0  # Steps to a unit. On a coarser scale, claims at a bound were rounded to it.
_WIDE = 100.0  # With negative claims, the log scale is tried only where truths differ so many times in size.
_GUESSED = 0.3  # Of whole numbers that are not rounded, at most a fifth are round by chance.
_PILE_TASKS, _PILE_SHARE = 3, 0.01  # Fewer could be the largest truth of an open scale.
_FEW_GAPS, _DIGITS = 10, 9  # With fewer gaps, all may be slips, and the digits say more of the step.
_LONGEST_RATING = 10.0
_TYPO = 5.0  # A claim this many times beyond nearly all the rest does not lift a bound.


@dataclass(frozen=True)
class Scale:
    """y = (g(x) - centre) / unit. This is (1) of docs/tbp-equations.md.

    `bounded` is the plain scale with the noise cut off at the bounds: a claim that would have
    fallen outside is drawn again, so noisy claims near a bound lie further in than their truth.
    """

    kind: float  # A position in SCALES.
    lower: float
    upper: float
    offset: float = 1.0  # Claims this near the origin are on a plain scale still.
    centre: float = 0.0  # The typical truth.
    unit: float = 1.0  # The usual distance of a claim from its task's median.
    truth_spread: float = 1.0  # In units.
    step: float = 0.0  # Claims come no finer than this.
    origin: float = 0.0  # Of the log scale.

    @property
    def name(self) -> str:
        return SCALES[int(self.kind)]

    @property
    def of_counts(self) -> bool:
        """Whole amounts, over a longer range than ratings have."""
        return self.step == 1 and self.lower >= 0 and self.upper - self.lower > _LONGEST_RATING

    @classmethod
    def of(cls, shared: Tables) -> "Scale":
        return cls(*shared["scale"].tolist())

    def table(self) -> np.ndarray:
        return np.array(astuple(self), np.float64)

    def measured_on(self, sample: Block) -> "Scale":
        """Quantiles throughout, so that a wild claim changes nothing."""
        sizes, step = sample.sizes, finest_step(sample)
        offset = positive_quantile(np.abs(sample.value - self.origin), _SMALL) or 1.0
        raw = replace(self, offset=max(offset, _LEAST_UNIT), step=step)
        truths = raw.forward(sample.medians())
        low, centre, high = np.quantile(truths, [0.1, 0.5, 0.9], method="nearest").tolist()
        distance = np.abs(raw.forward(sample.value) - np.repeat(truths, sizes))[np.repeat(sizes > 1, sizes)]
        usual = float(np.quantile(distance, _USUAL, method="lower")) if len(distance) else 0.0
        unit = max(usual, step * float(raw.slope(centre)) / 2) or 1e-9 * abs(centre) or 1e-9
        unit = max(unit, _LEAST_UNIT)
        return replace(raw, centre=centre, unit=unit, truth_spread=max((high - low) / 2.56 / unit, 1.0))

    def cuts_off(self, sample: Block) -> bool:
        """Whether claims run right up to a bound. If they pile up on one, they were clipped instead."""
        if self.unit < _FINE * self.step:
            return False
        reached = False
        for bound in filter(np.isfinite, (self.lower, self.upper)):
            distance = np.abs(sample.value - bound)
            on, beside = (distance == 0).sum(), ((distance > 0) & (distance < 1.5 * self.step)).sum()
            if on > 1.5 * beside + 2:
                return False
            reached |= bool(beside >= 5)
        return reached

    @property
    def zero(self) -> float:
        """The origin, as a y."""
        return float(self.forward(np.array([self.origin]))[0])

    def forward(self, x: np.ndarray) -> np.ndarray:
        if self.name != "log":
            y = x - self.centre
        else:
            y = (x - self.origin) / self.offset
            y = np.copysign(np.log1p(np.abs(y)), y) - self.centre
        y /= self.unit
        return y

    def back(self, y: np.ndarray) -> np.ndarray:
        g = y * self.unit + self.centre
        if self.name != "log":
            return g
        return np.copysign(np.expm1(np.minimum(np.abs(g), 400)), g) * self.offset + self.origin

    def slope(self, y: np.ndarray | float) -> np.ndarray:
        """dy/dx at y."""
        if self.name != "log":
            return np.full(np.shape(y), 1 / self.unit)
        return np.exp(-np.minimum(np.abs(y * self.unit + self.centre), 400)) / (self.unit * self.offset)


def of_all_sizes(sample: Block) -> bool:
    sizes = np.abs(sample.medians())
    return positive_quantile(sizes, 0.9) > _WIDE * positive_quantile(sizes, 0.1)


def looks_guessed(sample: Block, step: float) -> bool:
    """Whether many claims are numbers like 15, 40 or 350, of those that could have been finer."""
    sizes = np.abs(sample.value[np.abs(sample.value) > max(10 * step, _LEAST_UNIT)])
    halves = 2 * sizes / 10 ** np.floor(np.log10(sizes))
    return bool((np.abs(halves - np.rint(halves)) < 1e-9).sum() > _GUESSED * (len(sizes) + 1))


def finest_step(sample: Block) -> float:
    """From the gaps within tasks or, since in an exact crowd those are all slips, between them."""
    gaps = np.diff(sample.value)
    gaps[sample.starts[1:-1] - 1] = 0
    middles = np.unique(sample.middles()[1])
    steps = [positive_quantile(x, _SMALL) for x in (gaps, np.diff(middles), np.abs(sample.value))]
    step = min(filter(None, steps), default=0.0)
    return _last_digit(sample.value, step) if step and np.count_nonzero(gaps) < _FEW_GAPS else step


def _last_digit(values: np.ndarray, most: float) -> float:
    """The largest power of ten, up to `most`, that all are multiples of."""
    powers = 10.0 ** (np.floor(np.log10(max(most, _LEAST_UNIT))) - np.arange(_DIGITS))
    return next((p for p in powers if np.allclose(values / p, np.rint(values / p), 0, 1e-6)), powers[-1])


def natural_bounds(sample: Block, least: float, most: float) -> tuple[float, float]:
    """Claims that are never negative are amounts. A scale also ends at a usual top, or where claims pile up.

    `least` and `most` are of all the claims, sampled or not, or NaN.
    """
    claims = np.append(sample.value, [least, most])
    tame = claims[np.abs(claims) <= _TYPO * positive_quantile(np.abs(sample.value), 1 - _SMALL)]
    if not tame.any():
        return -np.inf, np.inf
    least, most = float(tame.min()), float(tame.max())
    lower = least if _piled_on(least, sample) else 0.0 if least >= 0 else -np.inf
    if _piled_on(most, sample):
        return (lower, most) if lower < most else (-np.inf, np.inf)
    return lower, next((top for top in _TOPS if least >= 0 and 0.95 * top <= most <= top), np.inf)


def _piled_on(end: float, sample: Block) -> bool:
    """Whether several tasks, and no small share of the claims, reach the very same end."""
    there = sample.value == end
    return bool(len(np.unique(sample.task[there])) >= _PILE_TASKS and there.mean() >= _PILE_SHARE)


def positive_quantile(values: np.ndarray, share: float) -> float:
    """0 if none is positive."""
    positive = values[values > 0]
    return float(np.quantile(positive, share, method="lower")) if len(positive) else 0.0
