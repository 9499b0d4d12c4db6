"""The pairs of workers that are worth watching, and what each pair did on the tasks that it shares.

All pairs would be too many, so they are chosen once, on the sample. Workers are ranked by their
number of claims, and each keeps a few partners from those ranked above it. The one who keeps a pair is
its junior. Only a junior's weight is discounted, so a group of any size keeps the weight of one worker.
"""

from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Arrays, Model, Parameters, Statistics
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.models.parts import claim_sums
from mr_tbp.models.parts.candidates import Answers, Candidates
from mr_tbp.native import kernel

MOST_PARTNERS = 256
_LEAST_SHARED = 3  # Tasks. Fewer cannot show anything.
_MIRRORS, _MIRROR_AGREEMENT = 8, 0.95  # The partners to look at, and the share of answers that must match.
# A task of n claims costs n² steps. The largest tasks are left out of the choice past this budget.
_STEPS, _STEPS_PER_CLAIM = 3e8, 200

# The columns of `tally`. All but the first are two wide: how many answers, and how many true ones.
TASKS, MET, JUNIOR, SENIOR, BOTH = 0, 1, 3, 5, 7


def check_settings(partners: int, sample_claims: int) -> None:
    if not 0 <= partners <= MOST_PARTNERS:
        raise InputError(f"partners must be from 0 to {MOST_PARTNERS}, not {partners}")
    if sample_claims < 1:
        raise InputError(f"sample_claims must be at least 1, not {sample_claims}")


def choose(summary: ClaimSummary, sample: Block, partners: int, either_sign: bool) -> np.ndarray:
    """Rows of junior and senior, who agree more than their tasks' others do (or less, if `either_sign`)."""
    candidates, sizes = Candidates.of(sample), sample.sizes
    ascending = np.argsort(sizes, kind="stable")
    affordable = np.empty(len(sample), bool)
    affordable[ascending] = np.cumsum(sizes[ascending] ** 2.0) <= _STEPS + _STEPS_PER_CLAIM * sample.claims
    task = sample.task
    claims = np.flatnonzero(affordable[task])
    claims = claims[np.argsort(sample.worker[claims], kind="stable")]
    first = np.searchsorted(sample.worker[claims], np.arange(len(sample.workers) + 1))

    share = np.diff(candidates.claim_starts) / candidates.from_tasks(sample.sum_by_task(sample.weight))
    rank = np.argsort(np.lexsort((sample.worker_rows, -np.rint(summary.worker_claims[sample.worker_rows]))))
    chosen = np.full((len(rank), partners), -1, np.int32)
    if partners:
        crowd = candidates.to_claims(share), candidates.sum_by_task(share**2)
        block = sample.starts, sample.worker, sample.value, sample.weight, task
        _choose(block, (claims, first), crowd, rank, either_sign, chosen)
    junior, place = np.nonzero(chosen >= 0)
    return sample.worker_rows[np.stack([junior, chosen[junior, place]], axis=1)].astype(np.int32)


@kernel
def _choose(
    block: Arrays, by_worker: Arrays, crowd: Arrays, rank: np.ndarray, either_sign: bool, chosen: np.ndarray
) -> None:
    """Two workers' score sums, over answers, the product of each one's (claimed it - share who did)."""
    (starts, worker, value, weight, task), (claims, first), (share, concentration) = block, by_worker, crowd
    sums, met, scores = np.zeros((len(rank), 2)), np.empty(len(rank), np.int32), np.empty(chosen.shape[1])
    for junior in range(len(rank)):
        count = 0
        for place in range(first[junior], first[junior + 1]):
            i = claims[place]
            j = task[i]
            for other in range(starts[j], starts[j + 1]):
                senior = worker[other]
                if rank[senior] < rank[junior]:
                    if sums[senior, 0] == 0:
                        met[count] = senior
                        count += 1
                    both = weight[i] * weight[other]
                    expected = weight[i] * share[other] + weight[other] * share[i] - both * concentration[j]
                    sums[senior, 0] += both
                    sums[senior, 1] += (value[i] == value[other]) - expected
        scores[:] = -np.inf
        for place in range(count):
            senior = met[place]
            shared, score = sums[senior, 0], sums[senior, 1] / np.sqrt(sums[senior, 0])
            sums[senior, 0] = sums[senior, 1] = 0
            score = abs(score) if either_sign else score
            slot = len(scores) - 1
            if shared < _LEAST_SHARED - 0.5 or score <= scores[slot]:
                continue
            while slot and scores[slot - 1] < score:
                scores[slot], chosen[junior, slot] = scores[slot - 1], chosen[junior, slot - 1]
                slot -= 1
            scores[slot], chosen[junior, slot] = score, senior


def first_vote(pairs: np.ndarray, sample: Block, workers: int) -> np.ndarray:
    """Each answer's share of a vote in which workers who are much alike count as one.

    From a plain vote, a large group that shares its mistakes would be taken for the truth, and stay so.
    """
    candidates = Candidates.of(sample)
    met = np.diff(candidates.starts)[:, None] * [1.0, 0.0]
    cells = counts(tally(pairs, sample, np.zeros(len(candidates)), met))[..., 0] + 1
    margins = cells.sum(axis=1).prod(axis=1) * cells.sum(axis=2).prod(axis=1)
    alike = np.maximum(cells[:, 0, 0] * cells[:, 1, 1] - cells[:, 0, 1] * cells[:, 1, 0], 0) ** 2 / margins
    weight = 1 / _group_sizes(pairs, np.stack([alike, alike], axis=1), workers)[sample.worker_rows]
    votes = claim_sums.to_candidates(sample, weight, claim_sums.WHOLE)
    return votes / candidates.from_tasks(claim_sums.to_tasks(sample, weight))


