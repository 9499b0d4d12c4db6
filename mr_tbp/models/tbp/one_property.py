"""TBP on the claims of one property. docs/tbp-equations.md has its equations.

    h, λ, π    `bias`, `precision` and `share`, on the standardised `scale`
    s0         the total `levels`
    s1 to s3   `sums`, whose rows COUNT and WEIGHT both stand for s1

The E-step is in posterior.py and task.py, and the M-step in crowd.py. truths.py makes the answers.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Keyed, Parameters, Statistics, Tables, Totals, in_chunks, take
from mr_tbp.core.experts import experts_in
from mr_tbp.core.loop import LATER_ROUND, refine
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.tbp import agreement, crowd, exact, flags, gold, known, start, truths
from mr_tbp.models.tbp.gold import Calibration
from mr_tbp.models.tbp.posterior import NO_ANCHORS, Anchors, Posterior, degrees_of_freedom
from mr_tbp.models.tbp.properties import subset
from mr_tbp.models.tbp.scale import Scale, finest_step
from mr_tbp.models.tbp.settings import Settings
from mr_tbp.models.tbp.task import COUNT
from mr_tbp.models.tbp.workers import describe_workers, gold_shift
from mr_tbp.native import kernel

_TRIAL_ROUNDS = 6
_LARGE_CROWD = 50_000  # Workers.
_STATISTICS = "sums", "agreement"
_NOISIEST = 100.0**2  # A level's variance. Without a limit, one would grow to take in the absurd claims.
_LOGGED = "share", "variance", "bias_spread", "noise_spread"
_NEW_SCALE = 0.06  # A stream's noise has changed if its log has moved this far, beyond three standard errors.


@dataclass(frozen=True)
class OneProperty(Settings):
    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        few, scales = start.trial_block(sample), start.scales_to_try(self, summary, sample)
        sums = agreement.sums_of(few, scales[0].forward(few.value), scales[0])
        screened = agreement.screen(sums)
        trust = {"trust": agreement.trust(sums, screened)}
        patterns = exact.patterns(few, trust["trust"], scales[0].step)
        screened |= exact.learn(patterns, scales[0].of_counts, self.constants)
        trying = replace(self, experts=())

        def attempt(choice: start.Choice) -> start.Trial:
            shared = start.first_guess(choice, few, trust["trust"], self.constants) | screened
            guess = Parameters(self.newcomers(shared, len(few.workers)).workers | trust, shared)
            fitted = refine(trying, guess, few, _TRIAL_ROUNDS, 0).parameters
            # Evidence is comparable only where each claim counts alike.
            totals = trying.e_step(Parameters(fitted.workers | trust, fitted.shared), few).totals
            return start.Trial(choice, fitted, totals["objective"])

        chosen = start.choose(scales, self, few, attempt)
        chosen.shared["known_share"] = known.known_share(summary, sample, self.experts)
        return self.adopt(chosen, few.workers.find(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        variance = shared["variance"]
        return {
            "bias": np.zeros_like(variance),
            "precision": 1 / variance,
            "bias_variance": variance * shared["bias_spread"].sum(),
            "trust": np.array(1.0),
            "sums": np.zeros((4, len(variance))),
            "agreement": np.zeros(agreement.COLUMNS),
        }

    def _trust(self, parameters: Parameters, block: Block) -> np.ndarray:
        """Experts stand outside the crowd, so that their claims can judge it."""
        trust = np.ascontiguousarray(parameters.workers["trust"])
        return np.where(experts_in(self.experts, block), 1e-6, trust) if self.experts else trust

    def _posterior(self, parameters: Parameters, block: Block) -> Posterior:
        return Posterior(parameters, block, self._trust(parameters, block), self.robust, self.constants)

    def _answers(self, parameters: Parameters, block: Block) -> truths.Answers:
        posterior = self._posterior(parameters, block)
        return truths.answers(
            block, posterior.estimates(), posterior.trust, parameters.shared, self.constants
        )

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        scale, posterior = Scale.of(parameters.shared), self._posterior(parameters, block)
        anchors, totals = (
            self._known(parameters, block) if block.has_gold or self.experts else (NO_ANCHORS, {})
        )
        sums, y = posterior.sums(anchors), posterior.claims.y
        del posterior  # Its tables are large, where a million workers answer one task.
        workers = {"sums": sums.workers}
        if LATER_ROUND not in parameters.shared:
            workers["agreement"] = seen = agreement.sums_of(block, y, scale)
            if self.experts:
                seen[:, agreement.EXPERT] = experts_in(self.experts, block) * seen[:, agreement.CLAIMS]
        log_density, claims = sums.fit
        totals |= {"levels": sums.levels, "junk": sums.junk, "noise": sums.noise}
        totals["objective"] = log_density + claims * np.log(scale.slope(scale.zero))
        return Statistics(workers, totals)

    def _known(self, parameters: Parameters, block: Block) -> tuple[Anchors, Totals]:
        """Where known truths put their tasks' z, and the rows that the next correction is fitted to."""
        scale, calibration = Scale.of(parameters.shared), Calibration.of(parameters.shared)
        tasks, keys, truth = known.known_tasks(block, self.experts, float(parameters.shared["known_share"]))
        if not len(tasks):
            return NO_ANCHORS, {}
        alone, z = self._answers(parameters, subset(block, tasks)), np.full(len(block), np.nan)
        # What the correction explains is the whole crowd's error, and no one worker's.
        z[tasks] = alone.mode + scale.forward(truth) - scale.forward(calibration.corrected(alone, scale))
        return Anchors(z, 1 / calibration.anchor_variance), {"gold": Keyed(keys, gold.rows_of(truth, alone))}

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        shared = parameters.shared
        shrunk = crowd.shrink(_turned(statistics["sums"]), _turned(parameters.workers["precision"]), shared)
        tables = {
            "bias": shrunk.bias.T,
            "precision": 1 / shrunk.variance.T,
            "bias_variance": shrunk.bias_variance.T,
        }
        if "agreement" in statistics:  # A stream judges its newcomers between calls of `finish`.
            tables["trust"] = agreement.trust(statistics["agreement"], shared)
        return {name: np.ascontiguousarray(table) for name, table in tables.items()} | statistics

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        shared = parameters.shared
        workers = parameters.workers | {"trust": agreement.trust(parameters.workers["agreement"], shared)}
        some = take(workers, crowd.sampled(workers["agreement"][:, agreement.CLAIMS]))
        learned, shift = crowd.learn_priors(
            _turned(some["sums"]),
            _turned(some["precision"]),
            some["trust"],
            shared,
            self.constants.centre_freedom,
        )
        learned |= agreement.learn(some["agreement"], shared)
        learned["junk"] = crowd.junk_share(*totals["junk"])
        learned["usual_noise"] = np.array(totals["noise"][1] / (totals["noise"][0] + 1))
        learned["compared"] = np.maximum(shared["compared"], totals["levels"].any())
        tasks, sharpness = totals["levels"] + 1
        learned["share"] = tasks / tasks.sum()
        if "gold" in totals:
            rows = totals["gold"].values[np.argsort(totals["gold"].keys)]
            found = gold.calibrate(rows, Scale.of(shared), exact.exact_share(shared), self.constants)
            learned["calibration"] = found.table()
        # Plain EM would crawl along two directions: biases against truths, and noise against t.
        # So the biases are centred, each as far as its claims decide it, and t² is given mean 1.
        prior_variance = shared["variance"] * shared["bias_spread"].sum()
        priors, ratio = shared | learned, np.minimum(tasks / sharpness, _NOISIEST / learned["variance"])
        learned |= {name: learned[name] * ratio for name in ("variance", "centre_variance")}
        count = len(workers["trust"])

        def moved(rows: slice) -> Tables:
            own = take(workers, rows)
            if count > _LARGE_CROWD:
                # Most of a large crowd follow the priors, so solving them again now saves whole rounds.
                own = self.m_step({"sums": own["sums"]}, Parameters(own, priors))
            decided = np.maximum(1 - own["bias_variance"] / prior_variance, 0)
            return {
                "bias": (own["bias"] - shift * decided) * np.sqrt(ratio),
                "precision": own["precision"] / ratio,
                "bias_variance": own["bias_variance"] * ratio,
            }

        return Parameters(workers | in_chunks(moved, count), shared | learned)

    def statistics(self, parameters: Parameters, worker_claims: np.ndarray) -> Statistics:
        shared, sums = parameters.shared, {name: parameters.workers[name].copy() for name in _STATISTICS}
        # Tasks are not counted per worker; ten claims to a task is near enough for a weight.
        claims = sums["agreement"][:, agreement.CLAIMS].sum()
        levels, noise = shared["share"] * claims / 10, shared["usual_noise"] ** np.arange(3) * claims / 10
        junk = np.array([shared["junk"], 1]) * claims
        return Statistics(
            sums, {"levels": np.stack([levels, levels]), "junk": junk, "noise": noise, "objective": 0.0}
        )

    def rescaled(self, parameters: Parameters, block: Block, totals: Totals) -> Tables:
        """For streams: a new unit, if these tasks are plainly noisier or quieter than their levels.

        Every worker's parameters are in units, so they all follow at once.
        """
        (tasks, total, squares), scale = totals["noise"], Scale.of(parameters.shared)
        if tasks < 10:
            return {}
        moved = total / tasks - parameters.shared["usual_noise"]
        if abs(moved) < _NEW_SCALE + 3 * np.sqrt(max(squares - total**2 / tasks, 0)) / tasks:
            return {}
        step = min(scale.step, finest_step(block) or np.inf)
        return {"scale": replace(scale, unit=scale.unit * np.exp(moved), step=step).table()}

    def changed(self, usual: Parameters, recent: Parameters) -> np.ndarray:
        """For streams: whose bias has moved by more than three standard errors."""
        information = 1 / (usual.workers["bias_variance"] + recent.workers["bias_variance"])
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

    def packed_size(self, parameters: Parameters) -> int:
        return sum(len(parameters.shared[name]) for name in _LOGGED) + 2 * parameters.workers["bias"].size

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
        scale, calibration = Scale.of(shared), Calibration.of(shared)
        answers = self._answers(parameters, block)
        # A bound that was only guessed gives way to gold, and to a task whose claims lie beyond it.
        medians = block.medians()
        lower = np.where(np.minimum(medians, calibration.least) < scale.lower, -np.inf, scale.lower)
        upper = np.where(np.maximum(medians, calibration.most) > scale.upper, np.inf, scale.upper)
        bounds = self.bounds(lower, upper)
        truth = np.clip(calibration.corrected(answers, scale), *bounds)
        shared_variance = (
            self._shared_error(calibration) ** 2 * answers.claim_variance + calibration.shared_variance
        )
        columns = truths.intervals(truth, answers, shared_variance, calibration.tasks > 0, block, scale)
        if not shared["compared"]:  # No two claims ever met on a task, so nothing is known of the noise.
            columns = dict.fromkeys(columns, np.full(len(block), np.nan))
        columns |= {"truth": truth, "difficulty": answers.difficulty}
        if block.has_gold:
            columns["held_out"] = np.where(np.isnan(block.gold), np.nan, truth)
        if self.experts:
            columns = known.by_experts(columns, known.experts_answers(block, self.experts))
        return columns | {name: np.clip(columns[name], *bounds) for name in ("truth", "low", "high")}

    def _shared_error(self, calibration: Calibration) -> float:
        return calibration.shared_error if calibration.tasks else self.constants.shared_error

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        return describe_workers(parameters, degrees_of_freedom(self.robust))

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        shared = parameters.shared
        scale, calibration, order = Scale.of(shared), Calibration.of(shared), np.argsort(shared["variance"])
        typical = scale.back(np.array([0.0, gold_shift(calibration, scale)]))
        described = {
            "fits": flags.fits(parameters.workers["agreement"], shared),
            "scale": scale.name,
            "bounds": [bound if np.isfinite(bound) else None for bound in (scale.lower, scale.upper)],
            "typical_truth": float(typical[0]),
            "evenness": float(shared["evenness"]),
            "exact_share": exact.exact_share(shared),
            "junk_share": float(shared["junk"]) * self.robust,
            "shared_error": self._shared_error(calibration),
            "levels": len(order),
            "level_shares": shared["share"][order].tolist(),
            "level_noise": (np.sqrt(shared["variance"][order]) / scale.slope(0.0)).tolist(),
        }
        correction = {
            "shift": float(typical[1] - typical[0]),
            "slope": 1 + calibration.tilt + calibration.plain_tilt,
        }
        return described | ({"gold_correction": correction} if calibration.tasks else {})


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
