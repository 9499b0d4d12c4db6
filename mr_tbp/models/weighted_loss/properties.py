"""A block of mixed claims, split into its tasks with numbers and its tasks with categories."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.memo import per_block
from mr_tbp.core.names import PROPERTY, NameIndex
from mr_tbp.core.numbering import starts_of
from mr_tbp.kinds.values import finite_numbers

_LEAST_NUMBERS = 0.9  # A property is numeric if this share of its claims are numbers.


@dataclass(frozen=True)
class Subset:
    """Some of a block's claims as a block of their own, with the same workers."""

    block: Block
    tasks: np.ndarray  # Their positions in the whole.


@dataclass(frozen=True)
class Split:
    numbers: Subset | None = None
    labels: Subset | None = None
    stray: np.ndarray | float = 0.0  # Per worker: text claims on numeric tasks, which are simply wrong.


def numeric_properties(sample: Block) -> dict[str, bool]:
    """Whether each of the sample's properties is numeric."""
    columns = {"name": _properties(sample), "numbers": _numbers_by_task(sample), "claims": sample.sizes}
    numeric = pl.sum("numbers") >= _LEAST_NUMBERS * pl.sum("claims")
    return dict(pl.DataFrame(columns).group_by("name").agg(numeric).sort("name").iter_rows())


def split(block: Block, properties: dict[str, bool]) -> Split:
    """A task of a property that is not listed is numeric if all its claims are numbers."""
    if block.numeric:
        return Split(numbers=Subset(block, np.arange(len(block))))
    if not properties:
        return Split(labels=Subset(block, np.arange(len(block))))
    return _split_mixed(block, properties)


@per_block
def _split_mixed(block: Block, properties: dict[str, bool]) -> Split:
    count = _numbers_by_task(block)
    unlisted = pl.Series(count == block.sizes)
    numeric = _properties(block).replace_strict(properties, default=unlisted).to_numpy() & (count > 0)
    number = finite_numbers(block.labels.names)[block.value]
    task = block.task
    in_numeric, readable = numeric[task], ~np.isnan(number)

    claims = np.flatnonzero(in_numeric & readable)
    claims = claims[np.lexsort((number[claims], task[claims]))]
    return Split(
        _part(block, numeric, count, claims, number),
        _part(block, ~numeric, block.sizes, np.flatnonzero(~in_numeric), block.value),
        block.sum_by_worker(block.weight * (in_numeric & ~readable)),
    )


def _part(
    block: Block, chosen: np.ndarray, sizes: np.ndarray, claims: np.ndarray, value: np.ndarray
) -> Subset | None:
    """Unlike `Block.select`, this keeps all the workers, and may turn labels into numbers."""
    if not chosen.any():
        return None
    tasks, labels = block.tasks.filter(chosen), block.labels
    if value.dtype == np.float64:
        labels = NameIndex.of([])
        if "gold" in tasks.columns:
            tasks = tasks.with_columns(gold=finite_numbers(tasks["gold"]))
    claimed = block.worker[claims], value[claims], block.weight[claims]
    subset = Block(tasks, starts_of(sizes[chosen]), *claimed, block.workers, labels, tasks.clear())
    return Subset(subset, np.flatnonzero(chosen))


def _properties(block: Block) -> pl.Series:
    return block.tasks.select(PROPERTY).to_series().fill_null("")


def _numbers_by_task(block: Block) -> np.ndarray:
    return block.sum_by_task((~np.isnan(finite_numbers(block.labels.names))).astype(np.int64)[block.value])
