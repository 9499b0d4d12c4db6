"""Texts as sequences of words, in any script. Words are compared without their case and punctuation."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from mr_tbp.core.texts import Texts

# In scripts without spaces each character counts as a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTERS = r"\p{L}\p{N}\p{M}"
SPACED = rf"[{_LETTERS}--[{_UNSPACED}]]"
_WORD = rf"{SPACED}+(?:['’\u200c\u200d]{SPACED}+)*|[{_LETTERS}]\p{{M}}*"
# A word with the space and marks before it, and the marks that touch its end.
_PIECE = rf"[^{_LETTERS}]*(?:{_WORD})(?:[^{_LETTERS}]+$|[^{_LETTERS}\s]*)"
_FIRST_CODE, _CODES = 0x10000, 0x100000  # Unicode's upper planes, where every number is a character.


@dataclass(frozen=True)
class Words:
    """Text i has the places `starts[i]:starts[i + 1]`."""

    starts: np.ndarray
    word: np.ndarray  # Per place: a number for each different word,
    piece: np.ndarray  # and a position in `pieces`.
    pieces: pl.Series  # As written. A text is its pieces, joined.
    coded: np.ndarray  # Per text: a string with one character for each word, which RapidFuzz is quickest on.

    @classmethod
    def of(cls, texts: pl.Series) -> "Words":
        lists = texts.fill_null("").str.extract_all(_PIECE)
        starts = np.concatenate([[0], lists.list.len().cast(pl.Int64).cum_sum()])
        written = lists.explode().drop_nulls()
        piece, first = Texts.of(written).distinct()
        pieces = written.gather(first)
        bare = pieces.str.extract(f"({_WORD})").str.normalize("NFKC").str.to_lowercase()
        word = Texts.of(bare.str.replace_all("’", "'", literal=True)).distinct()[0].take(piece)
        line = (word % _CODES + _FIRST_CODE).astype("<u4").tobytes().decode("utf-32-le")
        coded = np.array([line[start:stop] for start, stop in pairwise(starts.tolist())], object)
        return cls(starts, word, piece, pieces, coded)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def distances(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Between these pairs of texts: the words to insert, delete or replace."""
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cpdist

        return cpdist(self.coded[one].tolist(), self.coded[other].tolist(), scorer=Levenshtein.distance) * 1.0


def word_errors(answers: pl.Series, truths: pl.Series) -> np.ndarray:
    """Each answer's word error rate."""
    words, rows = Words.of(pl.concat([answers, truths])), np.arange(len(answers))
    return words.distances(rows, rows + len(rows)) / np.maximum(words.lengths[len(rows) :], 1)
