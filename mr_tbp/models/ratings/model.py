"""The default for ratings. `likelihood.py` has the model; here it is fitted by EM, and gives the truths.

Each round moves a worker's traits by one Newton step under a normal prior, and learns the distribution
of θ. Adding to every bias would change no likelihood, so the scale is pinned to the precise workers:
their mean bias is 0 and their mean spread 1.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr

from mr_tbp.core.block import Block
from mr_tbp.core.contract import NORMAL_975, Columns, Model, Parameters, Round, Statistics, Tables, Totals
from mr_tbp.core.logits import sigmoid
from mr_tbp.core.loop import LATER_ROUND
from mr_tbp.core.memo import per_block
from mr_tbp.core.names import NameIndex
from mr_tbp.core.probabilities import PROBABILITIES, dense_soft_labels
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.kinds.grades import Grades, sort_key
from mr_tbp.kinds.ordinal import places_of_truths
from mr_tbp.models.parts.newton import newton_steps
from mr_tbp.models.ratings import flags, gold
from mr_tbp.models.ratings.likelihood import (
    BIAS,
    GUESSING,
    NOISE,
    SPREAD,
    Chunk,
    Likelihood,
    Sums,
    chunks,
    grid,
    moments,
)

# The prior's standard deviations. That of the bias is a share of the spread of one task's grades.
_PRIOR_SD = np.array([0.75, 0.3, 0.4, 1.0])
_GUESSING = 0.05
# A few tasks can make a crowd seem very noisy, or faultless. So the usual noise is drawn towards
# this standard deviation, as a share of the scale's length, with the weight of so many tasks.
_TYPICAL_NOISE, _TYPICAL_TASKS = 0.2, 2.0
# The truths take the learned distribution of θ to this power. In full it pulls them in from the ends,
# which crowds already use too little.
_TEMPER = 0.5
_SMOOTHING = 0.05  # Of that distribution, as a share of the grid.
_LOGISTIC_SD = np.pi / np.sqrt(3)
_LEAST_NOISE, _LONGEST_STEP = 0.05, 0.5


@dataclass(frozen=True)
class Ratings(Model):
    order: str | None = None  # The grades from lowest to highest, with commas between them.
    shared_error: float = 1.0  # The error that a task's claims share, over the noise of one claim.

    tol: ClassVar[float] = 1e-2
    warm_start: ClassVar[bool] = True
    accelerated: ClassVar[bool] = True
    task_tables: ClassVar[tuple[str, ...]] = ("traits",)
    judges_anew: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not 0 <= self.shared_error < np.inf:
            raise InputError(f"shared_error must be 0 or more, not {self.shared_error}")
        if self.order is not None:
            Grades.given(self.order)

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        grades = _found(summary) if self.order is None else Grades.given(self.order)
        shared: Tables = {"scale": np.frombuffer(grades.line.encode(), np.uint8)}
        grade = _grades(sample, shared)
        mean = sample.sum_by_task(sample.weight * grade) / sample.claims_by_task
        squares, degrees = sample.weight @ (grade - mean[sample.task]) ** 2, sample.weight.sum() - len(sample)
        within = np.sqrt((squares + 0.1) / (degrees + 1))
        habits = np.bincount(grade, sample.weight, len(grades)) + 1
        thetas = grid(len(grades)) + (len(grades) - 1) / 2
        prior = np.exp(-((thetas - grade.mean()) ** 2) / (2 * grade.var() + 1)) + 1e-4
        noise = max(within / _LOGISTIC_SD, _LEAST_NOISE)
        shared |= {
            "habits": habits / habits.sum(),
            "prior": prior / prior.sum(),
            "usual": np.array([0, 0, np.log(noise), np.log(_GUESSING / (1 - _GUESSING))]),
            "prior_sd": _PRIOR_SD * [within, 1, 1, 1],
            "gold": np.zeros(gold.TERMS),
            "variance_of_means": np.array(0.0),
        }
        return self.newcomers(shared, len(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        return {"traits": shared["usual"], "learned": np.zeros(4), "record": np.zeros(flags.TERMS)}

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        shared = parameters.shared
        graded = _graded(block, shared["scale"].tobytes())
        likelihood, sums = Likelihood(parameters), Sums.zeros(len(block.workers))
        seen = np.zeros(len(shared["prior"]))
        for chunk in graded.chunks:
            claims, tasks = likelihood.expected(chunk, shared["prior"], graded.checked[chunk.tasks])
            likelihood.add_derivatives(chunk, claims, sums)
            seen += tasks
        totals = {"seen": seen}
        if "collecting" in shared:
            _, _, mean, variance = _estimates(parameters, block)
            totals["gold"] = gold.terms(mean, variance, _known(shared, block)).sum(axis=0)
            totals["means"] = np.array([len(mean), mean.sum(), mean @ mean])
        fixed = {} if LATER_ROUND in shared else {"record": flags.record(block, _grades(block, shared))}
        return Statistics(sums._asdict() | fixed, totals)

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        traits, shared = parameters.workers["traits"], parameters.shared
        precision = shared["prior_sd"] ** -2
        gradient = statistics["gradient"] - (traits - shared["usual"]) * precision
        information, (step, variance) = statistics["information"], np.empty((2, *traits.shape))
        step[:, :GUESSING], variance[:, :GUESSING] = newton_steps(
            gradient[:, :GUESSING], information[:, :-1], precision[:GUESSING]
        )
        variance[:, GUESSING] = 1 / (information[:, -1] + precision[GUESSING])
        step[:, GUESSING] = gradient[:, GUESSING] * variance[:, GUESSING]
        longest = _LONGEST_STEP * np.maximum(shared["prior_sd"], 1)
        traits = traits + step.clip(-longest, longest)
        traits[:, NOISE] = np.maximum(traits[:, NOISE], np.log(_LEAST_NOISE))
        learned = 1 - variance * precision  # The share of the prior's variance.
        fixed = {"record": statistics["record"]} if "record" in statistics else {}
        return {"traits": traits, "learned": learned} | fixed

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        traits, usual = parameters.workers["traits"].copy(), parameters.shared["usual"].copy()
        if not totals["seen"].any():
            return parameters
        weights = parameters.workers["learned"] + 1e-9
        weights[:, [BIAS, SPREAD]] *= (np.exp(-2 * traits[:, NOISE]) * sigmoid(-traits[:, GUESSING]))[:, None]
        # A rater who gives every task the same grade must not count as precise.
        weights *= flags.use_of_scale(parameters.workers["record"])[:, None] ** 2
        middle = np.average(traits, axis=0, weights=weights)
        traits[:, [BIAS, SPREAD]] -= middle[[BIAS, SPREAD]]
        typical = _TYPICAL_NOISE * max(len(parameters.shared["habits"]) - 1, 1) / _LOGISTIC_SD
        excess = middle[NOISE] - np.log(typical)
        usual[NOISE] = middle[NOISE] - excess * _TYPICAL_TASKS / (_TYPICAL_TASKS + totals["seen"].sum())
        places = np.linspace(0, 1, len(totals["seen"]))
        kernel = np.exp(-(((places[:, None] - places) / _SMOOTHING) ** 2) / 2)
        floor = (1 + 3e-3 * totals["seen"].sum()) / len(places)
        prior = kernel @ (totals["seen"] / kernel.sum(axis=0)) + floor
        shared = parameters.shared | {"usual": usual, "prior": prior / prior.sum()}
        return Parameters(parameters.workers | {"traits": traits}, shared)

    def conclude(self, parameters: Parameters, summary: ClaimSummary, run: Round) -> Parameters:
        if not summary.counts.gold:
            return parameters
        _, totals = run(replace(parameters, shared=parameters.shared | {"collecting": np.array(True)}))
        _, mean, square = totals["means"] / totals["means"][0]
        learned = {"gold": totals["gold"], "variance_of_means": np.array(max(square - mean**2, 0))}
        return replace(parameters, shared=parameters.shared | learned)

    def distance(self, before: Parameters, after: Parameters) -> float:
        moves = (after.workers["traits"] - before.workers["traits"]) / after.shared["prior_sd"]
        return float(np.sqrt(np.mean(moves**2)))

    def pack(self, parameters: Parameters) -> np.ndarray:
        shared = parameters.shared
        traits = np.vstack([parameters.workers["traits"], shared["usual"]]) / shared["prior_sd"]
        return np.concatenate([np.sqrt(shared["prior"]), traits.ravel()])

    def unpack(self, vector: np.ndarray, latest: Parameters) -> Parameters:
        roots, traits = np.split(vector, [len(latest.shared["prior"])])
        traits, prior = traits.reshape(-1, 4) * latest.shared["prior_sd"], roots**2 + 1e-9
        shared = latest.shared | {"usual": traits[-1], "prior": prior / prior.sum()}
        return Parameters(latest.workers | {"traits": traits[:-1]}, shared)

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        """The grade is the median of its probabilities, which makes the expected absolute error least."""
        shared, grades = parameters.shared, scale_of(parameters.shared)
        theta, theta_variance, mean, variance = _estimates(parameters, block)
        known, own_sd = _known(shared, block), np.sqrt(variance)
        line = gold.line(
            shared["gold"] - gold.terms(mean, variance, known), mean, float(shared["variance_of_means"])
        )
        # One claim's noise includes its rounding to a grade.
        allowance = self.shared_error**2 * ((_LOGISTIC_SD * np.exp(shared["usual"][NOISE])) ** 2 + 1 / 12)
        theta, theta_variance, mean, allowance = (
            crowd + line.share * (by_gold - crowd)
            for crowd, by_gold in zip(
                (theta, theta_variance, mean, allowance),
                (line.value, variance, line.value, line.shared_variance),
                strict=True,
            )
        )
        edges = np.arange(len(grades) - 1) + 0.5
        up_to = ndtr((edges - theta[:, None]) / np.sqrt(theta_variance + allowance + 1e-12)[:, None])
        chances, grade = np.diff(up_to, prepend=0, append=1), np.searchsorted(edges, theta)
        # Noise is measured on θ, which has no ends. Nothing on the scale varies by more than half its length.
        widest = (len(grades) - 1) / 2
        names, sd = pl.Series(grades.names), np.sqrt(variance + allowance).clip(max=widest)
        held_out = {"held_out": grades.value_at(mean), "held_out_grade": names.gather(grade)}
        columns = held_out if block.has_gold else {}
        given = ~np.isnan(known)
        mean[given], sd[given], grade[given] = known[given], 0, np.searchsorted(edges, known[given])
        chances[given] = np.eye(len(grades))[grade[given]]
        low, high = np.sort([grades.value_at(mean + side * NORMAL_975 * sd) for side in (-1, 1)], axis=0)
        return columns | {
            "truth": names.gather(grade),
            "mean": grades.value_at(mean),
            "sd": sd * _step(grades),
            "own_sd": own_sd * _step(grades),
            "low": low,
            "high": high,
            "confidence": chances[np.arange(len(block)), grade],
            PROBABILITIES: dense_soft_labels(names, chances),
            "scale": grades.line,
        }

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        grades, (bias, spread, noise, guessing) = scale_of(parameters.shared), parameters.workers["traits"].T
        return {
            "bias": bias * _step(grades) * np.sign(grades.values[-1] - grades.values[0]),
            "spread": np.exp(spread),
            "noise": np.exp(noise) * _LOGISTIC_SD * _step(grades),
            "guessing": sigmoid(guessing),
        } | flags.flags(parameters.workers["record"])

    def read_options(self, shared: Tables) -> dict[str, Any]:
        return {"order": list(scale_of(shared).names)}

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        return {"grades": list(scale_of(parameters.shared).names)}


def scale_of(shared: Tables) -> Grades:
    return Grades.given(shared["scale"].tobytes().decode())


def _found(summary: ClaimSummary) -> Grades:
    if summary.open_answers:
        raise InputError("the labels are too many for a scale of grades; use --type numeric")
    claimed = summary.labels.names.filter(summary.label_claims > 0)
    grades = Grades.found(claimed)
    # Gold may know a grade that nobody gave.
    beyond = summary.labels.names.filter(np.isnan(grades.places(summary.labels.names)))
    return Grades.found([*claimed, *(name for name in beyond if sort_key(name) and "." not in name)])


def _step(grades: Grades) -> float:
    """The distance from one grade to the next, in the unit of `mean`."""
    return float(np.ptp(grades.values)) / max(len(grades) - 1, 1)


def _grades(block: Block, shared: Tables) -> np.ndarray:
    """Each claim's grade."""
    return scale_of(shared).places(block.labels.names)[block.value].astype(np.int64)


