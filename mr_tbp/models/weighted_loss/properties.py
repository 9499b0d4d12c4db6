"""A block of mixed claims, split into its tasks with numbers and its tasks with categories."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.names import PROPERTY, NameIndex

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
    shares = (
        pl.DataFrame(
            {"name": _properties(sample), "numbers": _numbers_by_task(sample), "claims": sample.sizes}
        )
        .group_by("name")
        .agg(pl.sum("numbers") >= _LEAST_NUMBERS * pl.sum("claims"))
        .sort("name")
    )
    return dict(shares.iter_rows())


def split(block: Block, properties: dict[str, bool]) -> Split:
    """A task of a property that is not listed is numeric if all its claims are numbers."""
    if block.numeric:
        return Split(numbers=Subset(block, np.arange(len(block))))
    if not properties:
        return Split(labels=Subset(block, np.arange(len(block))))
    count = _numbers_by_task(block)
    unlisted = pl.Series(count == block.sizes)
    numeric = _properties(block).replace_strict(properties, default=unlisted).to_numpy() & (count > 0)
    number = _as_numbers(block.labels.names)[block.value]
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
    if not chosen.any():
        return None
    tasks, labels = block.tasks.filter(chosen), block.labels
    if value.dtype == np.float64:
        labels = NameIndex.of([])
        if "gold" in tasks.columns:
            tasks = tasks.with_columns(gold=_as_numbers(tasks["gold"]))
    starts = np.concatenate([[0], sizes[chosen].cumsum()])
    claimed = block.worker[claims], value[claims], block.weight[claims]
    return Subset(
        Block(tasks, starts, *claimed, block.workers, labels, tasks.clear()), np.flatnonzero(chosen)
    )


def _properties(block: Block) -> pl.Series:
    return block.tasks.select(PROPERTY).to_series().fill_null("")


def _as_numbers(texts: pl.Series) -> np.ndarray:
    """NaN for what is not a finite number."""
    numbers = texts.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _numbers_by_task(block: Block) -> np.ndarray:
    return block.sum_by_task((~np.isnan(_as_numbers(block.labels.names))).astype(np.int64)[block.value])
