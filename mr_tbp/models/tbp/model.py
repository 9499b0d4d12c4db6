"""The default for numbers: TBP with heavy tails, learned priors, and a scale chosen from the data.

    h, λ, π    `bias`, `precision`, `share`, on the standardised `scale`
    α          `level_posterior` (posterior.py, task.py)
    s0         the total `levels`
    s1 to s3   `sums`, whose rows COUNT and WEIGHT both stand for s1 (crowd.py is the M-step)

docs/tbp.md says where and why it departs from the paper.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Keyed, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.loop import refine
from mr_tbp.core.names import Roster, keys_of
from mr_tbp.core.survey import Survey
from mr_tbp.errors import InputError
from mr_tbp.models.parts.intervals import student_975
from mr_tbp.models.parts.levels import check_levels
from mr_tbp.models.tbp import crowd, spam, start
from mr_tbp.models.tbp.gold import Calibration, calibrate
from mr_tbp.models.tbp.posterior import Posterior, degrees_of_freedom
from mr_tbp.models.tbp.scale import SCALES, Scale, natural_bounds
from mr_tbp.models.tbp.task import COUNT
from mr_tbp.models.tbp.workers import describe_workers
from mr_tbp.native import kernel

_TRIAL_ROUNDS = 6
_PRIOR_WORKERS = 20_000  # Enough to learn the priors from.
_LOGGED = "share", "variance", "bias_spread", "noise_spread"


@dataclass(frozen=True)
class TBP(Model):
    levels: int | None = None
    scale: str | None = None
    lower: float | None = None
    upper: float | None = None
    evenness: float | None = None  # Degrees of freedom of a task's own noise about its level's.
    robust: bool = True  # Else errors are normal, and no claim is junk.

    tol: ClassVar[float] = 0.03
    sample_claims: ClassVar[int] = 200_000
    warm_start: ClassVar[bool] = True
    accelerated: ClassVar[bool] = True
    task_tables: ClassVar[tuple[str, ...]] = "bias", "precision", "doubt", "trust"

    def __post_init__(self) -> None:
        check_levels(self.levels)
        if self.scale not in (None, *SCALES):
            raise InputError(f"scale must be one of {', '.join(SCALES)}, not {self.scale!r}")
        if not self._given_bounds()[0] < self._given_bounds()[1]:
            raise InputError("the lower bound must be below the upper bound")
        if self.evenness is not None and not 1 <= self.evenness <= 1e9:
            raise InputError("evenness must be from 1 to 1e9")

    def _given_bounds(self, lower: Any = -np.inf, upper: Any = np.inf) -> tuple[Any, Any]:
        return lower if self.lower is None else self.lower, upper if self.upper is None else self.upper

    def _scales(self, survey: Survey, sample: Block) -> list[Scale]:
        lower, upper = self._given_bounds(*natural_bounds(survey, sample))
        if lower >= upper:
            lower, upper = self._given_bounds()
        possible = {"plain": True, "bounded": np.isfinite([lower, upper]).any(), "log": np.isfinite(lower)}
        if self.scale and not possible[self.scale]:
            raise InputError(
                f"the {self.scale} scale needs a bound, and some claims are negative; give --lower"
            )
        names = [self.scale] if self.scale else [name for name in SCALES if possible[name]]
        scales = [Scale(SCALES.index(name), lower, upper).measured_on(sample) for name in names]
        return [scale for scale in scales if self.scale or scale.name != "bounded" or scale.cuts_off(sample)]

    def initialise(self, survey: Survey, sample: Block) -> Parameters:
        few = start.trial_block(sample)
        sampled = few.claims / max(survey.counts.claims, few.claims)
        scales = self._scales(survey, sample)
        agreement = spam.agreement(few, scales[0].forward(few.value), scales[0].reach)
        screened = spam.screen(agreement)
        trust = {"trust": spam.trust(agreement, screened)}

        def attempt(choice: start.Choice) -> start.Trial:
            guess = self.newcomers(
                start.first_guess(choice, few, trust["trust"]) | screened, len(few.workers)
            )
            fitted = refine(
                self, Parameters(guess.workers | trust, guess.shared), few, _TRIAL_ROUNDS, 0
            ).parameters
            # Evidence is comparable only where each claim counts alike.
            evidence = self.e_step(Parameters(fitted.workers | trust, fitted.shared), few).totals["objective"]
            return start.Trial(choice, fitted, start.score(evidence, fitted.shared, sampled))

        chosen = start.choose(scales, self.levels, self.evenness, few, attempt)
        return self.adopt(chosen, few.workers.find(survey.workers))

    def newcomer(self, shared: Tables) -> Tables:
        variance = shared["variance"]
        return {
            "bias": np.zeros_like(variance),
            "precision": 1 / variance,
            "doubt": variance * shared["bias_spread"].sum(),
            "trust": np.array(1.0),
            "sums": np.zeros((4, len(variance))),
            "agreement": np.zeros(7),
        }

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        scale, posterior = Scale.of(parameters.shared), Posterior(parameters, block, self.robust)
        totals: Totals = {}
        anchors = np.empty(0), 0.0
        if block.has_gold and len(known := np.flatnonzero(~np.isnan(block.gold))):
            alone, freedom = posterior.estimates(known), posterior.freedom[known]
            rows = np.stack([block.gold[known], alone.truth, alone.variance, alone.mode, freedom], axis=1)
            totals["gold"] = Keyed(keys_of(block.tasks["task"].gather(known)), rows)
            anchors = Calibration.of(parameters.shared).anchors(scale.forward(block.gold))
        sums, totals["levels"], totals["objective"] = posterior.statistics(*anchors)
        return Statistics(
            {"sums": sums, "agreement": spam.agreement(block, posterior.claims, scale.reach)}, totals
        )

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        shrunk = crowd.shrink(
            _turned(statistics["sums"]), _turned(parameters.workers["precision"]), parameters.shared
        )
        tables = {"bias": shrunk.bias, "precision": 1 / shrunk.variance, "doubt": shrunk.doubt}
        trust = spam.trust(statistics["agreement"], parameters.shared)
        return {name: table.T.copy() for name, table in tables.items()} | {"trust": trust} | statistics

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        workers, shared = parameters.workers, parameters.shared
        some = {name: table[:: 1 + len(table) // _PRIOR_WORKERS] for name, table in workers.items()}
        learned, shift = crowd.learn_priors(
            _turned(some["sums"]), _turned(some["precision"]), some["trust"], shared
        )
        learned |= spam.learn(some["agreement"], shared)
        learned["junk"] = crowd.junk_share(some["sums"], some["agreement"][:, spam.N], some["trust"])
        learned["compared"] = np.maximum(shared["compared"], totals["levels"].any())
        tasks, sharpness = totals["levels"] + 1
        learned["share"] = tasks / tasks.sum()
        if "gold" in totals:
            learned["calibration"] = calibrate(totals["gold"].values, Scale.of(shared)).table()
        # Plain EM would crawl along two directions: biases against truths, and noise against t.
        # So the biases are centred, each as far as its claims decide it, and t² is given mean 1.
        decided = np.maximum(1 - workers["doubt"] / (shared["variance"] * shared["bias_spread"].sum()), 0)
        ratio = tasks / sharpness
        learned |= {name: learned[name] * ratio for name in ("variance", "drift")}
        moved = {
            "bias": (workers["bias"] - shift * decided) * np.sqrt(ratio),
            "precision": workers["precision"] / ratio,
            "doubt": workers["doubt"] * ratio,
        }
        return Parameters(workers | moved, shared | learned)

    def statistics(self, parameters: Parameters, worker_claims: np.ndarray) -> Statistics:
        sums = {name: parameters.workers[name].copy() for name in ("sums", "agreement")}
        # Tasks are not counted per worker; ten claims to a task is near enough for a weight.
        levels = parameters.shared["share"] * worker_claims.sum() / 10
        return Statistics(sums, {"levels": np.stack([levels, levels]), "objective": 0.0})

    def changed(self, usual: Parameters, recent: Parameters) -> np.ndarray:
        """For streams: whose bias has moved by more than three standard errors."""
        information = 1 / (usual.workers["doubt"] + recent.workers["doubt"])
        moved = (information * (recent.workers["bias"] - usual.workers["bias"])).sum(1)
        return moved**2 > 9 * information.sum(1)

    def distance(self, before: Parameters, after: Parameters) -> float:
        """About how far the round moved a truth, in units of its own standard deviation."""
        old, new = before.workers, after.workers
        tables = (side[name] for name in ("bias", "precision", "trust") for side in (old, new))
        return _typical_move(*map(np.ascontiguousarray, (new["sums"], *tables)))

    def pack(self, parameters: Parameters) -> np.ndarray:
        workers, shared = parameters.workers, parameters.shared
        tables = *(shared[name] for name in _LOGGED), workers["precision"], workers["bias"]
        vector = np.concatenate(tables, axis=None)
        logged = vector[: -workers["bias"].size]
        np.log(logged, out=logged)
        logged /= 2
        return vector

    def unpack(self, vector: np.ndarray, latest: Parameters) -> Parameters:
        logged, bias = np.split(vector, [-latest.workers["bias"].size])
        cuts = np.cumsum([len(latest.shared[name]) for name in _LOGGED])
        logged = np.clip(logged, -30, 30)
        logged *= 2
        *tables, precision = np.split(np.exp(logged, out=logged), cuts)
        shared = dict(zip(_LOGGED, tables, strict=True))
        shared["share"] /= shared["share"].sum()
        shape = latest.workers["bias"].shape
        workers = {"bias": bias.reshape(shape), "precision": precision.reshape(shape)}
        return Parameters(latest.workers | workers, latest.shared | shared)

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        shared = parameters.shared
        scale, posterior = Scale.of(shared), Posterior(parameters, block, self.robust)
        estimates = posterior.estimates()
        line = Calibration.of(shared)
        middle, variance = line.truths(estimates.truth, estimates.variance)
        # If no two claims ever met on a task, nothing is known of the noise.
        sd = np.sqrt(variance) if shared["compared"] else np.full(len(block), np.nan)
        reach = sd * student_975(posterior.freedom)
        # A bound that was only guessed gives way to gold, and to a task whose claims lie beyond it.
        medians = block.medians()
        lower = np.where(np.minimum(medians, line.least) < scale.lower, -np.inf, scale.lower)
        upper = np.where(np.maximum(medians, line.most) > scale.upper, np.inf, scale.upper)
        bounds = self._given_bounds(lower, upper)
        # A truth that is its task's median keeps all its digits.
        truth = np.where(middle == scale.forward(medians), medians, scale.back(middle))
        truth, low, high = np.clip([truth, scale.back(middle - reach), scale.back(middle + reach)], *bounds)
        columns = {"truth": truth, "sd": sd / scale.slope(middle), "low": low, "high": high}
        if block.has_gold:
            columns["held_out"] = np.where(np.isnan(block.gold), np.nan, truth)
        return columns | {"difficulty": estimates.difficulty}

    def describe_workers(self, parameters: Parameters, labels: Roster) -> Columns:
        return describe_workers(parameters, degrees_of_freedom(self.robust))

    def describe(self, parameters: Parameters, labels: Roster) -> dict[str, Any]:
        shared = parameters.shared
        scale, line, order = Scale.of(shared), Calibration.of(shared), np.argsort(shared["variance"])
        typical = scale.back(np.array([0.0, line.shift]))
        described = {
            "scale": scale.name,
            "bounds": [bound if np.isfinite(bound) else None for bound in (scale.lower, scale.upper)],
            "typical_truth": float(typical[0]),
            "evenness": float(shared["evenness"]),
            "junk_share": float(shared["junk"]) * self.robust,
            "levels": len(order),
            "level_shares": shared["share"][order].tolist(),
            "level_noise": (np.sqrt(shared["variance"][order]) / scale.slope(0.0)).tolist(),
        }
        gold = {"shift": float(typical[1] - typical[0]), "slope": 1 + line.tilt, "widening": line.widening}
        return described | ({"gold_correction": gold} if line.tasks else {})


def _turned(table: np.ndarray) -> np.ndarray:
    """Workers last."""
    return np.ascontiguousarray(np.moveaxis(table, 0, -1))


@kernel
def _typical_move(
    sums: np.ndarray,
    old_bias: np.ndarray,
    bias: np.ndarray,
    old_precision: np.ndarray,
    precision: np.ndarray,
    old_trust: np.ndarray,
    trust: np.ndarray,
) -> float:
    squares = claims = 0.0
    for i in range(len(trust)):
        for k in range(bias.shape[1]):
            noise = (precision[i, k] - old_precision[i, k]) / (precision[i, k] + old_precision[i, k])
            move = (
                (bias[i, k] - old_bias[i, k]) ** 2 * precision[i, k]
                + noise**2
                + (trust[i] - old_trust[i]) ** 2
            )
            squares += sums[i, COUNT, k] * trust[i] * move
            claims += sums[i, COUNT, k] * trust[i]
    return np.sqrt(squares / (claims + 1e-9))
