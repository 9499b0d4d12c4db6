"""A model's columns become the rows of the output files."""

import numpy as np
import polars as pl

from mr_tbp import kinds
from mr_tbp.core.block import Block
from mr_tbp.core.probabilities import PROBABILITIES
from mr_tbp.results.kept import kept_claims
from mr_tbp.results.shown import shown_claims
from mr_tbp.storage.fit import Fit

JUDGED = "judged_workers"  # In the state of a prediction: its own claims' workers.

_FOR_DETAILS = "held_out", "own_sd"  # Columns of a model that `truths.csv` does not show.


def truth_columns(kind: str) -> list[str]:
    return kinds.named(kind).truth_columns


def task_results(fit: Fit, block: Block, detailed: bool = True) -> pl.DataFrame:
    """`truth_columns`, `row` (of the task's first claim), any `probabilities` and, if asked, `details`."""
    kind = kinds.named(fit.kind)
    columns = kind.shown(dict(fit.model.truths(fit.bind(block), block)), block) if len(block) else {}
    owner = columns.pop("task", None)
    count = len(block) if owner is None else len(owner)
    truths = pl.DataFrame(
        pl.Series(name, columns[name], nan_to_null=True).cast(dtype)
        if name in columns
        else pl.Series(name, dtype=dtype).extend_constant(None, count)
        for name, dtype in kind.columns.items()
    )
    truths = truths.with_columns(
        pl.Series(name, columns[name], nan_to_null=True)
        for name in (*_FOR_DETAILS, *kind.kept)
        if name in columns
    )
    if PROBABILITIES in columns:
        truths = truths.with_columns(columns[PROBABILITIES].alias(PROBABILITIES))
    tasks = block.tasks.drop("text", strict=False).with_columns(claims=block.claims_by_task)
    frame = (tasks if owner is None else tasks[owner]).hstack(truths)
    if detailed:
        frame = frame.hstack(kind.details(block, owner))
        frame = frame.with_columns(shown_claims(block, frame, owner), kept_claims(fit, block, owner))
    if len(block.unclaimed):
        unclaimed = block.unclaimed.drop("text", strict=False).with_columns(claims=pl.lit(0, pl.Int64))
        frame = pl.concat([frame, unclaimed], how="diagonal")
    if fit.round_truths:
        frame = kind.rounded(frame)
    if "gold" in frame.columns and owner is None:
        gold = pl.col("gold")
        known = kind.of_gold(gold)
        frame = frame.with_columns(
            pl.when(gold.is_null()).then(name).otherwise(known[name]).alias(name)
            for name in known.keys() & set(truths.columns)
        )
    leading = [*kind.truth_columns, "row"]
    return frame.select(*leading, pl.exclude(leading))


def in_input_order(results: pl.DataFrame) -> pl.DataFrame:
    """By `row`, and without it."""
    rows, bits = results["row"].cast(pl.Int64).to_numpy(), len(results).bit_length()
    if rows.max(initial=0) >> (63 - bits):
        return results.sort("row", maintain_order=True).drop("row")
    # Sorting plain numbers takes a fraction of the time, so each carries its place.
    order = np.sort(rows << bits | np.arange(len(rows))) & (1 << bits) - 1
    return results.drop("row").rechunk()[order]


def worker_results(fit: Fit, by_name: bool = True) -> pl.DataFrame:
    """A row per worker, or per worker and property where the model tells those apart."""
    if JUDGED in fit.state:
        judged = fit.state[JUDGED]
        return judged.sort(pl.col("^(worker|property)$")) if by_name else judged
    own = dict(fit.model.describe_workers(fit.parameters, fit.labels))
    names, claims = fit.workers.names, fit.worker_claims
    if "worker" in own:
        ids = {"worker": names.gather(own.pop("worker")), "property": own.pop("property")}
        claims = own.pop("claims")
    else:
        ids = {"worker": names}
    frame = pl.DataFrame(ids | {"claims": np.rint(claims).astype(np.int64)} | own, nan_to_null=True)
    return frame.sort(*ids) if by_name else frame
