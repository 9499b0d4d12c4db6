"""How each worker's claims follow the others' on the same tasks, and how far to trust them for it.

Each claim is set against the middle of the other claims on its task. That needs no parameter,
so a spammer cannot win trust by having pulled the truths.
"""

from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Tables, in_chunks
from mr_tbp.core.logits import sigmoid
from mr_tbp.models.tbp.posterior import middle_and_spread
from mr_tbp.models.tbp.scale import Scale
from mr_tbp.native import kernel, machine


class Sums(NamedTuple):
    """The columns of a worker's sums. x is the claim and m the others' middle, on the model's scale."""

    n: np.ndarray
    x: np.ndarray
    m: np.ndarray
    xx: np.ndarray
    mm: np.ndarray
    xm: np.ndarray
    noise: np.ndarray  # m's own variance.
    error: np.ndarray  # The distance from the task's median, capped,
    peer_error: np.ndarray  # and the other claims' mean distance.
    far: np.ndarray  # Claims that lie far outside the others, where at least two others agree.
    ratio: np.ndarray  # Of the far claims, the log of the claim over the median, in their own unit.
    ratio_square: np.ndarray
    majorities: np.ndarray  # Claims on tasks where most workers give one value,
    with_majority: np.ndarray  # and those that give it.
    zeros: np.ndarray
    claims: np.ndarray  # Lone ones too.
    expert: np.ndarray  # The same, for a worker whom the user named as an expert.


COLUMNS = len(Sums._fields)
N, X, M, XX, MM, XM, NOISE, ERROR, PEER_ERROR, FAR, RATIO, RATIO_SQUARE = range(12)
MAJORITIES, WITH_MAJORITY, ZEROS, CLAIMS, EXPERT = range(12, COLUMNS)
LIMIT = (
    4.0  # Claims are clipped this many spreads of the truths from the centre, so that slips do not decide.
)
START = {"slope": np.array(0.0), "spam_share": np.array(0.01), "usual_error": np.array(1.0)}
_FAR = 4.0  # In standard deviations of the task's claims.
_NEAR = 5.0  # The others' middle is their mean, once they are clipped to this many of the same.
_WORSE = 1.35  # The ratio of a worker's error to their peers' from which they may be fully suspected.
_TIMID, _TIMID_RANGE = 0.1, 0.4  # One honest worker in ten uses only this much of the range.
_PRIOR_CLAIMS, _PRIOR_WORKERS = 10.0, 10.0  # At which a worker counts half, and what the start weighs.
_MOST_SPAM = 0.4  # With more, the others' middle would be spam too.
_TASKS_DIFFER = 2.0  # The least variance of a worker's tasks, over that of their noise, to judge a slope by.


def sums_of(block: Block, y: np.ndarray, scale: Scale) -> np.ndarray:
    sums = np.zeros((len(block.workers), COLUMNS))
    _add_sums(block.starts, block.worker, block.value, y, LIMIT * scale.truth_spread, sums)
    return sums


