"""What is kept of each task's claims, so that `evaluate`, `report` and `next` need only the output folder.

mean, median, variance   of numbers, and of the numbers among the labels of a task with a property
vote, lead, agreement    of labels: the most common, its lead in votes, the share of pairs that agree
votes                    instead, where a task has several truths: what half its workers or more claim
label_totals             JSON, on one task per block and property: the claims per label, for alpha
"""

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.names import PROPERTY
from mr_tbp.core.numbering import sorted_median
from mr_tbp.kinds.values import finite_numbers
from mr_tbp.native import kernel

LABEL_TOTALS = pl.Struct({"label": pl.List(pl.String), "claims": pl.List(pl.Float64)})


def sparse(length: int, rows: pl.Series, texts: pl.Series) -> pl.Series:
    places = pl.repeat(None, length, dtype=pl.UInt32, eager=True)
    return texts.gather(places.scatter(rows, np.arange(len(rows))) if len(rows) else places)


def of_numbers(starts: np.ndarray, value: np.ndarray) -> pl.DataFrame:
    moments = np.empty((3, len(starts) - 1))
    _moments(starts, value, moments)
    return pl.DataFrame(dict(zip(("mean", "median", "variance"), moments, strict=True)), nan_to_null=True)


@kernel
def _moments(starts: np.ndarray, value: np.ndarray, moments: np.ndarray) -> None:
    for j in range(len(starts) - 1):
        start, stop = starts[j], starts[j + 1]
        # Text among a property's numbers is NaN, and sorted last.
        while stop > start + 1 and np.isnan(value[stop - 1]):
            stop -= 1
        median = sorted_median(value, start, stop)
        # About the median, which is within one deviation of the mean, so nothing cancels.
        total = squares = 0.0
        for i in range(np.uint64(start), np.uint64(stop)):
            total += value[i] - median
            squares += (value[i] - median) ** 2
        count = stop - start
        moments[0, j] = median + total / count
        moments[1, j] = median
        whole = count > 1 and stop == starts[j + 1]
        moments[2, j] = (squares - total * total / count) / (count - 1) if whole else np.nan


def of_labels(block: Block) -> pl.DataFrame:
    count, has_properties = len(block.labels), block.has_properties
    # A slot is a label of one property, and is known by that property's first task and the label.
    slots, slot = np.arange(count), block.value
    if has_properties:
        properties = block.tasks.select(PROPERTY).with_row_index()
        first = properties.select(pl.col("index").min().over("property")).to_series().to_numpy()
        slots, slot = np.unique(first.astype(np.int64)[block.task] * count + slot, return_inverse=True)
    vote, shares, totals = np.empty(len(block), np.int32), np.empty((2, len(block))), np.zeros(len(slots))
    _votes(block.starts, block.value, block.weight, slot.astype(np.int32, copy=False), vote, shares, totals)
    labels = block.labels.names
    sums = (
        pl.DataFrame({"row": slots // count, "label": labels.gather(slots % count), "claims": totals})
        .group_by("row")
        .agg("label", "claims")
        .select("row", text=pl.struct("label", "claims").struct.json_encode())
    )
    if not len(block):
        sums = sums.clear()
    columns = {"vote": labels.gather(vote), "lead": shares[0], "agreement": shares[1]}
    frame = pl.DataFrame(columns | {"label_totals": sparse(len(block), *sums)}, nan_to_null=True)
    if not has_properties:
        return frame
    numbers = finite_numbers(labels)[block.value]
    return frame.hstack(of_numbers(block.starts, numbers[np.lexsort((numbers, block.task))]))


@kernel
def _votes(
    starts: np.ndarray,
    value: np.ndarray,
    weight: np.ndarray,
    slot: np.ndarray,
    vote: np.ndarray,
    shares: np.ndarray,
    totals: np.ndarray,
) -> None:
    for j in range(len(starts) - 1):
        start, stop = starts[j], starts[j + 1]
        best = second = votes = workers = pairs = 0.0
        for i in range(start, stop):
            pairs += 2 * votes * weight[i]
            votes += weight[i]
            workers += weight[i]
            if i + 1 == stop or value[i + 1] != value[i]:
                if votes > best + 1e-9:
                    vote[j] = value[i]
                best, second, votes = max(best, votes), max(second, min(best, votes)), 0.0
        shares[0, j], shares[1, j] = best - second, np.nan
        if workers > 1.5:
            shares[1, j] = pairs / (workers * (workers - 1))
            for i in range(start, stop):
                totals[slot[i]] += weight[i]


def of_several(block: Block) -> pl.DataFrame:
    workers = np.rint(block.sum_by_task(block.weight))
    claims = pl.DataFrame({"task": block.task, "label": block.labels.names.gather(block.value)})
    counts = claims.with_columns(workers=workers[block.task]).group_by(pl.all(), maintain_order=True).len()
    chosen = pl.col("label").filter(2 * pl.col("len") >= pl.col("workers"))
    return counts.group_by("task", maintain_order=True).agg(votes=chosen).drop("task")
