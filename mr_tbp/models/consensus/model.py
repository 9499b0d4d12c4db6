"""`consensus` under the model contract.

    P(label | truth c, lure z, worker) = lure · [label = z] + (1 - lure) · confusion[label, c]

Each task has a truth and a lure: one label towards which it tempts every worker. So workers may agree
for a wrong reason, and agreement among those who often follow the lure counts for less.

Tables of a worker, for M classes. An axis of M + 1 ends with all rare labels as one.
    confusion [M, M]    by label and truth          accuracy    the same for rare labels, as one number
    lure                how often they follow it    mix [M + 1] the truths of the tasks that they see
    slot                see `alike`                 gold_weight see `correction`
and the sums in `estimates.SUMS`. The shared tables are those of `estimates.first_crowd` and `_first_shared`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from mr_tbp.core import loop
from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.experts import experts_in
from mr_tbp.core.names import NameIndex
from mr_tbp.core.probabilities import PROBABILITIES
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.consensus import (
    alike,
    classifier,
    constants,
    correction,
    estimates,
    gold,
    known,
    outputs,
    posterior,
)
from mr_tbp.models.consensus.caution import caution
from mr_tbp.models.consensus.evidence import Evidence, distrust
from mr_tbp.models.consensus.migration import from_version_1
from mr_tbp.models.consensus.options import Options, choose_classes, room

_KEPT = "slot", "gold_weight"  # Tables of a worker that no round changes.
_CAMP = 0.1  # Groups with a smaller share of the claims do not change how workers are judged.
_LEAGUE_ROUNDS = 15  # Enough rounds of EM for a sparse league to capture the truths.
# What acceleration extrapolates: chances, and distributions with their axis.
_CHANCES = "accuracy", "lure"
_WORKER_AXES, _SHARED_AXES = {"confusion": 1, "mix": 1}, {"crowd": 0, "shares": 0}


@dataclass(frozen=True)
class Consensus(Model):
    experts: tuple[str, ...] = ()

    tol: ClassVar[float] = 5e-3
    warm_start: ClassVar[bool] = True
    accelerated: ClassVar[bool] = True
    soft_labels: ClassVar[bool] = True
    reads: ClassVar[tuple[str, ...]] = ("prior",)
    judges_anew: ClassVar[bool] = True
    calibrated: ClassVar[bool] = True
    task_tables: ClassVar[tuple[str, ...]] = ("confusion", "accuracy", "lure", "mix", *_KEPT)

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        shared = _first_shared(*choose_classes(summary))
        if classifier.probabilities(Options.of(sample, shared)) is not None:
            # Its weight starts at 0, or a classifier that is sure and wrong would capture the truths.
            shared |= {"has_prior": np.array(True), "prior_weight": np.array(0.0)}
        groups = alike.find_pairs(sample)
        # The trial has no caution, so that a league which can capture the truths does so and is found.
        start = self._from_vote(sample, shared, groups)
        trial = loop.refine(self, start, sample, _LEAGUE_ROUNDS, self.tol).parameters
        league = alike.find_league(trial, sample) & ~experts_in(self.experts, sample)
        cautious = {"caution": np.array(caution(sample, float(trial.shared["accuracy"])))}
        if league.any():
            parameters = self._from_vote(sample, shared | cautious, alike.with_league(groups, league))
        else:
            parameters = replace(trial, shared=trial.shared | cautious)
        return self.adopt(parameters, sample.workers.find(summary.workers))

    def _from_vote(self, sample: Block, shared: Tables, groups: alike.Groups) -> Parameters:
        """The parameters that would follow if the vote were the truth."""
        parameters = self.newcomers(
            shared | {"likeness": groups.likeness, "misfit": np.array(groups.misfit)}, len(sample.workers)
        )
        parameters.workers["slot"] = groups.slot
        evidence = Evidence(parameters, sample)
        vote, truths = evidence.shares**constants.START_SHARPNESS, self._known(evidence)
        vote[truths.tasks] = truths.shares
        sums = self._sums(evidence, posterior.taken_as(evidence.options, vote))
        start = {name: shared[name] for name in ("lure", "correlation")}
        shared = parameters.shared | estimates.crowd_from(sums.workers, sums.totals) | start
        shared["usual"] = classifier.usual(evidence.options, shared["shares"])
        workers = self.m_step(sums.workers, replace(parameters, shared=shared))
        return Parameters(workers | {"lure": parameters.workers["lure"]}, shared)

    def newcomer(self, shared: Tables) -> Tables:
        count = len(shared["classes"])
        shapes = {"own": (count, count), "given": (count + 1,), "met": (count + 1,)}
        sums = {name: np.zeros(shapes.get(name, ())) for name in estimates.SUMS}
        typical = {"confusion": shared["crowd"], "mix": shared["shares"]} | {x: shared[x] for x in _CHANCES}
        return sums | typical | {"slot": np.array(0, np.int32), "gold_weight": np.array(0.0)}

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        evidence, shared = Evidence(parameters, block), parameters.shared
        truths = self._known(evidence)
        if "judging" in shared:
            final = correction.probabilities(evidence)
            final[truths.tasks] = truths.shares
            return self._sums(evidence, posterior.taken_as(evidence.options, final))
        done = evidence.run(known.clamped(evidence.log_prior, truths))
        sums = self._sums(evidence, done)
        totals = sums.totals | evidence.prior_totals(done.posterior)
        if "collecting" in shared:
            totals["known"] = gold.collect(block, truths.tasks, float(shared["collecting"]))
        return Statistics(sums.workers, totals)

    def _known(self, evidence: Evidence) -> known.Known:
        return known.known_truths(evidence.options, experts_in(self.experts, evidence.block))

    def _sums(self, evidence: Evidence, done: posterior.Pass) -> Statistics:
        sums = posterior.statistics(evidence.options, done)
        return Statistics(sums.workers | known.gold_record(evidence.block), sums.totals)

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        kept = {name: parameters.workers[name] for name in _KEPT}
        return statistics | estimates.workers_from(statistics, parameters.shared) | kept

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        learned = estimates.crowd_from(parameters.workers, totals)
        learned["prior_weight"] = classifier.next_weight(parameters.shared["prior_weight"], totals)
        return Parameters(parameters.workers, parameters.shared | learned)

    def conclude(
        self,
        parameters: Parameters,
        summary: ClaimSummary,
        run: Callable[[Parameters], tuple[Tables, Totals]],
    ) -> Parameters:
        """One pass collects the known tasks, and another judges the workers by the final answers."""
        if share := gold.share_to_collect(summary, self.experts):
            collecting = parameters.shared | {"collecting": np.array(share)}
            workers, totals = run(replace(parameters, shared=collecting))
            parameters = self.finish(Parameters(workers, parameters.shared), totals)
            if totals["known"]:
                parameters = gold.calibrated(parameters, summary, totals["known"], self.experts, self.e_step)
        if (judging := self.for_judging(parameters)) is parameters:
            return parameters
        judged, _ = run(judging)
        record = {name: judged[name] for name in estimates.RECORD}
        return replace(parameters, workers=parameters.workers | record)

    def for_judging(self, parameters: Parameters) -> Parameters:
        """Workers are judged by the posterior, unless gold corrects it or the vote overrules it."""
        workers, shared = parameters.workers, parameters.shared
        grouped = workers["claims"][workers["slot"] > 0].sum() > _CAMP * workers["claims"].sum()
        if shared["gold_general"].any() or (grouped and distrust(shared) > 1 / _CAMP):
            return replace(parameters, shared=shared | {"judging": np.array(True)})
        return parameters

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        evidence = Evidence(parameters, block)
        options, tasks = evidence.options, np.arange(len(block))
        told = known.from_experts(options, experts_in(self.experts, block))
        probabilities = known.decided(correction.probabilities(evidence), told)
        chosen, tied = options.likeliest(probabilities)
        answers = options.labels(tasks, chosen)
        return {
            "truth": answers,
            "confidence": probabilities[tasks, chosen],
            "tied": tied,
            PROBABILITIES: options.soft_labels(probabilities),
            **({"held_out": gold.held_out(parameters, block, answers, told.tasks)} if block.has_gold else {}),
        }

    def distance(self, before: Parameters, after: Parameters) -> float:
        """The root mean square change in a claim's probabilities, plus the largest in the crowd's."""
        moves = {name: after.workers[name] - before.workers[name] for name in ("confusion", *_CHANCES)}
        met, claims = after.workers["met"], after.workers["claims"]
        squares = np.einsum("wlc,wlc,wc->", moves["confusion"], moves["confusion"], met[:, :-1])
        squares += (met[:, -1] * moves["accuracy"] ** 2 + claims * moves["lure"] ** 2).sum()
        crowd = (
            np.abs(after.shared[name] - before.shared[name]).max() for name in ("shares", "prior_weight")
        )
        return float(np.sqrt(squares / claims.sum()) + max(crowd))

    def pack(self, parameters: Parameters) -> np.ndarray:
        """Square roots, whose noise is about the same for every probability."""
        parts = []
        for tables, axes in (parameters.workers, _WORKER_AXES), (parameters.shared, _SHARED_AXES):
            parts += [np.arcsin(np.sqrt(tables[name])) for name in _CHANCES]
            parts += [np.sqrt(tables[name]) for name in axes]
        return np.concatenate([part.ravel() for part in parts])

    def unpack(self, vector: np.ndarray, latest: Parameters) -> Parameters:
        workers, shared = dict(latest.workers), dict(latest.shared)
        for tables, axes in (workers, _WORKER_AXES), (shared, _SHARED_AXES):
            for name in *_CHANCES, *axes:
                plain = tables[name]
                part, vector = vector[: plain.size].reshape(plain.shape), vector[plain.size :]
                # No leap takes a probability more than halfway to 0 or 1.
                if name in axes:
                    tables[name] = _distribution(part, plain, axes[name])
                else:
                    tables[name] = np.asarray(np.clip(np.sin(part) ** 2, plain / 2, (1 + plain) / 2))
        return Parameters(workers, shared)

    def statistics(self, parameters: Parameters, worker_claims: np.ndarray) -> Statistics:
        workers, shared = parameters.workers, parameters.shared
        scale = worker_claims / np.maximum(workers["claims"], 1e-300)
        sums = {name: (workers[name].T * scale).T for name in estimates.SUMS}
        pairs, tasks = 0.5 * worker_claims.sum(), shared["tasks"]
        totals = {
            "classes": tasks * shared["shares"],
            "purity": tasks * shared["purity"],
            "mistakes": (sums["own_claims"] - sums["own_right"]).sum() * shared["mistakes"],
            "covariance": pairs * shared["correlation"],
            "variance": pairs,
        }
        return Statistics(sums, totals | dict.fromkeys(["objective", "prior_slope", "prior_curvature"], 0.0))

    def with_labels(
        self, parameters: Parameters, statistics: Statistics, rows: np.ndarray, count: int
    ) -> tuple[Parameters, Statistics]:
        """New labels become classes while the matrices have room, and are rare labels after that."""
        shared, claims = parameters.shared, statistics.workers["claims"]
        classes = rows[shared["classes"]].astype(np.int64)
        if shared["rare"] or count > room(max(len(claims), 1), claims.sum()):
            moved = {"classes": classes, "rare": np.array(float(count - len(classes)))}
            return replace(parameters, shared=shared | moved), statistics

        def widened(table: np.ndarray, axes: int, places: np.ndarray) -> np.ndarray:
            size = count + len(places) - len(classes)
            wide = np.zeros((*table.shape[:-axes], *[size] * axes), table.dtype)
            wide[(..., *np.ix_(*[places] * axes))] = table  # type: ignore[index]
            return wide

        kinds = np.append(classes, count)
        sums = statistics.workers | {
            name: widened(statistics.workers[name], 1, kinds) for name in ("given", "met")
        }
        sums["own"] = widened(sums["own"], 2, classes)
        totals = statistics.totals | {
            x: widened(statistics.totals[x], 1, kinds) for x in ("classes", "mistakes")
        }
        shared = shared | estimates.crowd_from(sums, totals) | {"classes": np.arange(count)}
        shared |= {
            "gold_classes": classes[shared["gold_classes"]],
            "gold_supported": widened(shared["gold_supported"], 1, classes),
            "usual": np.maximum(widened(shared["usual"], 1, kinds), constants.PRIOR_FLOOR / count),
        }
        return Parameters(self.m_step(sums, replace(parameters, shared=shared)), shared), Statistics(
            sums, totals
        )

    def from_version(self, version: int, parameters: Parameters, worker_claims: np.ndarray) -> Parameters:
        fresh = _first_shared(np.arange(len(parameters.shared.get("shares", ()))), 0)
        workers, shared = from_version_1(parameters.workers, parameters.shared, fresh)
        shared["usual"] = shared["shares"]
        return Parameters(self.newcomers(shared, len(worker_claims)).workers | workers, shared)

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        return outputs.describe_workers(parameters, labels)

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        return outputs.describe(parameters, labels)

    def tables(
        self, parameters: Parameters, workers: NameIndex, labels: NameIndex
    ) -> dict[str, pl.DataFrame]:
        return outputs.tables(parameters, workers, labels)


def _first_shared(classes: np.ndarray, rare: int) -> Tables:
    crowd = estimates.first_crowd(len(classes))
    labels = {
        "classes": classes,
        "rare": np.array(float(rare)),
        "likeness": np.zeros((1, 1)),
        "misfit": np.array(0.0),
    }
    prior = {"has_prior": np.array(False), "prior_weight": np.array(1.0), "usual": crowd["shares"]}
    return crowd | labels | prior | correction.none(len(classes))


def _distribution(roots: np.ndarray, plain: np.ndarray, axis: int) -> np.ndarray:
    """From square roots, and at least half of `plain`. It works in place, as the tables may be large."""
    table = np.maximum(roots, 0)
    table *= table
    table *= 2
    np.maximum(table, plain, out=table)
    table /= np.expand_dims(np.einsum("...c->...", np.moveaxis(table, axis, -1)), axis)
    return table
