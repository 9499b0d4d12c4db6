"""Each claim is aligned with its task's pivot, word by word, and each slot of the alignment has a vote.

A slot is one of the pivot's words, or the nth word inserted before it. A claim with no word in a slot
votes to leave it empty. The winning word is written as most of its voters wrote it.
"""

from itertools import chain

import numpy as np
import polars as pl

from mr_tbp.core.numbering import spans, starts_of
from mr_tbp.kinds.words import SPACED, Words
from mr_tbp.models.parts.candidates import best

_TIE_BREAK = 1e-6  # The share by which the pivot's weight is raised.


def vote(
    words: Words, text: np.ndarray, task: np.ndarray, weight: np.ndarray, pivot: np.ndarray
) -> tuple[pl.Series, np.ndarray]:
    """Per task: the text, or null if no word won, and the mean share of the weight that the winners had.

    `text`, `task` and `weight` are per claim, and `pivot` is each task's claim.
    """
    weight = weight.copy()
    weight[pivot] *= 1 + _TIE_BREAK
    lengths = words.lengths[text]
    claim = np.repeat(np.arange(len(text)), lengths)
    place = spans(words.starts[text], lengths)
    slot, slot_task = _slots(words, text, task, pivot)
    total, weight = np.bincount(task, weight)[slot_task], weight[claim]

    word, support = _winners(slot, words.word[place], weight)
    empty = total - np.bincount(slot, weight, len(total))
    voters = words.word[place] == word[slot]
    piece = _winners(slot[voters], words.piece[place[voters]], weight[voters])[0]
    kept = support > empty
    slots = np.bincount(slot_task, np.maximum(kept, support / total), len(pivot))
    dissent = np.bincount(slot_task, np.where(kept, total - support, support) / total, len(pivot))
    texts = _joined(slot_task[kept], words.pieces.gather(piece[kept]), len(pivot))
    return texts, 1 - dissent / np.maximum(slots, 1)


def _slots(
    words: Words, text: np.ndarray, task: np.ndarray, pivot: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slot of each word of each claim, numbered in the order of the answers; and each slot's task."""
    from rapidfuzz.distance import Levenshtein

    aligned = map(Levenshtein.editops, words.coded[text[pivot]][task], words.coded[text])
    edits = [found.as_list() for found in aligned]
    flat = list(chain.from_iterable(chain.from_iterable(edits)))
    action, lengths = np.array(flat[::3], object), words.lengths[text]
    claim = np.repeat(np.arange(len(text)), list(map(len, edits)))
    # Each claim gets one place past its end, for the words that it drops there.
    starts = starts_of(lengths + 1)
    at = starts[claim] + np.array(flat[2::3], np.int64)
    inserted, dropped = (
        np.bincount(at[action == name], minlength=starts[-1]) for name in ("insert", "delete")
    )

    # With that place, every claim passes as many pivot words as its pivot has, and one more.
    passed = (dropped + 1 - inserted).cumsum() - 1 + inserted
    pivots = starts_of(lengths[pivot] + 1)
    sizes = (lengths[pivot] + 1)[task]
    anchor = passed + np.repeat(pivots[task] - (sizes.cumsum() - sizes), lengths + 1)
    real = np.ones(starts[-1], bool)
    real[starts[1:] - 1] = False
    run = np.arange(len(real))
    run -= np.maximum.accumulate(np.where((inserted == 0) | (dropped > 0), run - inserted, -1))
    anchor, run = anchor[real], run[real]

    room = np.zeros(pivots[-1], np.int64)  # For the insertions before each pivot word, and for that word.
    np.maximum.at(room, anchor, run)
    widths = room + 1
    widths[pivots[1:] - 1] -= 1
    slot = (widths.cumsum() - widths)[anchor] + np.where(run > 0, run - 1, room[anchor])
    return slot, np.repeat(np.repeat(np.arange(len(pivot)), np.diff(pivots)), widths)


def _winners(slot: np.ndarray, choice: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per slot, the choice with the most weight, and that weight. Of tied ones the first claim's wins."""
    ballots = pl.DataFrame({"ballot": slot << 32 | choice, "weight": weight})
    sums = ballots.group_by("ballot", maintain_order=True).sum()
    sums = sums.sort(pl.col("ballot") // 2**32, maintain_order=True)
    ballot, support = sums["ballot"].to_numpy(), sums["weight"].to_numpy(writable=True)
    winner = best(support, starts_of(np.bincount(ballot >> 32)))[0]
    return ballot[winner] & 0xFFFFFFFF, support[winner]


def _joined(task: np.ndarray, pieces: pl.Series, tasks: int) -> pl.Series:
    """Pieces from different claims must not run together into one word."""
    piece = pl.col("piece")
    touching = piece.str.contains(f"^{SPACED}") & piece.str.contains(f"{SPACED}$").shift()
    spaced = pl.DataFrame({"task": task, "piece": pieces}).with_columns(
        piece=pl.when(touching).then(" " + piece).otherwise(piece)
    )
    texts = spaced.group_by("task").agg(piece.str.join("").str.strip_chars())
    rows = pl.DataFrame({"task": np.arange(tasks)})
    return rows.join(texts, on="task", how="left", maintain_order="left")["piece"]
