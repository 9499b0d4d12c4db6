"""The pass over claims that are independent given the truth, and what other matrix kernels share with it."""

import math
from typing import Any, NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Arrays, Parameters
from mr_tbp.models.classes.one_coin_pass import odds
from mr_tbp.models.parts.padding import aligned, padded
from mr_tbp.native import inline, kernel, lanes, machine

_CACHED = 2**18  # Cells.


class Pass(NamedTuple):
    counts: np.ndarray  # Expected claims, laid out like `confusion`.
    classes: np.ndarray  # Expected tasks.
    evidence: float


def claim_arrays(block: Block, use_gold: bool) -> Arrays:
    """For kernels: starts, worker, label, weight and gold, with the labels as the fit's classes.

    A claim of an unknown label has no weight.
    """
    label, weight = block.value, block.weight
    if not np.array_equal(block.label_rows, np.arange(len(block.labels))):
        label = block.label_rows.astype(np.int32)[label]
        label, weight = np.maximum(label, 0), np.where(label < 0, 0.0, weight)
    gold = np.empty(0, np.int32)
    if use_gold and block.has_gold:
        gold = np.where(block.gold < 0, -1, block.label_rows[block.gold]).astype(np.int32)
    return block.starts, block.worker, label, weight, gold


def log_unit_rows(classes: int) -> np.ndarray:
    """Row c, added to log scores, leaves only class c."""
    return padded(np.where(np.eye(classes), 0.0, -np.inf), -np.inf)


def independent_pass(
    parameters: Parameters, block: Block, posterior: np.ndarray | None = None, voting: bool = False
) -> Pass:
    """Claims are independent given the truth. `voting` takes the vote's shares for the posterior.

    With `posterior`, an array of padded rows to fill, it learns nothing and does not use the gold.
    """
    shares = parameters.shared["shares"]
    count = len(shares)
    table = padded(
        np.eye(count) + np.zeros((len(block.workers), 1, 1))
        if voting
        else np.log(parameters.workers["confusion"])
    )
    start = padded(np.zeros(count)) if voting else padded(np.log(shares), -np.inf)
    counts, classes = aligned(table.shape, 0), np.zeros_like(start)
    model, results = (
        (table, start, log_unit_rows(count)),
        np.empty((0, 0)) if posterior is None else posterior,
    )
    claims, width = claim_arrays(block, posterior is None), lanes.width_for(count)
    evidence = _independent_pass(claims, model, voting, (counts, classes, results), width)
    return Pass(counts[..., :count], classes[:count], evidence)


def independent_posterior(parameters: Parameters, block: Block, voting: bool = False) -> np.ndarray:
    count = len(parameters.shared["shares"])
    posterior = np.empty((len(block), len(lanes.width_for(count))))
    independent_pass(parameters, block, posterior, voting)
    return posterior[:, :count]


@inline
def cell(worker: np.ndarray, label: np.ndarray, i: Any, classes: int, size: int) -> Any:
    """Where claim i's row lies in a padded table by worker, label and class."""
    return (worker[i] * classes + label[i]) * size


@inline
def fetch_next(
    starts: np.ndarray,
    j: int,
    worker: np.ndarray,
    label: np.ndarray,
    table: np.ndarray,
    counts: np.ndarray,
    width: lanes.Width,
) -> None:
    """Where the tables outgrow the cache, ask now for the rows of the task after this one."""
    for i in range(starts[j + 1], starts[min(j + 2, len(starts) - 1)] if table.size > _CACHED else 0):
        row = cell(worker, label, i, table.shape[1], len(width))
        for offset in range(0, len(width), 8):
            machine.prefetch(table, row + offset)
            machine.prefetch(counts, row + offset)


@kernel
def _independent_pass(claims: Arrays, model: Arrays, voting: int, sums: Arrays, width: lanes.Width) -> float:
    starts, worker, label, weight, gold = claims
    (table, start, only), (counts, classes, results) = model, sums
    size, count = len(width), len(only)
    evidence, product, tasks = 0.0, 1.0, lanes.splat(0.0, width)
    for j in range(len(starts) - 1):
        first, last = np.uint64(starts[j]), np.uint64(starts[j + 1])
        fetch_next(starts, j, worker, label, table, counts, width)
        score = lanes.load(start, 0, width)
        for i in range(first, last):
            score += weight[i] * lanes.load(table, cell(worker, label, i, count, size), width)
        known = len(gold) > 0 and gold[j] >= 0
        if known:
            score += lanes.load(only, gold[j] * size, width)
        if known or not voting:
            top = lanes.highest(score)
            score = odds(score - top)
            evidence += top
        normaliser = lanes.total(score)
        posterior = score * (1 / normaliser)
        if len(results):
            lanes.store(results, j * size, posterior)
            continue
        # One logarithm serves many tasks.
        product *= normaliser
        if product > 1e250:
            evidence, product = evidence + math.log(product), 1.0
        tasks += posterior
        for i in range(first, last):
            lanes.add_to(counts, cell(worker, label, i, count, size), weight[i] * posterior)
    lanes.store(classes, 0, tasks)
    return evidence + math.log(product)
