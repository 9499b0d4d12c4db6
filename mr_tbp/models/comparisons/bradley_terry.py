"""Bradley-Terry: the log odds that one item beats another are the gap between their scores.

Scores have a normal prior whose variance is learned, so an item that never loses has a finite one.
Each round is one Newton step for all scores together. A tie counts as half a win.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import NORMAL_975, Columns, ItemModel, Parameters, Round, Statistics, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.comparisons import likelihood
from mr_tbp.models.comparisons.graph import Graph
from mr_tbp.models.comparisons.likelihood import AGREED, CLAIMS, DECIDED, LEFT

_PRIOR_COUNT = 2.0  # A variance that is learned starts from a guess worth this many items or judges.
_SCORE_VARIANCE = 1.0  # That guess.
_WIDEST_VARIANCE = 5.0**2  # Judges who never disagree would widen the prior without end.
_LONGEST_STEP = 2.0


def learned_variance(deviations: np.ndarray, known: np.ndarray, guess: Any) -> np.ndarray:
    """MacKay's update of a prior's variance. `known` is the share of each estimate that the data decide."""
    return np.asarray(((deviations**2).sum(0) + _PRIOR_COUNT * guess) / (known.sum(0) + _PRIOR_COUNT))


@dataclass(frozen=True)
class BradleyTerry(ItemModel):
    """It learns the scores alone. Judges are all alike, unless another model has given them traits."""

    accelerated: ClassVar[bool] = True

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        return self.newcomers(self.unscored(len(summary.labels)), len(summary.workers))

    def unscored(self, items: int) -> Tables:
        return {
            "score": np.zeros(items),
            "variance": np.zeros(items),  # Of each score if all others were known.
            "gold": np.full(items, np.nan),
            "score_variance": np.array(_SCORE_VARIANCE),
            "sided": np.array(0.0),  # 1 while a side bias is being learned.
        }

    def for_scoring(self) -> ItemModel:
        return BradleyTerry()

    def newcomer(self, shared: Tables) -> Tables:
        return {"traits": np.array([1.0, 0.0, -np.inf]), "variance": np.zeros(3), "record": np.zeros(4)}

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        return likelihood.statistics(parameters, block)

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        return parameters.workers | {"record": statistics["record"]}

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        graph = graph_of(parameters.shared, totals)
        step = graph.solve(gradient_of(parameters.shared, totals))
        return replace(parameters, shared=stepped(parameters.shared, step, graph))

    def conclude(self, parameters: Parameters, summary: ClaimSummary, run: Round) -> Parameters:
        workers, totals = run(parameters)
        shared, graph = parameters.shared, graph_of(parameters.shared, totals)
        # Claims on one pair and question that err together are worth fewer independent ones.
        dispersion = max(1.0, 1 + totals["covariance"] / totals["pairs"].values.sum())
        variances = dispersion * self._variances(shared, totals, graph)
        results = {
            "truth": graph.centred(shared["score"]),
            "sd": np.sqrt(variances.clip(0)),
            "group": graph.group,
            "dispersion": np.array(dispersion),
            "wins": totals["wins"],
            "claims": totals["claims"],
        }
        return Parameters(parameters.workers | {"record": workers["record"]}, shared | results)

    def _variances(self, shared: Tables, totals: Totals, graph: Graph) -> np.ndarray:
        return graph.variances()

    def items(self, parameters: Parameters) -> Columns:
        shared = parameters.shared
        truth, sd = (np.where(shared["claims"] > 0, shared[name], np.nan) for name in ("truth", "sd"))
        return {
            "truth": truth,
            "sd": sd,
            "low": truth - NORMAL_975 * sd,
            "high": truth + NORMAL_975 * sd,
            **{name: shared[name] for name in ("group", "claims", "wins", "gold")},
        }

    def distance(self, before: Parameters, after: Parameters) -> float:
        return float(np.abs(self.pack(after) - self.pack(before)).max())

    def pack(self, parameters: Parameters) -> np.ndarray:
        return np.append(parameters.shared["score"], np.log(parameters.shared["score_variance"]) / 2)

    def unpack(self, vector: np.ndarray, latest: Parameters) -> Parameters:
        shared = {"score": vector[:-1].copy(), "score_variance": np.array(np.exp(2 * vector[-1]))}
        return replace(latest, shared=latest.shared | shared)

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        record = parameters.workers["record"]
        claims, decided = (np.where(record[:, n] > 0, record[:, n], np.nan) for n in (CLAIMS, DECIDED))
        return {
            "agreement": record[:, AGREED] / decided,
            "left_share": record[:, LEFT] / decided,
            "tie_share": 1 - record[:, DECIDED] / claims,
        }

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        shared = parameters.shared
        return {
            "items": len(labels),
            "groups": len(np.unique(shared["group"][shared["claims"] > 0])),
            "gold_items": int(np.isfinite(shared["gold"]).sum()),
            "score_sd": float(np.sqrt(shared["score_variance"])),
            "dispersion": float(shared["dispersion"]),
        }


def graph_of(shared: Tables, totals: Totals) -> Graph:
    return Graph(totals["pairs"], len(shared["score"]), float(shared["score_variance"]))


def gradient_of(shared: Tables, totals: Totals) -> np.ndarray:
    return totals["gradient"] - shared["score"] / shared["score_variance"]


def stepped(shared: Tables, step: np.ndarray, graph: Graph) -> Tables:
    score = shared["score"] + step / max(1, np.abs(step).max() / _LONGEST_STEP)
    known = 1 - graph.rough_variances() / shared["score_variance"]
    prior = np.array(min(learned_variance(score, known, _SCORE_VARIANCE), _WIDEST_VARIANCE))
    if np.isfinite(shared["gold"]).any():
        from mr_tbp.models.comparisons.gold import in_order  # SciPy's optimisers are slow to import.

        score = in_order(score, shared["gold"], graph)
    return shared | {"score": score, "variance": 1 / graph.diagonal, "score_variance": prior}
