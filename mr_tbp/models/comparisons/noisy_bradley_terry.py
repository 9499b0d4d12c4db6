"""Bradley-Terry with three traits for each judge: reliability, bias for the left side, and taste for ties.

`likelihood.py` has the likelihood. Each trait has a normal prior that is learned from the
crowd, so a judge with few claims counts as average. A round takes one Newton step for each judge, and one
for all scores together with the crowd's side bias.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.comparisons import LOST, SWAPPED, TIED, WON
from mr_tbp.core.contract import NORMAL_975, Columns, Parameters, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.comparisons.bradley_terry import (
    BradleyTerry,
    gradient_of,
    graph_of,
    learned_variance,
    stepped,
)
from mr_tbp.models.comparisons.graph import Graph
from mr_tbp.models.comparisons.likelihood import CLAIMS, DECIDED, RELIABILITY, SIDE
from mr_tbp.models.parts.flags import flag_columns
from mr_tbp.models.parts.newton import newton_steps

_TRAIT_VARIANCES = np.array([0.5, 0.3, 1.0]) ** 2  # First guesses at how much judges differ.
_CROWD_SIDE_VARIANCE = 0.5**2  # Of the prior on the crowd's side bias.
_NO_TIES = -30.0
_LONGEST_STEP = 1.0
# Flags. A judge must be past a limit by `_SURE` standard deviations.
_LEAST_CLAIMS, _SURE = 10, 2.0
_CONTRARY, _LOW_RELIABILITY, _STRONG_BIAS = -0.1, 0.5, 0.5


@dataclass(frozen=True)
class NoisyBradleyTerry(BradleyTerry):
    sides: bool = True  # False where left and right are not how the items were shown.

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        counts = np.bincount(sample.value.astype(np.int64), minlength=2 * SWAPPED)
        left, right = counts[WON] + counts[SWAPPED + LOST], counts[LOST] + counts[SWAPPED + WON]
        ties = counts[TIED] + counts[SWAPPED + TIED]
        tie = np.log(2 * (ties + 1) / (left + right + 1)) if ties else _NO_TIES
        crowd = {
            # If one side always wins, the file lists its winners there.
            "sided": np.array(float(self.sides and left > 0 and right > 0)),
            "centre": np.array([1.0, 0.0, tie]),
            "side_variance": np.array(_CROWD_SIDE_VARIANCE),
            "trait_variance": _TRAIT_VARIANCES,
        }
        return self.newcomers(self.unscored(len(summary.labels)) | crowd, len(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        return {"traits": shared["centre"], "variance": shared["trait_variance"], "record": np.zeros(4)}

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        traits, shared = parameters.workers["traits"], parameters.shared
        gradient = statistics["gradient"] - (traits - shared["centre"]) / shared["trait_variance"]
        upper = statistics["information"][:, *np.triu_indices(3)]
        step, variance = newton_steps(gradient, upper, 1 / shared["trait_variance"])
        step /= np.maximum(1, np.abs(step).max(1, keepdims=True) / _LONGEST_STEP)
        return {
            "traits": traits + step,
            "before": traits,
            "variance": np.ascontiguousarray(variance),
            "record": statistics["record"],
        }

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        workers, shared = dict(parameters.workers), parameters.shared
        before, claims = workers.pop("before"), workers["record"][:, CLAIMS]
        known = (1 - workers["variance"] / shared["trait_variance"]).clip(0)

        # The prior's centre takes a Newton step too, and a judge follows it as far as its own data allow.
        move = (workers["traits"] - shared["centre"]).sum(0) / (known.sum(0) + 1) * [0, 1, 1]
        centre, traits = shared["centre"] + move, workers["traits"] + (1 - known) * move

        graph, side = graph_of(shared, totals), np.average(before[:, SIDE], weights=claims)
        side_variance, response = _side_uncertainty(totals, graph)
        gradient = gradient_of(shared, totals)
        side_step = side_variance * (totals["side"][0] - side / _CROWD_SIDE_VARIANCE - response @ gradient)
        side_step = side_step.clip(-_LONGEST_STEP, _LONGEST_STEP)
        shared = stepped(shared, graph.solve(gradient) - response * side_step, graph)

        # That step has mended what is common to all judges, so it is taken out of theirs.
        shift = side + side_step - np.average(traits[:, SIDE], weights=claims)
        traits[:, SIDE] += shift
        centre[SIDE] += shift
        reliability, earlier = traits[:, RELIABILITY], before[:, RELIABILITY]
        common = (claims * reliability) @ earlier / ((claims * earlier) @ earlier)
        # Only reliability × score shows in the claims. The mean reliability is 1, and most judges mean well.
        unit = np.abs(reliability).mean()
        unit = np.copysign(unit, np.sign(reliability).sum() + 0.5)
        traits[:, RELIABILITY] /= unit
        crowd = {
            "score": shared["score"] * unit / common,
            "centre": centre,
            "side_variance": np.array(side_variance),
            "trait_variance": learned_variance(traits - centre, known, _TRAIT_VARIANCES),
        }
        return Parameters(workers | {"traits": traits}, shared | crowd)

    def _variances(self, shared: Tables, totals: Totals, graph: Graph) -> np.ndarray:
        side_variance, response = _side_uncertainty(totals, graph)
        return graph.variances() + side_variance * response**2

    def pack(self, parameters: Parameters) -> np.ndarray:
        shared = parameters.shared
        rows = shared["centre"], np.log(shared["trait_variance"]) / 2, parameters.workers["traits"].ravel()
        return np.concatenate([super().pack(parameters), *rows])

    def unpack(self, vector: np.ndarray, latest: Parameters) -> Parameters:
        scores, rest = np.split(vector, [len(latest.shared["score"]) + 1])
        rows = rest.reshape(-1, 3).copy()
        crowd = {"centre": rows[0], "trait_variance": np.exp(2 * rows[1])}
        return Parameters(
            latest.workers | {"traits": rows[2:]}, super().unpack(scores, latest).shared | crowd
        )

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        record = super().describe_workers(parameters, labels)
        traits, common = parameters.workers["traits"], parameters.shared["side_variance"]
        sd = np.sqrt(parameters.workers["variance"] + np.array([0, common, 0]))
        columns: Columns = {}
        for name, trait in ("reliability", RELIABILITY), ("side_bias", SIDE):
            value, margin = traits[:, trait], NORMAL_975 * sd[:, trait]
            columns |= {name: value, f"{name}_low": value - margin, f"{name}_high": value + margin}
        return columns | record | _flags(traits, sd, parameters.workers["record"][:, DECIDED], record)

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        traits, claims = parameters.workers["traits"], parameters.workers["record"][:, CLAIMS]
        side = float(np.average(traits[:, SIDE], weights=claims))
        return super().describe(parameters, labels) | {"side_bias": side}


def _side_uncertainty(totals: Totals, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """The variance of the crowd's side bias, and how far each score falls as that bias rises.

    An item that is mostly shown on one side is only as well known as the bias is.
    """
    response = graph.solve(totals["with_side"])
    return 1 / (totals["side"][1] + 1 / _CROWD_SIDE_VARIANCE - totals["with_side"] @ response), response


def _flags(traits: np.ndarray, sd: np.ndarray, decided: np.ndarray, record: Columns) -> Columns:
    most = traits[:, RELIABILITY] + _SURE * sd[:, RELIABILITY]
    one_sided = np.abs(traits[:, SIDE]) - _SURE * sd[:, SIDE] > _STRONG_BIAS

    def verdict(row: int) -> tuple[str, str]:
        choices = f"of {decided[row]:.0f} choices"
        if one_sided[row] and most[row] >= _CONTRARY:
            return "one-sided", f"{record['left_share'][row]:.0%} {choices} are for the left side"
        reason = f"{record['agreement'][row]:.0%} {choices} agree with the ranking, where guessing gives 50%"
        return "contrary" if most[row] < _CONTRARY else "random", reason

    return flag_columns((one_sided | (most < _LOW_RELIABILITY)) & (decided >= _LEAST_CLAIMS), verdict)
