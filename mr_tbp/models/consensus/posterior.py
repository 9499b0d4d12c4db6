"""Each task's posterior, (3) and (4), and the expected counts that it gives."""

from typing import Any, NamedTuple

import numpy as np

from mr_tbp.core.contract import Parameters, Statistics, Tables
from mr_tbp.models.consensus.options import Options
from mr_tbp.models.parts.candidates import Candidates
from mr_tbp.native import inline, kernel

_OVERFLOW = 500.0  # Log odds up to this need no shift before `exp`.
_NEGLIGIBLE = -40.0  # Log odds below this are lost in rounding, so `exp` is spared.


class Claims(NamedTuple):
    starts: np.ndarray  # Of each task's candidates.
    claim_starts: np.ndarray  # Of each candidate's claims.
    worker: np.ndarray
    record_weight: np.ndarray  # What a claim counts in its worker's record.
    weight: np.ndarray  # What it counts on its task: less, beside alike workers.
    row: np.ndarray  # Per candidate, its label's row in `Chances`.
    column: np.ndarray
    widths: np.ndarray


class Chances(NamedTuple):
    """By worker, label and truth. Index M is a rare label, and row M + 1 one that is also the truth."""

    log_own: np.ndarray  # Of giving the label, when it is not the lure.
    log_boost: np.ndarray  # How much likelier it is when it is the lure.
    own_part: np.ndarray  # The chance that a claim of the lure is the worker's own answer all the same.
    right: np.ndarray  # By worker and truth: of giving the truth.
    lure: np.ndarray  # By label: of being the lure.


class Sums(NamedTuple):
    """Expected claims, by worker."""

    own: np.ndarray  # Those that did not follow the lure, laid out as `Chances`.
    given: np.ndarray  # By their label.
    met: np.ndarray  # By their truth.
    right: np.ndarray
    pairs: np.ndarray  # Two totals: the covariance of two workers' mistakes on a task, and their variance.

    @classmethod
    def zeros(cls, table: Chances, workers: int) -> "Sums":
        given, met = np.zeros((2, workers, len(table.lure)))
        return cls(np.zeros((workers, *table.log_own.shape[1:])), given, met, np.zeros(workers), np.zeros(2))


class Pass(NamedTuple):
    log_likelihood: np.ndarray  # By task and column.
    posterior: np.ndarray
    sums: Sums
    log_evidence: float


def chances(parameters: Parameters, options: Options) -> Chances:
    workers, shared = parameters.workers, parameters.shared
    count, mistakes, labels = len(options.classes), shared["mistakes"], max(options.rare, 1.0)
    accuracy, follows = workers["accuracy"][:, None], workers["lure"][:, None]
    to_rare = (1 - accuracy) * (mistakes[count] / (1 - mistakes[:count]))
    own = np.einsum("wlc,wc->wlc", workers["confusion"], 1 - to_rare)
    right = np.einsum("wcc->wc", own)
    if options.shape[1] > count:
        common, own = own, np.empty((len(own), count + 2, count + 1))
        own[:, :count, :count] = common
        own[:, count, :count] = to_rare / labels
        own[:, :count, count] = (1 - accuracy) * mistakes[:count]
        own[:, count, count] = (1 - accuracy[:, 0]) * mistakes[count] / labels
        own[:, count + 1] = accuracy
        right = np.hstack([right, accuracy])
    lure = np.append(shared["shares"][:count], shared["shares"][count] / labels)
    right = (1 - follows) * right + follows * lure[: right.shape[1]]
    own *= 1 - follows[..., None]
    boost = 1 + follows[..., None] / own
    return Chances(np.log(own, out=own), np.log(boost), np.reciprocal(boost, out=boost), right, lure)


def task_mix(parameters: Parameters, options: Options, weight: np.ndarray) -> np.ndarray:
    """By task and column: the prior that comes from the classes that its workers usually see."""
    block = options.block
    means = np.zeros((len(block), len(options.classes) + 1))
    _mean_rows(block.starts, block.worker, weight, parameters.workers["mix"], means)
    return means.take(options.kinds, axis=1)


