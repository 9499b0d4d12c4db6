"""The start, and the choice of scale and levels by short fits on the sample."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mr_tbp.core.block import Block, leading
from mr_tbp.core.contract import Parameters, Tables
from mr_tbp.models.tbp import crowd
from mr_tbp.models.tbp.gold import Calibration
from mr_tbp.models.tbp.scale import Scale

USUAL_LEVELS = 3
UNEVEN, EVEN = 6.0, 100.0  # Each task has a noise of its own, or nearly its level's.


class Choice(NamedTuple):
    scale: Scale
    levels: int
    evenness: float


class Trial(NamedTuple):
    choice: Choice
    parameters: Parameters
    score: float


def score(evidence: float, shared: Tables, sampled: float) -> float:
    """Akaike's, for a trial on the share `sampled` of the claims.

    Half of his penalty undoes the overfitting. The other half is the cost of estimating the
    parameters, which the full fit spreads over more claims.
    """
    return float(evidence - shared["freedom"] * (1 + sampled) / 2 - 3 * len(shared["share"]))


def trial_block(sample: Block) -> Block:
    """Enough of the sample to choose by. Gold has no say, and the wildest claims no more than the next."""
    few = leading([sample], int(np.clip(50 * len(sample.workers), 20_000, 60_000)))
    rank = 1 + few.claims // 1000 if few.claims > 20 else 0
    ends = np.partition(few.value, [rank, -1 - rank])[[rank, -1 - rank]]
    tasks = few.tasks.select("task")
    return replace(few, tasks=tasks, unclaimed=tasks.clear(), value=few.value.clip(*ends), memo={})


def first_guess(choice: Choice, sample: Block, trust: np.ndarray) -> Tables:
    """Levels start at quantiles of the tasks' spread, which needs no random numbers."""
    scale, levels, evenness = choice
    distance = np.abs(scale.forward(sample.value) - np.repeat(scale.forward(sample.medians()), sample.sizes))
    voice = trust[sample.worker]
    spread = 1.25 * sample.sum_by_task(voice * np.minimum(distance, 10)) / sample.sum_by_task(voice)
    spread = spread[spread > 0] if spread.any() else np.ones(1)
    variance = np.quantile(spread, (np.arange(levels) + 0.5) / levels) ** 2
    return {
        "scale": scale.table(),
        "calibration": Calibration().table(),
        "evenness": np.array(float(evenness)),
        "share": np.full(levels, 1 / levels),
        "variance": np.maximum(variance, crowd.TINY),
        "bias_spread": crowd.START_BIAS_SPREAD,
        "noise_spread": crowd.START_NOISE_SPREAD,
        "junk": np.array(crowd.START_JUNK),
        "compared": np.array(float(sample.claims > len(sample))),
        # The prior on z only rejects the absurd, and few tasks say little of what that is.
        "prior_variance": np.array((scale.reach * (3 + 300 / len(sample))) ** 2),
        "drift": np.zeros(levels),
        "freedom": np.array(0.0),
    }


def choose(
    scales: list[Scale],
    levels: int | None,
    evenness: float | None,
    sample: Block,
    attempt: Callable[[Choice], Trial],
) -> Parameters:
    """The first scale and the usual settings, unless the evidence clearly favours others."""
    margin = 2 + 0.002 * sample.claims

    def better(best: Trial, by: float, **change: Any) -> Trial:
        trial = attempt(best.choice._replace(**change))
        return trial if trial.score > best.score + by else best

    best = first = attempt(Choice(scales[0], levels or min(USUAL_LEVELS, len(sample)), evenness or UNEVEN))
    for scale in scales[1:]:
        best = better(best, margin if best is first else 0, scale=scale)
    if not evenness:
        best = better(best, margin, evenness=EVEN)
    if levels:
        return best.parameters
    if not _has_spare_level(best.parameters.shared):
        return better(best, margin, levels=best.choice.levels + 1).parameters
    for fewer in range(best.choice.levels - 1, 0, -1):
        # A very rare level is most often the few tasks where junk happened to pile up.
        rare = best.parameters.shared["share"].min() < 0.03
        best = better(best, -margin * (2 if rare else 0.25), levels=fewer)
        if best.choice.levels > fewer or not _has_spare_level(best.parameters.shared):
            break
    return best.parameters


def _has_spare_level(shared: Tables) -> bool:
    """A short fit on a sample underrates real levels, so only a rare or a twin level is questioned."""
    gap = np.diff(np.log(np.sort(shared["variance"]))).min(initial=np.inf)
    return bool(shared["share"].min() < 0.1 or gap < np.log(1.8) or len(shared["share"]) == 1)
