"""How strongly each worker's ability is pulled towards the crowd's.

With few claims each, EM finds differences even between equal workers, and then loses to the vote.
So the prior is strengthened where the workers differ less than it expects.
"""

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.models.consensus import constants
from mr_tbp.models.parts.candidates import Candidates


def caution(sample: Block, accuracy: float) -> float:
    """The factor on the prior count of ability in (5), from how each worker agrees with the others."""
    candidates, workers = Candidates.of(sample), sample.sum_by_task(sample.weight)[sample.task]
    used = (workers > 1.5) & (sample.weight == 1)
    votes = candidates.to_claims(candidates.sum_claims(sample.weight))
    agreement, worker = (votes[used] - 1) / (workers[used] - 1), sample.worker[used]
    claims = np.bincount(worker)
    pairs = (claims * (claims - 1.0)).sum()
    if not pairs:
        return 1.0
    # The covariance of two claims by one worker is the variance between workers.
    surplus = agreement - agreement.mean()
    between = ((np.bincount(worker, surplus) ** 2).sum() - (surplus**2).sum()) / pairs
    chance = ((np.bincount(sample.value) / sample.claims) ** 2).sum()
    # What it would be under the prior, whose log odds of being right have a variance of 2 / ABILITY_CLAIMS.
    skill = np.sqrt(max(agreement.mean() - chance, 0) / max(1 - chance, 1e-9))
    expected = 2 / constants.ABILITY_CLAIMS * (skill * accuracy * (1 - accuracy)) ** 2
    return float(np.clip(expected / max(between, 1e-12), 1, constants.MOST_CAUTION))