def run(
    options: Options, weight: np.ndarray, table: Chances, log_prior: np.ndarray, counting: bool = True
) -> Pass:
    """Without `counting` the sums are empty, which saves half the work."""
    block, candidates = options.block, Candidates.of(options.block)
    claims = Claims(
        starts=candidates.starts,
        claim_starts=candidates.claim_starts,
        worker=block.worker,
        record_weight=block.weight,
        weight=weight,
        row=options.class_of.take(candidates.value),
        column=options.column,
        widths=options.widths,
    )
    sums = Sums.zeros(table, len(block.workers) if counting else 0)
    width, most = options.shape[1], np.diff(candidates.starts).max()
    task = _Task(np.empty((most, width)), np.empty(width), np.empty(width))
    log_likelihood, posterior = options.log_part(), np.zeros(options.shape)
    evidence = _run(claims, table, np.ascontiguousarray(log_prior), task, log_likelihood, posterior, sums)
    return Pass(log_likelihood, posterior, sums, evidence)


def taken_as(options: Options, posterior: np.ndarray) -> Pass:
    """The counts under a given posterior. It goes in as the prior, beside a likelihood that is flat."""
    workers, count = len(options.block.workers), len(options.classes)
    shape = (workers, count + 2, count + 1) if options.shape[1] > count else (workers, count, count)
    zeros = np.zeros(shape)
    flat = Chances(zeros, zeros, np.ones(shape), np.zeros(shape[::2]), np.zeros(count + 1))
    log_part = options.log_part()
    with np.errstate(divide="ignore"):
        log_prior = np.log(posterior) - np.where(np.isfinite(log_part), log_part, 0)
    return run(options, options.block.weight, flat, log_prior)


def statistics(options: Options, done: Pass) -> Statistics:
    count, posterior, sums = len(options.classes), done.posterior, done.sums
    common, rare_right = sums.own[:, :count, :count], sums.own[:, count + 1 :]
    workers = {
        "own": common,
        "own_right": np.einsum("wcc->w", common) + np.einsum("wlc->w", rare_right),
        "own_claims": np.einsum("wlc->w", sums.own),
        "right": sums.right,
        "claims": np.einsum("wl->w", sums.given),
        "given": sums.given,
        "met": sums.met,
    }
    crowd, rare = sums.own.sum(axis=0), np.einsum("jc->j", posterior[:, count:])
    mistakes = crowd[:count].sum(axis=1) - crowd.diagonal()[:count]
    totals: Tables = {
        "classes": np.append(np.einsum("jc->c", posterior[:, :count]), rare.sum()),
        "purity": np.einsum("jc,jc->", posterior[:, :count], posterior[:, :count]) + (rare**2).sum(),
        "mistakes": np.append(mistakes, crowd[count : count + 1].sum()),
        "covariance": sums.pairs[0],
        "variance": sums.pairs[1],
        "objective": np.array(done.log_evidence),
    }
    return Statistics(workers, totals)


@kernel
def _mean_rows(
    starts: np.ndarray, worker: np.ndarray, weight: np.ndarray, table: np.ndarray, means: np.ndarray
) -> None:
    for j in range(len(means)):
        total = 0.0
        for i in _span(starts[j], starts[j + 1]):
            total += weight[i]
        for i in _span(starts[j], starts[j + 1]):
            share, w = weight[i] / total, np.uint32(worker[i])
            for c in range(table.shape[1]):
                means[j, c] += share * table[w, c]


class _Task(NamedTuple):
    """Scratch space for one task, by column."""

    lured: np.ndarray  # With a row per candidate: the log boost if it is the lure, and later that chance.
    surplus: np.ndarray  # Right claims, beyond those expected.
    squares: np.ndarray  # The sum of each claim's squared surplus.


@kernel
def _run(
    claims: Claims,
    table: Chances,
    log_prior: np.ndarray,
    task: _Task,
    log_likelihood: np.ndarray,
    posterior: np.ndarray,
    sums: Sums,
) -> float:
    """Adds to `log_likelihood` and `sums`, and fills `posterior`. j is a task, z a candidate, c a column."""
    evidence = 0.0
    for j in range(len(posterior)):
        total_weight = _read_claims(claims, table, j, task, log_likelihood)
        _sum_over_lures(claims, table, j, task, log_likelihood)
        evidence += _normalise(j, claims.widths[j], log_prior, log_likelihood, posterior)
        if len(sums.right):
            _count(claims, table, j, task, posterior, sums)
        covariance = variance = 0.0
        for c in _span(0, claims.widths[j]):
            covariance += posterior[j, c] * (task.surplus[c] * task.surplus[c] - task.squares[c])
            variance += posterior[j, c] * task.squares[c]
        sums.pairs[0] += covariance
        sums.pairs[1] += variance * max(total_weight - 1, 0.0)
    return evidence


