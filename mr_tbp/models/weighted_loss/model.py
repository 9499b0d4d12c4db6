"""The base of models that minimise the workers' weighted losses, over numbers and categories together.

A label loses 1 if it is not the truth. A number loses its distance from the truth in standard
deviations of its task's claims, to some power. Each of the two kinds of loss is then divided by
its mean over the crowd, so that neither outweighs the other.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.memo import per_block
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.models.parts import claim_sums
from mr_tbp.models.parts.candidates import TIE, Candidates
from mr_tbp.models.weighted_loss.properties import numeric_properties, split

NUMBERS, LABELS = 0, 1  # The last axis of `loss` and `claims`.
_FURTHEST = 5.0  # In standard deviations. Gold may be infinitely many from claims that all agree.


@dataclass(frozen=True)
class WeightedLoss(Model):
    categories: str = ""  # Properties, with commas between, whose numbers are codes for categories.

    power: ClassVar[int]
    task_tables: ClassVar[tuple[str, ...]] = ("weight",)

    @abstractmethod
    def centres(self, block: Block, weight: np.ndarray) -> np.ndarray:
        """The truths of a block of numbers, from each claim's weight."""

    @abstractmethod
    def weights(self, loss: np.ndarray, claims: np.ndarray, workers: Tables) -> np.ndarray:
        """Each worker's weight, from their summed loss, in which an average claim counts 1."""

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        properties = numeric_properties(sample) if summary.kind == "mixed" else {}
        for name in filter(None, map(str.strip, self.categories.split(","))):
            if name not in properties:
                known = ", ".join(list(properties)[:20]) or "none"
                raise InputError(f"categories names the property {name!r}, but the claims have {known}")
            properties[name] = False
        shared = {
            "properties": np.array(list(properties), str),
            "numeric": np.array(list(properties.values()), bool),
            "typical_weight": np.array(1.0),
        }
        return self.newcomers(shared, len(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        return {"loss": np.zeros(2), "claims": np.zeros(2), "weight": shared["typical_weight"]}

    def _numbers(self, weight: np.ndarray, block: Block) -> np.ndarray:
        return self.centres(block, _weighted(block, weight.take(block.worker)))

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        weight, parts = parameters.workers["weight"], split(block, _properties(parameters.shared))
        loss, claims = np.zeros((2, len(weight), 2))
        if parts.numbers:
            numbers = parts.numbers.block
            truth = np.where(np.isnan(numbers.gold), self._numbers(weight, numbers), numbers.gold)
            spread = np.repeat(_spreads(numbers), numbers.sizes)
            with np.errstate(over="ignore"):
                distance = np.abs(numbers.value - np.repeat(truth, numbers.sizes)) / spread
            losses = np.minimum(distance, _FURTHEST) ** self.power
            loss[:, NUMBERS] = numbers.sum_by_worker(_weighted(numbers, losses))
            claims[:, NUMBERS] = _claims(numbers)
        if parts.labels:
            labels = parts.labels.block
            winners = claim_sums.winners(labels, claim_sums.to_candidates(labels, weight))
            right = Candidates.of(labels).with_gold(labels, winners)
            loss[:, LABELS], claims[:, LABELS] = (
                claim_sums.from_candidates(labels, 1 - right),
                _claims(labels),
            )
        loss[:, LABELS] += parts.stray
        claims[:, LABELS] += parts.stray
        return Statistics({"loss": loss, "claims": claims})

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        return parameters.workers | statistics

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        losses, claims = parameters.workers["loss"].T, parameters.workers["claims"].T
        loss = [x * n.sum() / x.sum() if x.sum() > TIE else n for x, n in zip(losses, claims, strict=True)]
        weight = self.weights(loss[NUMBERS] + loss[LABELS], claims.sum(axis=0), parameters.workers)
        typical = {"typical_weight": np.array(np.average(weight, weights=claims.sum(axis=0)))}
        return Parameters(parameters.workers | {"weight": weight}, parameters.shared | typical)

    def distance(self, before: Parameters, after: Parameters) -> float:
        old, new = before.workers["weight"], after.workers["weight"]
        return float(np.abs(new - old).sum() / new.sum())

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        weight, parts = parameters.workers["weight"], split(block, _properties(parameters.shared))
        if block.numeric:
            return {"truth": self._numbers(weight, block)}
        frames = []
        if parts.labels:
            candidates = Candidates.of(parts.labels.block)
            chosen = candidates.choose(
                candidates.shares(claim_sums.to_candidates(parts.labels.block, weight))
            )
            names = block.labels.names.gather(chosen["truth"])
            frames.append(pl.DataFrame(chosen | {"truth": names, "place": parts.labels.tasks}))
        if parts.numbers:
            # The last digits depend on the order of the sums, and so on the runner.
            numbers = pl.Series(self._numbers(weight, parts.numbers.block) + 0.0).round_sig_figs(12)
            text = numbers.cast(pl.String).str.strip_suffix(".0")
            frames.append(pl.DataFrame({"truth": text, "tied": False, "place": parts.numbers.tasks}))
        return pl.concat(frames, how="diagonal").sort("place").drop("place").to_dict()

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        weight, loss, claims = (parameters.workers[name] for name in ("weight", "loss", "claims"))
        with np.errstate(invalid="ignore"):
            mean = loss / claims
        columns = {"weight": weight}
        if claims[:, NUMBERS].any():
            columns["error"] = mean[:, NUMBERS] ** (1 / self.power)
        if claims[:, LABELS].any():
            columns["accuracy"] = 1 - mean[:, LABELS]
        return columns

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        properties = _properties(parameters.shared).items()
        kinds = {name: "numeric" if numeric else "categorical" for name, numeric in properties}
        return {"properties": kinds} if kinds else {}


def _weighted(block: Block, per_claim: np.ndarray) -> np.ndarray:
    """Numbers have weights only where they were split off from mixed claims."""
    return per_claim * block.weight if len(block.weight) else per_claim


def _properties(shared: Tables) -> dict[str, bool]:
    return dict(zip(shared["properties"].tolist(), shared["numeric"].tolist(), strict=True))


@per_block
def _claims(block: Block) -> np.ndarray:
    return block.sum_by_worker(block.weight if len(block.weight) else None)


@per_block
def _spreads(block: Block) -> np.ndarray:
    """The standard deviation of each task's claims. Never 0, nor within rounding noise of it."""
    # In units of the largest claim, whose square may overflow.
    unit = np.maximum(np.maximum.reduceat(np.abs(block.value), block.starts[:-1]), 1e-290)
    scaled = block.value / np.repeat(unit, block.sizes)
    deviation = scaled - np.repeat(block.sum_by_task(scaled) / block.sizes, block.sizes)
    return unit * np.maximum(np.sqrt(block.sum_by_task(deviation**2) / block.sizes), 1e-14)
