"""Tasks' text as words, and a first set of topics from the words alone."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.names import NameIndex

MAX_WORDS = 20_000
_LONGEST = 24  # Characters of a word that count.
SMOOTHING = 0.1  # Per word of the vocabulary: the weight in each topic of the words' overall shares.
# Chinese, Japanese and Thai leave no spaces, so there a character stands for a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]+"
_START_WORDS, _STARTS, _ROUNDS = 20_000, 3, 25


@dataclass(frozen=True)
class Words:
    """Each use of a known word: its task in the block, and its place in the vocabulary."""

    task: np.ndarray
    word: np.ndarray
    tasks: int

    @classmethod
    def of(cls, block: Block, vocabulary: np.ndarray) -> "Words":
        memo = block.memo.get("words")
        if memo is None or not np.array_equal(memo[0], vocabulary):
            task, words = _split(block)
            word = NameIndex.of(vocabulary.tolist()).find(NameIndex.of(words))
            block.memo["words"] = vocabulary, cls(task[word >= 0], word[word >= 0], len(block))
        return block.memo["words"][1]

    def scores(self, log_chance: np.ndarray) -> np.ndarray:
        """The log likelihood by task and topic, from log chances by word and topic."""
        return _sums(self.task, log_chance[self.word], self.tasks)

    def counts(self, topic: np.ndarray, words: int) -> np.ndarray:
        """The expected counts by word and topic, from each task's posterior."""
        return _sums(self.word, topic[self.task], words)


def _sums(group: np.ndarray, rows: np.ndarray, groups: int) -> np.ndarray:
    return np.stack([np.bincount(group, column, groups) for column in rows.T], axis=1, dtype=np.float64)


def _split(block: Block) -> tuple[np.ndarray, pl.Series]:
    """Every word of the block's text, and its task."""
    text = block.tasks.get_column("text", default=pl.Series([""] * len(block), dtype=pl.String))
    words = text.fill_null("").str.to_lowercase().str.extract_all(_WORD)
    task = np.repeat(np.arange(len(block)), words.list.len().to_numpy())
    return task, words.explode().drop_nulls().str.head(_LONGEST)


def vocabulary_of(sample: Block) -> tuple[np.ndarray, np.ndarray]:
    """The commonest words, and their shares. A word of one task says nothing of a topic."""
    task, word = _split(sample)
    uses = (
        pl.DataFrame({"task": task, "word": word}).group_by("word").agg(pl.len(), pl.col("task").n_unique())
    )
    uses = uses.filter(pl.col("task") > 1).sort("len", "word", descending=True).head(MAX_WORDS)
    return np.array(uses["word"].to_list(), str), uses["len"].to_numpy() / uses["len"].sum()


def word_prior(background: np.ndarray) -> np.ndarray:
    """Pseudo-counts by word, as a column."""
    return SMOOTHING * len(background) * background[:, None]


def first_topics(words: Words, background: np.ndarray, choices: range) -> np.ndarray:
    """Each task's topic posterior, for the number of topics with the most evidence."""
    kept = np.searchsorted(words.task, words.task[_START_WORDS]) if len(words.task) > _START_WORDS else None
    tasks, task = np.unique(words.task[:kept], return_inverse=True)
    few = Words(task, words.word[:kept], len(tasks))
    random = np.random.default_rng(0)
    best, chosen = -np.inf, np.full((len(tasks), choices[0]), 1 / choices[0])
    for count in choices if len(tasks) else ():
        if count > chosen.shape[1] + 2:
            break
        for _ in range(_STARTS if count > 1 else 1):
            score, topic = _cluster(few, background, random.dirichlet(np.ones(count), len(tasks)))
            if score > best:
                best, chosen = score, topic
    posterior = np.zeros((words.tasks, chosen.shape[1]))
    posterior[tasks] = chosen
    return posterior


def _cluster(words: Words, background: np.ndarray, topic: np.ndarray) -> tuple[float, np.ndarray]:
    """Each task is judged by the other tasks' words. Plain EM would stay where it started."""
    prior = word_prior(background)
    _, pair, repeats = np.unique(
        words.task * len(prior) + words.word, return_inverse=True, return_counts=True
    )
    repeats, length = repeats[pair][:, None], np.bincount(words.task)[:, None]
    for _ in range(_ROUNDS):
        counts = words.counts(topic, len(prior)) + prior
        others = counts[words.word] - repeats * topic[words.task]
        score = _sums(words.task, np.log(others), words.tasks) - length * np.log(
            counts.sum(axis=0) - length * topic
        )
        score += np.log((topic.sum(axis=0) - topic + 1) / (words.tasks - 1 + topic.shape[1]))
        # Half steps, since all tasks move at once and could swap places for ever.
        topic = (topic + np.exp(score - np.logaddexp.reduce(score, axis=1, keepdims=True))) / 2
    # The variational bound on the log evidence.
    entropy = -(topic * np.log(topic + 1e-300)).sum()
    sizes = _log_draws(topic.sum(axis=0)[:, None], np.ones((topic.shape[1], 1)))
    return _log_draws(words.counts(topic, len(prior)), prior) + sizes + entropy, topic


def _log_draws(counts: np.ndarray, prior: np.ndarray) -> float:
    """The log chance of each column's draws, under a Dirichlet prior."""
    log_gamma = np.vectorize(math.lgamma, otypes=[float])
    cells = log_gamma(counts + prior) - log_gamma(prior)
    return float(cells.sum() - (log_gamma(counts.sum(axis=0) + prior.sum()) - log_gamma(prior.sum())).sum())