@inline
def _span(start: int, stop: int) -> Any:
    """An unsigned index spares each look-up the test for a negative one."""
    return range(np.uint64(start), np.uint64(stop))


@inline
def _cell(row: int, column: int, c: int, rare: int) -> tuple[np.uint64, np.uint64]:
    """The row and truth in `Chances` of a candidate in this row and column, if column c is the truth."""
    return np.uint64(row + (c == column and column > rare)), np.uint64(min(int(c), rare))


@inline
def _read_claims(claims: Claims, table: Chances, j: int, task: _Task, log_likelihood: np.ndarray) -> float:
    """The log likelihood if nobody followed a lure, and the rest of `task`. Gives the sum of the weights."""
    rare, columns, total_weight = len(table.lure) - 1, _span(0, claims.widths[j]), 0.0
    for c in columns:
        task.surplus[c] = task.squares[c] = 0.0
    for place, z in enumerate(_span(claims.starts[j], claims.starts[j + 1])):
        label, column = claims.row[z], claims.column[z]
        for c in columns:
            task.lured[place, c] = 0.0
        for i in _span(claims.claim_starts[z], claims.claim_starts[z + 1]):
            w, weight = np.uint32(claims.worker[i]), claims.weight[i]
            total_weight += weight
            for c in columns:
                row, truth = _cell(label, column, c, rare)
                log_likelihood[j, c] += weight * table.log_own[w, row, truth]
                task.lured[place, c] += weight * table.log_boost[w, row, truth]
                residual = (c == column) - table.right[w, truth]
                task.surplus[c] += weight * residual
                task.squares[c] += weight * residual * residual
    return total_weight


@inline
def _sum_over_lures(claims: Claims, table: Chances, j: int, task: _Task, log_likelihood: np.ndarray) -> None:
    """A lure that nobody gave changes no claim's chance, so only the candidates are visited."""
    first, unclaimed = np.uint64(claims.starts[j]), 1.0
    places = _span(0, claims.starts[j + 1] - claims.starts[j])
    for z in places:
        unclaimed -= table.lure[claims.row[first + z]]
    for c in _span(0, claims.widths[j]):
        shift = 0.0
        for z in places:
            shift = max(shift, task.lured[z, c] - _OVERFLOW)
        total = max(unclaimed, 0.0) * (np.exp(-shift) if shift else 1.0)
        for z in places:
            task.lured[z, c] = table.lure[claims.row[first + z]] * np.exp(task.lured[z, c] - shift)
            total += task.lured[z, c]
        scale = 1 / total
        for z in places:
            task.lured[z, c] *= scale
        log_likelihood[j, c] += shift + np.log(total)


@inline
def _normalise(
    j: int, width: int, log_prior: np.ndarray, log_likelihood: np.ndarray, posterior: np.ndarray
) -> float:
    """Gives the log evidence."""
    best, total = -np.inf, 0.0
    for c in _span(0, width):
        best = max(best, log_likelihood[j, c] + log_prior[j, c])
    for c in _span(0, width):
        score = log_likelihood[j, c] + log_prior[j, c] - best
        posterior[j, c] = np.exp(score) if score > _NEGLIGIBLE else 0.0
        total += posterior[j, c]
    for c in _span(0, width):
        posterior[j, c] /= total
    return best + np.log(total)


@inline
def _count(claims: Claims, table: Chances, j: int, task: _Task, posterior: np.ndarray, sums: Sums) -> None:
    rare = len(table.lure) - 1
    for z in _span(claims.starts[j], claims.starts[j + 1]):
        label, column, place = claims.row[z], claims.column[z], z - np.uint64(claims.starts[j])
        right = posterior[j, column] if column >= 0 else 0.0
        for i in _span(claims.claim_starts[z], claims.claim_starts[z + 1]):
            w, weight = np.uint32(claims.worker[i]), claims.record_weight[i]
            sums.given[w, label] += weight
            sums.right[w] += weight * right
            for c in _span(0, claims.widths[j]):
                row, truth = _cell(label, column, c, rare)
                expected = weight * posterior[j, c]
                followed = task.lured[place, c] * (1 - table.own_part[w, row, truth])
                sums.met[w, truth] += expected
                sums.own[w, row, truth] += expected * (1 - followed)
