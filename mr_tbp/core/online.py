"""The online side of the contract. Most models need only `Model.statistics` to run in a stream."""

from typing import ClassVar, Protocol, runtime_checkable

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Model, Parameters, Statistics, Tables, Totals


def can_stream(model: Model) -> bool:
    if isinstance(model, Recursive):
        return "recur" in vars(
            type(model)
        )  # An inherited rule would fit the parent's model, and not this one.
    return not model.max_rounds or type(model).statistics is not Model.statistics


@runtime_checkable
class Recursive(Protocol):
    """A model with an online rule of its own, which takes the place of mini-batch EM."""

    opening_tasks: ClassVar[int]  # The start is taken from this many tasks.

    def recur(
        self, parameters: Parameters, sums: Statistics, claims: np.ndarray, block: Block, least_step: float
    ) -> tuple[Parameters, Statistics]:
        """Learn from the block's tasks, one by one. `claims` counts each worker's earlier claims."""


@runtime_checkable
class DetectsDrift(Protocol):
    """A model that can tell a change of habit from chance, for streams with a half-life."""

    def changed(self, usual: Parameters, recent: Parameters) -> np.ndarray:
        """Per worker, whether the parameters from the last few claims differ beyond doubt."""


@runtime_checkable
class Rescales(Protocol):
    """A model that can follow at once when a stream's claims change their scale."""

    def rescaled(self, parameters: Parameters, block: Block, totals: Totals) -> Tables:
        """The shared tables to replace, if any. `totals` are this block's."""


@runtime_checkable
class GrowsClasses(Protocol):
    """A model whose tables have an axis of classes, which a stream may find more of."""

    def with_labels(
        self, parameters: Parameters, statistics: Statistics, rows: np.ndarray, count: int
    ) -> tuple[Parameters, Statistics]:
        """Class k becomes class `rows[k]` of `count`."""