class _Graded(NamedTuple):
    chunks: list[Chunk]
    checked: np.ndarray  # Per task: whether it has several raters. A lone claim says nothing of its worker.


@per_block
def _graded(block: Block, scale: bytes) -> _Graded:
    shared = {"scale": np.frombuffer(scale, np.uint8)}
    return _Graded(chunks(block, _grades(block, shared), len(scale_of(shared))), block.claims_by_task > 1)


def _known(shared: Tables, block: Block) -> np.ndarray:
    if not block.has_gold:
        return np.full(len(block), np.nan)
    return places_of_truths(scale_of(shared), block.tasks["task"], block.tasks["gold"])


def _estimates(parameters: Parameters, block: Block) -> tuple[np.ndarray, ...]:
    """In grades from the lowest: θ and the usual worker's expected grade, each with its variance."""
    shared, grades = parameters.shared, len(parameters.shared["habits"])
    theta, variance = np.empty((2, len(block)))
    likelihood = Likelihood(parameters)
    for chunk in _graded(block, shared["scale"].tobytes()).chunks:
        log_posterior = likelihood.evidence(chunk) + _TEMPER * np.log(shared["prior"])
        theta[chunk.tasks], variance[chunk.tasks] = moments(log_posterior, grid(grades))
    theta += (grades - 1) / 2
    # Noise under about a third of a grade would make steps of the expected grade.
    noise, thetas = max(np.exp(shared["usual"][NOISE]), 0.2), grid(grades) + (grades - 1) / 2
    expected = sigmoid((thetas[:, None] - np.arange(grades - 1) - 0.5) / noise).sum(axis=1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(5)
    at_nodes = np.interp(theta[:, None] + np.sqrt(variance)[:, None] * nodes, thetas, expected)
    mean = np.average(at_nodes, axis=1, weights=weights)
    return theta, variance, mean, np.average((at_nodes - mean[:, None]) ** 2, axis=1, weights=weights)
