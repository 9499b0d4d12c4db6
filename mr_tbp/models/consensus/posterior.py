"""Each task's posterior, (3) and (4), and the expected counts that it gives."""

from typing import NamedTuple

import numpy as np

from mr_tbp.core.contract import Parameters, Statistics, Tables
from mr_tbp.models.consensus.options import Options
from mr_tbp.models.parts.candidates import Candidates
from mr_tbp.native import kernel

_NEGLIGIBLE = -40.0  # Log odds below this are lost in rounding, so `exp` is spared.


class Claims(NamedTuple):
    starts: np.ndarray  # Of each task's candidates.
    claim_starts: np.ndarray  # Of each candidate's claims.
    worker: np.ndarray
    voice: np.ndarray  # What a claim counts in its worker's record.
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
    counts: np.ndarray  # Expected claims, laid out as `Chances`.
    own: np.ndarray  # Those that did not follow the lure.
    pairs: np.ndarray  # The covariance of two workers' mistakes on a task, and their variance.


class Pass(NamedTuple):
    log_likelihood: np.ndarray  # By task and column.
    posterior: np.ndarray
    sums: Sums
    log_evidence: float


def chances(parameters: Parameters, options: Options) -> Chances:
    workers, shared = parameters.workers, parameters.shared
    count, mistakes, labels = len(options.classes), shared["mistakes"], max(options.rare, 1.0)
    accuracy, follows = workers["accuracy"][:, None], workers["lure"][:, None]
    to_rare = (1 - accuracy) * mistakes[count] / (1 - mistakes[:count])
    own = workers["confusion"] * (1 - to_rare)[:, None]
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
    own = own * (1 - follows[..., None])
    own_part = own / (own + follows[..., None])
    return Chances(np.log(own), -np.log(own_part), own_part, right, lure)


def task_mix(parameters: Parameters, options: Options, weight: np.ndarray) -> np.ndarray:
    """By task and column: the prior that comes from the classes that its workers usually see."""
    block = options.block
    return _mean_rows(block.starts, block.worker, weight, parameters.workers["mix"])[:, options.kinds]


def run(options: Options, weight: np.ndarray, table: Chances, log_prior: np.ndarray) -> Pass:
    block, candidates = options.block, Candidates.of(options.block)
    claims = Claims(
        starts=candidates.starts,
        claim_starts=candidates.claim_starts,
        worker=block.worker,
        voice=block.weight,
        weight=weight,
        row=options.class_of[candidates.value],
        column=options.column,
        widths=options.widths,
    )
    sums = Sums(np.zeros(table.log_own.shape), np.zeros(table.log_own.shape), np.zeros(2))
    log_likelihood, posterior = options.log_part(), np.zeros(options.shape)
    evidence = _run(claims, table, np.ascontiguousarray(log_prior), log_likelihood, posterior, sums)
    return Pass(log_likelihood, posterior, sums, evidence)


def taken_as(options: Options, posterior: np.ndarray) -> Pass:
    """The counts under a posterior from elsewhere: claims that say nothing leave the prior as it is."""
    count = len(options.classes)
    shape = len(options.block.workers), count + 2, count + 1
    flat = Chances(
        np.zeros(shape), np.zeros(shape), np.ones(shape), np.zeros(shape[::2]), np.zeros(count + 1)
    )
    log_part = options.log_part()
    with np.errstate(divide="ignore"):
        log_prior = np.log(posterior) - np.where(np.isfinite(log_part), log_part, 0)
    return run(options, options.block.weight, flat, log_prior)


def statistics(options: Options, done: Pass) -> Statistics:
    count, posterior = len(options.classes), done.posterior
    given, met, right = _margins(done.sums.counts, count)
    own_given, _, own_right = _margins(done.sums.own, count)
    workers = {
        "own": done.sums.own[:, :count, :count],
        "own_right": np.einsum("wl->w", own_right),
        "own_claims": np.einsum("wl->w", own_given),
        "right": np.einsum("wl->w", right),
        "claims": np.einsum("wl->w", given),
        "given": given,
        "met": met,
    }
    rare = np.einsum("jc->j", posterior[:, count:])
    totals: Tables = {
        "classes": np.append(np.einsum("jc->c", posterior[:, :count]), rare.sum()),
        "purity": np.einsum("jc,jc->", posterior[:, :count], posterior[:, :count]) + (rare**2).sum(),
        "mistakes": np.einsum("wl->l", own_given - own_right),
        "covariance": done.sums.pairs[0],
        "variance": done.sums.pairs[1],
        "objective": np.array(done.log_evidence),
    }
    return Statistics(workers, totals)


