"""The truths that are given: gold, and else the median of the experts' claims."""

from typing import NamedTuple

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns
from mr_tbp.core.experts import experts_in
from mr_tbp.core.names import keys_of
from mr_tbp.core.numbering import sorted_median
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.parts.intervals import student_975

_MOST_TASKS = 5_000  # Enough to correct the crowd by. Each sends a row to the driver in every round.


class Experts(NamedTuple):
    """Per task; NaN where no expert answered."""

    median: np.ndarray
    sd: np.ndarray  # Of that median, from their disagreement.
    claims: np.ndarray


def experts_answers(block: Block, patterns: tuple[str, ...]) -> Experts:
    theirs = experts_in(patterns, block)[block.worker]
    task = block.task[theirs]
    value = np.append(block.value[theirs], np.nan)  # The NaN is for the tasks without an expert to read.
    claims = np.bincount(task, minlength=len(block))
    stop = claims.cumsum()
    median = np.where(claims > 0, sorted_median(value, stop - claims, stop), np.nan)
    squares = np.bincount(task, (value[:-1] - median[task]) ** 2, len(block))
    return Experts(median, np.sqrt(squares / np.maximum(claims * (claims - 1), 1)), claims)


def by_experts(columns: Columns, experts: Experts) -> Columns:
    """The crowd's columns, with the experts' answers where they gave any."""
    half_width = student_975(np.maximum(experts.claims - 1, 1)) * experts.sd
    theirs = {
        "truth": experts.median,
        "low": experts.median - half_width,
        "high": experts.median + half_width,
    }
    theirs |= {"sd": experts.sd, "own_sd": np.zeros(len(half_width))}
    return columns | {name: np.where(experts.claims > 0, theirs[name], columns[name]) for name in theirs}


def known_share(summary: ClaimSummary, sample: Block, patterns: tuple[str, ...]) -> np.ndarray:
    """The share of the known truths to learn from."""
    answered = (experts_answers(sample, patterns).claims > 0).mean() if patterns else 0.0
    return np.array(min(1.0, _MOST_TASKS / (summary.counts.gold + answered * summary.counts.tasks + 1)))


def known_tasks(block: Block, patterns: tuple[str, ...], share: float) -> tuple[np.ndarray, ...]:
    """The tasks to learn from, their keys and their truths. Keys are random, so the lowest are a sample."""
    truth = block.gold
    if patterns:
        experts = experts_answers(block, patterns)
        truth = np.where(np.isnan(truth) & (experts.claims < block.sizes), experts.median, truth)
    tasks = np.flatnonzero(~np.isnan(truth))
    keys = keys_of(block.tasks["task"].gather(tasks).cast(str))
    chosen = keys <= share * 2.0**64
    return tasks[chosen], keys[chosen], truth[tasks[chosen]]
