"""What grouping learns about the claims. It grows with the workers, never with the tasks."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np
import polars as pl

from mr_tbp.core.block import Block, sorted_labels
from mr_tbp.core.names import NameIndex, keys_of
from mr_tbp.core.texts import mix
from mr_tbp.native import kernel

# With more distinct labels than this the answers are open, and no list of them is kept.
MAX_LABELS = 100_000


@dataclass(frozen=True)
class Counts:
    tasks: int = 0  # With a claim.
    unclaimed: int = 0
    gold: int = 0
    rows: int = 0  # Claims before repeats were merged.
    claims: int = 0
    fingerprint: int = 0  # Of the grouped claims, so the same for any row order or file format.


@dataclass(frozen=True)
class ClaimSummary:
    workers: NameIndex
    worker_claims: np.ndarray
    labels: NameIndex  # Sorted as text. Empty for numbers, and past MAX_LABELS.
    label_claims: np.ndarray
    counts: Counts = field(default_factory=Counts)
    low: float = np.inf  # The least and greatest number claimed.
    high: float = -np.inf
    open_answers: bool = False
    # Set for `Model.initialise`, whose summary may hold the sample's workers alone.
    kind: str = ""
    all_workers: int = 0

    @classmethod
    def of(cls, block: Block) -> "ClaimSummary":
        gold = block.tasks["gold"].count() if block.has_gold else 0
        values = (block.value if block.numeric else block.labels.keys[block.value]).view(np.uint64)
        digest = np.zeros(1, np.uint64)
        _fingerprint(
            keys_of(block.tasks["task"]), block.starts, block.workers.keys, block.worker, values, digest
        )
        counts = Counts(len(block), len(block.unclaimed), gold, block.rows, block.claims, int(digest[0]))
        if block.numeric:
            low, high = block.value.min(initial=np.inf), block.value.max(initial=-np.inf)
            votes = np.zeros(len(block.labels))
            return cls(block.workers, block.sum_by_worker(), block.labels, votes, counts, low, high)
        votes = np.bincount(block.value, block.weight, len(block.labels)).astype(np.float64)
        return cls(block.workers, block.sum_by_worker(block.weight), block.labels, votes, counts)

    @classmethod
    def merge(cls, parts: Sequence["ClaimSummary"]) -> "ClaimSummary":
        workers, worker = NameIndex.union([part.workers for part in parts])
        labels, label = sorted_labels(pl.concat([part.labels.names for part in parts]))
        label_claims = np.bincount(label, np.concatenate([part.label_claims for part in parts]), len(labels))
        open_answers = len(labels) > MAX_LABELS or any(part.open_answers for part in parts)
        sums = {name: sum(getattr(part.counts, name) for part in parts) for name in asdict(Counts())}
        return cls(
            workers,
            np.bincount(worker, np.concatenate([part.worker_claims for part in parts]), len(workers)),
            NameIndex.of([]) if open_answers else labels,
            np.empty(0) if open_answers else label_claims,
            Counts(**sums | {"fingerprint": sums["fingerprint"] % 2**64}),
            float(min(part.low for part in parts)),
            float(max(part.high for part in parts)),
            open_answers,
        )


def gathered(summaries: list[ClaimSummary], summary: ClaimSummary) -> list[ClaimSummary]:
    """Merged now and then, so that memory grows with the workers and time with the summaries."""
    summaries = [*summaries, summary]
    crowded = sum(len(part.workers) for part in summaries) > 2 * len(summaries[0].workers) + 10**6
    return [ClaimSummary.merge(summaries)] if crowded else summaries


@kernel
def _fingerprint(
    tasks: np.ndarray,
    starts: np.ndarray,
    workers: np.ndarray,
    worker: np.ndarray,
    values: np.ndarray,
    digest: np.ndarray,
) -> None:
    total = np.uint64(0)
    for j in range(len(tasks)):
        for i in range(starts[j], starts[j + 1]):
            total += mix(mix(tasks[j] + values[i]) ^ workers[worker[i]])
    digest[0] = total
