"""How much the answers to a task support each other: numbers by their distance, text by its spelling."""

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.memo import per_block
from mr_tbp.core.names import keys_of
from mr_tbp.core.numbering import spans
from mr_tbp.models.parts.candidates import Candidates
from mr_tbp.native import kernel

LEADERS = 16  # Text is compared with this many of its task's most claimed answers, which keeps it linear.
LEAST_SIMILARITY = 0.5


def from_near_numbers(block: Block, scores: np.ndarray, scale: float) -> np.ndarray:
    """Per candidate x, the sum over the task's other candidates y of exp(-|x - y| / scale) × y's score."""
    support = np.empty(len(scores))
    _sweep(scores, _decays(block, scale), support)
    return support


@per_block
def _decays(block: Block, scale: float) -> np.ndarray:
    """The similarity of each candidate to the one before it, or 0 between tasks."""
    candidates = Candidates.of(block)
    with np.errstate(over="ignore"):
        decay = np.exp(-np.abs(np.diff(candidates.value, prepend=0, append=0)) / scale)
    decay[candidates.starts] = 0
    return decay


@kernel
def _sweep(scores: np.ndarray, decay: np.ndarray, support: np.ndarray) -> None:
    """The candidates are sorted, so the decays between neighbours multiply: one pass up, one down."""
    carried = 0.0
    for c in range(len(scores)):
        support[c] = carried
        carried = (carried + scores[c]) * decay[c + 1]
    for c in range(len(scores) - 1, -1, -1):
        support[c] += carried
        carried = (carried + scores[c]) * decay[c]


def from_similar_text(block: Block, scores: np.ndarray) -> np.ndarray:
    """Per candidate, the sum over the task's other candidates of their similarity × their score."""
    one, other, similarity = _similar_pairs(block)
    return np.bincount(one, similarity * scores[other], len(scores))


@per_block
def _similar_pairs(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    candidates = Candidates.of(block)
    first = candidates.from_tasks(candidates.starts[:-1])
    ranked = np.lexsort((-np.diff(candidates.claim_starts), first))
    counts = np.minimum(np.arange(len(ranked)) - first, LEADERS)
    one = np.repeat(ranked, counts)
    other = ranked[spans(first, counts)]
    similarity = text_similarity(block.labels.names, candidates.value[one], candidates.value[other])
    kept = similarity >= LEAST_SIMILARITY
    one, other = one[kept], other[kept]
    return np.concatenate([one, other]), np.concatenate([other, one]), np.tile(similarity[kept], 2)


def text_similarity(texts: pl.Series, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For pairs of positions in `texts`, Dice's coefficient over their words' runs of three letters.

    Case, accents, punctuation and word order do not count. Texts with different numbers in them,
    such as `gate 12` and `gate 13`, have similarity 0.
    """
    plain = texts.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[\u0300-\u036f]", "")
    padded = "  " + plain.str.replace_all(r"[^\p{L}\p{M}\p{N}]+", "  ") + "  "
    letters = np.frombuffer(padded.str.join("").item().encode("utf-32-le"), np.uint32).astype(np.uint64)
    owner = np.repeat(np.arange(len(texts), dtype=np.uint64), padded.str.len_chars().to_numpy())
    trigram = (letters[:-2] << 42 | letters[1:-1] << 21 | letters[2:]) * np.uint64(0x9E3779B97F4A7C15) >> 32
    in_word = (letters[1:-1] != ord(" ")) | (letters[2:] != ord(" "))
    trigrams = np.sort((owner[2:] << 32 | trigram)[in_word])
    starts = np.searchsorted(trigrams, np.arange(len(texts) + 1, dtype=np.uint64) << 32)
    similarity = np.empty(len(one))
    _dice(trigrams.astype(np.uint32), starts, one, other, similarity)
    numbers = keys_of(plain.str.extract_all(r"\d+").list.join(" "))
    return similarity * (numbers[one] == numbers[other])


@kernel
def _dice(
    trigrams: np.ndarray, starts: np.ndarray, one: np.ndarray, other: np.ndarray, similarity: np.ndarray
) -> None:
    for pair in range(len(one)):
        a, a_stop = starts[one[pair]], starts[one[pair] + 1]
        b, b_stop = starts[other[pair]], starts[other[pair] + 1]
        size, common = a_stop - a + b_stop - b, 0
        while a < a_stop and b < b_stop:
            left, right = trigrams[a], trigrams[b]
            common += left == right
            a += left <= right
            b += right <= left
        similarity[pair] = 2 * common / max(size, 1)