@kernel
def _add_sums(
    starts: np.ndarray,
    workers: np.ndarray,
    values: np.ndarray,
    ys: np.ndarray,
    limit: float,
    sums: np.ndarray,
) -> None:
    for j in range(len(starts) - 1):
        task = slice(starts[j], starts[j + 1])
        worker, value, y = workers[task], values[task], ys[task]
        others = len(y) - 1
        for i in range(starts[j + 1], starts[min(j + 2, len(starts) - 1)] if len(sums) > 4096 else 0):
            for column in range(0, COLUMNS, 8):
                machine.prefetch(sums, COLUMNS * workers[i] + column)
        if not others:
            sums[worker[0], CLAIMS] += 1
            continue
        median, spread = middle_and_spread(y)
        majority, spread = spread == 0, min(max(spread, 1.0), limit)
        cap, total, distance, squares = _NEAR * spread if others > 1 else np.inf, 0.0, 0.0, 0.0
        for i in range(len(y)):
            offset = min(max(y[i] - median, -cap), cap)
            total, distance, squares = total + offset, distance + abs(offset), squares + offset * offset
        for i in range(len(y)):
            offset, row = min(max(y[i] - median, -cap), cap), sums[worker[i]]
            shift = (total - offset) / others
            m = median + shift if others > 1 else y[1 - i]
            x, m = min(max(y[i], -limit), limit), min(max(m, -limit), limit)
            # The others' variance, with one more claim of the usual size, since they may be few.
            variance = (
                max(squares - offset * offset - others * shift * shift, 0.0) * (others > 1) + 2
            ) / others
            row[CLAIMS] += 1
            row[MAJORITIES] += majority
            row[WITH_MAJORITY] += majority and y[i] == median
            row[ZEROS] += value[i] == 0
            row[N] += 1
            row[X] += x
            row[M] += m
            row[XX] += x * x
            row[MM] += m * m
            row[XM] += x * m
            row[NOISE] += variance / others
            if others > 1:
                row[ERROR] += abs(offset)
                row[PEER_ERROR] += (distance - abs(offset)) / others
            if others > 1 and abs(y[i] - median) > _FAR * spread:
                ratio = np.log(abs(value[i]) + 1e-100) - np.log(abs(value[len(y) // 2]) + 1e-100)
                row[FAR] += 1
                row[RATIO] += ratio
                row[RATIO_SQUARE] += ratio * ratio


def centred(sums: Sums) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """xx, mm and xm, about the worker's own means."""
    count, x, m = np.maximum(sums.n, 1e-12), sums.x, sums.m
    return (
        np.maximum(sums.xx - x * x / count, 0),
        np.maximum(sums.mm - m * m / count, 0),
        sums.xm - x * m / count,
    )


def unrelated(table: np.ndarray, shared: Tables) -> np.ndarray:
    """The posterior probability that a worker's slope on the others' middle is 0, not the crowd's."""
    sums = Sums(*table.T)
    xx, mm, xm = centred(sums)
    # Where a worker's tasks hardly differ, even an honest slope is flat, and nothing can be told.
    expected = np.minimum(shared["slope"], signal_share(sums))
    floor, power = 1.0 + 1e-9 * xx, np.maximum(sums.n - 1, 0) / 2

    def gain(slope: np.ndarray) -> np.ndarray:
        return power * np.log((xx + floor) / (np.maximum(xx - slope * (2 * xm - slope * mm), 0) + floor))

    honest = np.logaddexp(np.log(1 - _TIMID) + gain(expected), np.log(_TIMID) + gain(_TIMID_RANGE * expected))
    odds = np.log(shared["spam_share"] / (1 - shared["spam_share"])) - honest
    return worse_than_peers(sums, shared) * sigmoid(odds)


def signal_share(sums: Sums) -> np.ndarray:
    """A cautious estimate of how much of the others' variance, on a worker's tasks, is not noise."""
    return np.maximum(1 - _TASKS_DIFFER * sums.noise / (centred(sums)[1] + 1e-12), 0)


def worse_than_peers(sums: Sums, shared: Tables) -> np.ndarray:
    """From 0, for one who lies as near the others as most workers do, to 1. With no peers it is 1."""
    ratio = (sums.error + 1e-9 * _WORSE) / (sums.peer_error * shared["usual_error"] + 1e-9)
    return np.clip((ratio - 1) / (_WORSE - 1), 0, 1)


def correlation(sums: Sums) -> np.ndarray:
    xx, mm, xm = centred(sums)
    return np.clip(xm / np.sqrt((xx + 1e-9 * sums.xx) * mm + 1e-300), -1, 1)


def trust(table: np.ndarray, shared: Tables) -> np.ndarray:
    """How much a worker's claims count: in full until spam is as likely as not, then ever less."""

    def of_some(rows: slice) -> Tables:
        sums, trusted = Sums(*table[rows].T), np.ones(len(table[rows]))
        doubted = (sums.n > 1) & (worse_than_peers(sums, shared) > 0.5)  # No other loses any.
        trusted[doubted] = np.clip(2 * (1 - unrelated(table[rows][doubted], shared)), 1e-3, 1.0)
        return {"trust": trusted}

    return in_chunks(of_some, len(table))["trust"]


def learn(table: np.ndarray, shared: Tables) -> Tables:
    sums, suspicion = Sums(*table.T), unrelated(table, shared)
    _, mm, xm = centred(sums)
    weight = np.maximum(sums.n - 1, 0) / (sums.n + _PRIOR_CLAIMS)
    honest = weight * (1 - suspicion) / np.maximum(sums.n, 1)
    slope = (honest * xm).sum() / ((honest * mm).sum() + 1e-12)
    share = ((weight * suspicion).sum() + _PRIOR_WORKERS * START["spam_share"]) / (
        weight.sum() + _PRIOR_WORKERS
    )
    # Spammers raise their peers' error, so an honest worker's is under 1 of it.
    weight *= 1 - suspicion
    error, peer_error = (weight @ (x / np.maximum(sums.n, 1)) + 1e-9 for x in (sums.error, sums.peer_error))
    usual_error = np.clip(error / peer_error, 0.5, 1)
    return {
        "usual_error": usual_error,
        "slope": np.clip(slope, 0, 1),
        "spam_share": np.minimum(share, _MOST_SPAM),
    }


def screen(table: np.ndarray) -> Tables:
    """The shared tables, from the sums alone."""
    shared = START
    for _ in range(4):
        shared = learn(table, shared)
    return shared
