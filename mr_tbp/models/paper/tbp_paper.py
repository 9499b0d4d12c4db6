"""TBP as sections 4 to 6 of Ouyang et al. print it.

    x_ij ~ N(z_j + h_ik, 1 / λ_ik) for worker i on task j, whose difficulty is level k

    h, λ, π      `bias`, `precision`, `share`
    μ_j, ν_j     `centre`, `prior`: the prior on the truth, from the task's own claims
    f, g, φ, ψ   equation (6); φ is `mean` and ψ is `certainty`
    α_jk         `level_posterior`, equation (5); β = α φ and ζ = α (φ² + 1/ψ)
    s0 to s3     equation (10); `m_step` and `finish` are equation (11)
    ρ, l_i       `step`, `steps`; `recur` is Algorithm 3, with equations (17) and (18)

s2 and s3 are summed as α (x - φ) and α ((x - φ)² + 1/ψ), which are the printed sums without
their cancellation. The one guard: ν is capped, since it is infinite when all claims agree.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import NORMAL_975, Arrays, Columns, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.paper import online
from mr_tbp.models.paper.equations import SUMS, maximise, paper_pass
from mr_tbp.models.parts.levels import check_levels
from mr_tbp.models.parts.padding import aligned, in_lanes
from mr_tbp.native import lanes


@dataclass(frozen=True)
class TBPPaper(Model):
    levels: int = 3

    rounds_truths: ClassVar[bool] = True
    tol: ClassVar[float] = 1e-3
    opening_tasks: ClassVar[int] = online.IDLE_STEPS

    def __post_init__(self) -> None:
        check_levels(self.levels)

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        """The paper gives no start. Equal levels stay equal, so they start at quantiles of the spread."""
        variance = sample.sum_by_task((sample.value - np.repeat(sample.medians(), sample.sizes)) ** 2)
        variance = (variance / sample.sizes)[variance > 0] if variance.any() else np.ones(1)
        start = 1 / np.quantile(variance, (np.arange(self.levels) + 0.5) / self.levels)
        shared = {"share": np.full(self.levels, 1 / self.levels), "start_precision": start}
        return self.newcomers(shared, len(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        return {"bias": np.zeros(self.levels), "precision": shared["start_precision"]}

    def _sweep(self, workers: Tables, claims: Arrays, *rest: Any) -> float:
        """Runs the kernel. `rest` is what `paper_pass` takes from `log_share` on."""
        return paper_pass(claims, in_lanes(workers["bias"], workers["precision"], padding=(0, 1)), *rest)

    def _pass(self, parameters: Parameters, block: Block, results: np.ndarray) -> Statistics:
        with np.errstate(divide="ignore"):
            log_share = in_lanes(np.log(parameters.shared["share"]), padding=(-np.inf,))
        width = lanes.width_for(self.levels)
        sums, s0 = aligned((len(parameters.workers["bias"]), 3, len(width)), 0), np.zeros(len(width))
        claims = block.starts, block.worker, block.value, block.gold
        evidence = self._sweep(parameters.workers, claims, log_share, (sums, s0, results), width)
        totals = {"s0": s0[: self.levels], "count": float(len(block)), "objective": evidence}
        return Statistics({name: sums[:, n, : self.levels] for n, name in enumerate(SUMS)}, totals)

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        return self._pass(parameters, block, np.empty((0, 0)))

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        bias, precision = maximise(statistics["s1"], statistics["s2"], statistics["s3"])
        return {"bias": bias, "precision": precision}

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        return Parameters(parameters.workers, parameters.shared | {"share": totals["s0"] / totals["count"]})

    def statistics(self, parameters: Parameters, worker_claims: np.ndarray) -> Statistics:
        bias, share = parameters.workers["bias"], parameters.shared["share"]
        s1 = worker_claims[:, None] * share
        sums = {"s1": s1, "s2": s1 * bias, "s3": s1 * (bias**2 + 1 / parameters.workers["precision"])}
        # A fit keeps no count of tasks, but there were as many as its busiest worker answered.
        tasks = float(worker_claims.max(initial=0))
        return Statistics(sums, {"s0": tasks * share, "count": tasks})

    def recur(
        self, parameters: Parameters, sums: Statistics, claims: np.ndarray, block: Block, least_step: float
    ) -> tuple[Parameters, Statistics]:
        return online.recur(parameters, sums, claims, block, least_step)

    def distance(self, before: Parameters, after: Parameters) -> float:
        """The typical move of a bias, in units of its noise, or of a log precision."""
        old, new = before.workers, after.workers
        moves = (new["bias"] - old["bias"]) ** 2 * new["precision"]
        moves += np.log(new["precision"] / old["precision"]) ** 2
        return float(np.sqrt(moves.mean(axis=0) @ after.shared["share"]))

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        results = np.empty((len(block), 2 + len(lanes.width_for(self.levels))))
        self._pass(parameters, block, results)
        truth, sd = results[:, 0], np.sqrt(results[:, 1])
        rank = np.argsort(np.argsort(-parameters.shared["start_precision"])) + 1.0
        return {
            "truth": truth,
            "sd": sd,
            "low": truth - NORMAL_975 * sd,
            "high": truth + NORMAL_975 * sd,
            "difficulty": np.einsum("jk,k->j", results[:, 2 : 2 + self.levels], rank),
        }

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        bias, variance = parameters.workers["bias"], 1 / parameters.workers["precision"]
        share = parameters.shared["share"]
        columns = {"bias": bias @ share, "noise": np.sqrt(variance @ share)}
        for k in range(self.levels):
            columns |= {f"bias_{k + 1}": bias[:, k], f"noise_{k + 1}": np.sqrt(variance[:, k])}
        return columns

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        return {"levels": self.levels, "level_shares": parameters.shared["share"].tolist()}