def _margins(counts: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By worker and kind: claims by their label, by their truth, and the right ones."""
    given, met, right = np.zeros((3, len(counts), count + 1))
    given[:, :count] = np.einsum("wlc->wl", counts[:, :count])
    given[:, count] = np.einsum("wlc->w", counts[:, count:])
    met[:, : counts.shape[2]] = np.einsum("wlc->wc", counts)
    right[:, :count] = np.einsum("wcc->wc", counts[:, :count, :count])
    right[:, count] = np.einsum("wlc->w", counts[:, count + 1 :])
    return given, met, right


@kernel
def _mean_rows(starts: np.ndarray, worker: np.ndarray, weight: np.ndarray, table: np.ndarray) -> np.ndarray:
    means = np.zeros((len(starts) - 1, table.shape[1]))
    for j in range(len(means)):
        total = 0.0
        for i in range(starts[j], starts[j + 1]):
            total += weight[i]
        for i in range(starts[j], starts[j + 1]):
            share, w = weight[i] / total, worker[i]
            for c in range(table.shape[1]):
                means[j, c] += share * table[w, c]
    return means


@kernel
def _run(
    claims: Claims,
    table: Chances,
    log_prior: np.ndarray,
    log_likelihood: np.ndarray,
    posterior: np.ndarray,
    sums: Sums,
) -> float:
    """Adds to `log_likelihood` and `sums`, and fills `posterior`. c is a column, and z a candidate."""
    rare, size, evidence = len(table.lure) - 1, posterior.shape[1], 0.0
    lured = np.empty((np.max(claims.starts[1:] - claims.starts[:-1]), size))
    surplus, squares = np.empty(size), np.empty(size)
    for j in range(len(posterior)):
        first, last, width = claims.starts[j], claims.starts[j + 1], claims.widths[j]
        surplus[:width], squares[:width], votes, unclaimed = 0.0, 0.0, 0.0, 1.0
        for z in range(first, last):
            label, column = claims.row[z], claims.column[z]
            unclaimed -= table.lure[label]
            lured[z - first, :width] = 0.0
            for i in range(claims.claim_starts[z], claims.claim_starts[z + 1]):
                w, weight = claims.worker[i], claims.weight[i]
                votes += weight
                for c in range(width):
                    row, truth = label + (c == column and c > rare), min(c, rare)
                    log_likelihood[j, c] += weight * table.log_own[w, row, truth]
                    lured[z - first, c] += weight * table.log_boost[w, row, truth]
                    residual = (c == column) - table.right[w, truth]
                    surplus[c] += weight * residual
                    squares[c] += weight * residual * residual

        # The sum over lures. It leaves in `lured` the chance of each, if c is the truth.
        best = -np.inf
        for c in range(width):
            top = 0.0
            for z in range(last - first):
                top = max(top, lured[z, c])
            total = max(unclaimed, 0.0) * np.exp(-top)
            for z in range(last - first):
                lured[z, c] = table.lure[claims.row[first + z]] * np.exp(lured[z, c] - top)
                total += lured[z, c]
            for z in range(last - first):
                lured[z, c] /= total
            log_likelihood[j, c] += top + np.log(total)
            best = max(best, log_likelihood[j, c] + log_prior[j, c])

        total = 0.0
        for c in range(width):
            score = log_likelihood[j, c] + log_prior[j, c] - best
            posterior[j, c] = np.exp(score) if score > _NEGLIGIBLE else 0.0
            total += posterior[j, c]
        evidence += best + np.log(total)
        for c in range(width):
            posterior[j, c] /= total
            sums.pairs[0] += posterior[j, c] * (surplus[c] * surplus[c] - squares[c])
            sums.pairs[1] += posterior[j, c] * squares[c] * max(votes - 1, 0.0)

        for z in range(first, last):
            label, column = claims.row[z], claims.column[z]
            for i in range(claims.claim_starts[z], claims.claim_starts[z + 1]):
                w, voice = claims.worker[i], claims.voice[i]
                for c in range(width):
                    row, truth = label + (c == column and c > rare), min(c, rare)
                    expected = voice * posterior[j, c]
                    sums.counts[w, row, truth] += expected
                    followed = lured[z - first, c] * (1 - table.own_part[w, row, truth])
                    sums.own[w, row, truth] += expected * (1 - followed)
    return evidence
