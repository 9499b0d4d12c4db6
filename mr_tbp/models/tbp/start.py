"""The start, and the choice of scale and levels by short fits on the sample."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block, leading
from mr_tbp.core.contract import Parameters, Tables
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.models.tbp import crowd, splits
from mr_tbp.models.tbp.constants import Constants
from mr_tbp.models.tbp.gold import Calibration
from mr_tbp.models.tbp.scale import SCALES, Scale, looks_guessed, natural_bounds, of_all_sizes
from mr_tbp.models.tbp.settings import Settings

USUAL_LEVELS = 3
_GUESSED_MARGIN = 0.02  # Per claim. The errors of guesses multiply, even where their evidence is about even.
_CLAIMS_PER_WORKER, _TRIAL_CLAIMS = 50, (20_000, 60_000)  # Enough to choose by, in a fraction of a second.
_RARE_LEVEL, _TWIN_LEVELS = 0.1, 1.8  # A share of the tasks, and a ratio of variances.
_LEVEL_CLAIMS = 150  # With fewer, a task with a slip would get a level of its own.
EVEN = 100.0  # With these degrees of freedom, the tasks of a level have nearly one noise.
_MARGIN, _MARGIN_PER_CLAIM = 2.0, 0.001  # Of log evidence, within which the simpler choice is kept.


class Choice(NamedTuple):
    scale: Scale
    levels: int
    evenness: float


class Trial(NamedTuple):
    choice: Choice
    parameters: Parameters
    evidence: float


def scales_to_try(settings: Settings, summary: ClaimSummary, sample: Block) -> list[Scale]:
    """The first is kept where the evidence is even: the log scale for guesses, and else the plain one."""
    lower, upper = settings.bounds(*natural_bounds(sample, summary.low, summary.high))
    if lower >= upper:
        lower, upper = settings.bounds()
    origin = float(settings.lower or 0.0)
    plain, bounded, log = (Scale(kind, lower, upper, origin=origin).measured_on(sample) for kind in range(3))
    if settings.scale == "bounded" and not np.isfinite([lower, upper]).any():
        raise InputError("the bounded scale needs a bound, and the claims show none; give --lower")
    if settings.scale:
        return [(plain, bounded, log)[SCALES.index(settings.scale)]]
    scales = [plain, bounded] if bounded.cuts_off(sample) else [plain]
    if lower < origin and not of_all_sizes(sample):
        return scales
    return [log, *scales] if looks_guessed(sample, log.step) else [*scales, log]


def trial_block(sample: Block) -> Block:
    """Enough of the sample to choose by, without its gold. The wildest claims count as the next wildest."""
    few = leading([sample], int(np.clip(_CLAIMS_PER_WORKER * len(sample.workers), *_TRIAL_CLAIMS)))
    tasks = few.tasks.select("task")
    rank = 1 + few.claims // 1000 if few.claims > 20 else 0
    ends = np.partition(few.value, [rank, -1 - rank])[[rank, -1 - rank]]
    return replace(few, tasks=tasks, unclaimed=tasks.clear(), value=few.value.clip(*ends), memo={})


def first_guess(choice: Choice, sample: Block, trust: np.ndarray, constants: Constants) -> Tables:
    """Levels start at quantiles of the tasks' spread, which needs no random numbers."""
    scale, levels, evenness = choice
    distance = np.abs(scale.forward(sample.value) - np.repeat(scale.forward(sample.medians()), sample.sizes))
    weight = trust[sample.worker]
    spread = 1.25 * sample.sum_by_task(weight * np.minimum(distance, 10)) / sample.sum_by_task(weight)
    spread = spread[spread > 0] if spread.any() else np.ones(1)
    variance = np.quantile(spread, (np.arange(levels) + 0.5) / levels) ** 2
    return splits.learn(sample, scale) | {
        "scale": scale.table(),
        "calibration": Calibration().table(),
        "share": np.full(levels, 1 / levels),
        "variance": np.maximum(variance, crowd.TINY),
        "bias_spread": crowd.START_BIAS_SPREAD,
        "noise_spread": crowd.START_NOISE_SPREAD,
        "junk": np.array(crowd.START_JUNK),
        "compared": np.array(float(sample.claims > len(sample))),
        "centre_variance": np.zeros(levels),
        "freedom": np.array(0.0),
        "retransformation": np.array(constants.retransformation * looks_guessed(sample, scale.step)),
        "evenness": np.array(evenness),
        "known_share": np.array(1.0),
        "usual_noise": np.array(0.0),
    }


def choose(
    scales: list[Scale], settings: Settings, sample: Block, attempt: Callable[[Choice], Trial]
) -> Parameters:
    """The first scale, three levels and uneven tasks, unless the evidence clearly favours others."""
    margin = _MARGIN + _MARGIN_PER_CLAIM * sample.claims
    usual = (
        settings.levels or (USUAL_LEVELS if sample.claims >= _LEVEL_CLAIMS else 1),
        settings.constants.evenness,
    )
    first, *others = (attempt(Choice(scale, *usual)) for scale in scales)
    lead = _GUESSED_MARGIN * sample.claims + margin if scales[0].name == "log" else margin
    best = max([first, *(other for other in others if other.evidence > first.evidence + lead)], key=_evidence)
    if not settings.evenness:
        even = attempt(best.choice._replace(evenness=EVEN))
        best = even if even.evidence > best.evidence + margin else best
    if not settings.levels and _has_spare_level(best.parameters.shared):
        one = attempt(best.choice._replace(levels=1))
        best = one if _akaike(one) > _akaike(best) - margin else best
    return best.parameters


def _evidence(trial: Trial) -> float:
    return trial.evidence


def _akaike(trial: Trial) -> float:
    """Less the number of parameters that the claims decided, since more levels always fit better."""
    return trial.evidence - float(trial.parameters.shared["freedom"])


def _has_spare_level(shared: Tables) -> bool:
    """A short fit on a sample underrates real levels, so only a rare or a twin level is questioned."""
    gap = np.diff(np.log(np.sort(shared["variance"]))).min(initial=np.inf)
    return bool(shared["share"].min() < _RARE_LEVEL or gap < np.log(_TWIN_LEVELS))