def mirrors(summary: ClaimSummary, sample: Block) -> np.ndarray:
    """Per worker, how many workers make nearly the very same claims, itself included."""
    pairs, claims = choose(summary, sample, _MIRRORS, either_sign=False), np.zeros(len(summary.workers))
    claims[sample.worker_rows] = sample.sum_by_worker(sample.weight)
    sums = tally(pairs, sample, np.zeros(len(Candidates.of(sample))), np.zeros((len(sample), 2)))
    mirrored = sums[:, TASKS] * (sums[:, BOTH] > _MIRROR_AGREEMENT * (sums[:, TASKS] + 1))
    return _group_sizes(pairs, mirrored[:, None] / claims[pairs], len(claims))


def _group_sizes(pairs: np.ndarray, alike: np.ndarray, workers: int) -> np.ndarray:
    """`alike` is, for each end of a pair, the share of its claims that the other duplicates."""
    group = 1.0 + np.bincount(pairs.ravel(), alike.ravel(), workers)
    # In a group larger than their lists of partners, only the seniors are paired with everybody.
    np.maximum.at(group, pairs[:, 0], alike[:, 0] * group[pairs[:, 1]])
    return group


def started(model: Model, blank: Parameters, sample: Block, statistics: Statistics) -> Parameters:
    """The parameters of all workers, after one round on the sample that gave these statistics."""
    workers = {name: table.copy() for name, table in blank.workers.items()}
    for name, table in model.m_step(statistics.workers, blank.take(sample.worker_rows)).items():
        workers[name][sample.worker_rows] = table
    return model.finish(Parameters(workers, blank.shared), statistics.totals)


class Links(NamedTuple):
    """A block's pairs. Its worker w is the junior of `first[w]:first[w + 1]`, in their given order."""

    first: np.ndarray
    senior: np.ndarray  # A position in the block's workers.
    pair: np.ndarray  # A row of the pairs.

    @classmethod
    def of(cls, pairs: np.ndarray, block: Block) -> "Links":
        known = np.flatnonzero(block.worker_rows >= 0)
        local = np.full(max(pairs.max(initial=0), block.worker_rows.max()) + 1, -1, np.int32)
        local[block.worker_rows[known]] = known
        junior, senior = local.take(pairs).T
        pair = np.flatnonzero((junior >= 0) & (senior >= 0))
        pair = pair[np.argsort(junior[pair], kind="stable")]
        first = np.bincount(junior[pair] + 1, minlength=len(block.workers) + 1).cumsum()
        return cls(first, senior[pair], pair)


def tally(pairs: np.ndarray, block: Block, belief: np.ndarray, met: np.ndarray) -> np.ndarray:
    """Per pair, over its shared tasks: the answers met, those of each worker, and those of both.

    `belief` is each answer's chance of being true, and `met` each task's false and true answers.
    """
    sums = np.zeros((len(pairs), BOTH + 2))
    _tally(Answers.of(block), Links.of(pairs, block), belief, met, sums)
    return sums


def counts(sums: np.ndarray) -> np.ndarray:
    """A tally by pair, then the senior's denial or claim, then the junior's, then false or true."""
    met, junior, senior, both = (
        np.stack([sums[:, column] - sums[:, column + 1], sums[:, column + 1]], axis=1)
        for column in (MET, JUNIOR, SENIOR, BOTH)
    )
    cells = met - junior - senior + both, junior - both, senior - both, both
    return np.maximum(np.stack(cells, axis=1), 0).reshape(-1, 2, 2, 2)


@kernel
def _tally(answers: Answers, links: Links, belief: np.ndarray, met: np.ndarray, sums: np.ndarray) -> None:
    """`seen` has each worker's latest task and answer; `own` its answers, and true ones, on that task."""
    (starts, claim_starts, worker, weight), (first, senior, pair) = answers, links
    seen, own = np.full((len(first) - 1, 2), -1), np.zeros((len(first) - 1, 2))
    for j in range(len(starts) - 1):
        for c in range(starts[j], starts[j + 1]):
            for i in range(claim_starts[c], claim_starts[c + 1]):
                who = np.uint32(worker[i])
                if seen[who, 0] != j:
                    seen[who, 0], own[who, 0], own[who, 1] = j, 0.0, 0.0
                own[who, 0] += 1
                own[who, 1] += belief[c]
        for c in range(starts[j], starts[j + 1]):
            for i in range(claim_starts[c], claim_starts[c + 1]):
                seen[worker[i], 1] = c
            for i in range(claim_starts[c], claim_starts[c + 1]):
                who, share = np.uint32(worker[i]), weight[i]
                for link in range(np.uint64(first[who]), np.uint64(first[who + 1])):
                    other = np.uint32(senior[link])
                    if seen[other, 0] != j:
                        continue
                    row, agreed = np.uint64(pair[link]), seen[other, 1] == c
                    sums[row, TASKS] += share
                    sums[row, MET] += share * (met[j, 0] + met[j, 1])
                    sums[row, MET + 1] += share * met[j, 1]
                    sums[row, JUNIOR] += 1
                    sums[row, JUNIOR + 1] += belief[c]
                    sums[row, SENIOR] += share * own[other, 0]
                    sums[row, SENIOR + 1] += share * own[other, 1]
                    sums[row, BOTH] += agreed
                    sums[row, BOTH + 1] += agreed * belief[c]
