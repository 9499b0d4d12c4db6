"""The last step of a fit with gold or experts: the known tasks come to the driver, and teach a correction."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from mr_tbp.core.block import Block, join
from mr_tbp.core.contract import Parameters, Statistics
from mr_tbp.core.experts import is_expert
from mr_tbp.core.names import keys_of
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.consensus import correction, estimates
from mr_tbp.models.consensus.evidence import Evidence
from mr_tbp.models.consensus.known import from_experts
from mr_tbp.models.consensus.options import Options

_MOST_TASKS = 2_000  # More would hardly move the few coefficients.
_MOST_CELLS = 20_000  # Tasks times columns, which sets the cost.
_FOLDS = 10
_MAPPED = 10  # The classes that the map has: the commonest on the known tasks.
_WEIGHTED = 64  # The workers who get a weight: the busiest on them.
_SUPPORT = 2  # A class may win unclaimed if it was the unclaimed truth of this many known tasks.

EStep = Callable[[Parameters, Block], Statistics]


def share_to_collect(summary: ClaimSummary, experts: Sequence[str]) -> float:
    """The share of the known tasks, or 0 if there are none. It errs high, as experts may share tasks."""
    known = round(summary.counts.gold + summary.worker_claims[is_expert(experts, summary.workers)].sum())
    return min(1.0, 4 * _MOST_TASKS / known) if known else 0.0


def collect(block: Block, tasks: np.ndarray, share: float) -> list[Block]:
    """A random share of these tasks, and the same one on every runner."""
    chosen = np.zeros(len(block), bool)
    chosen[tasks] = keys_of(block.tasks["task"])[tasks] % 2**20 < share * 2**20
    return [block.select(chosen[block.task])] if chosen.any() else []


def calibrated(
    parameters: Parameters,
    summary: ClaimSummary,
    collected: list[Block],
    experts: Sequence[str],
    e_step: EStep,
) -> Parameters:
    """The parameters, with the correction that is learned from the collected tasks."""
    whole = join(sorted(collected, key=lambda part: int(keys_of(part.tasks["task"][:1])[0])))
    whole.bind(summary.workers, summary.labels)
    by_expert = is_expert(experts, whole.workers)
    tasks, truths = _examples(Options.of(whole, parameters.shared), by_expert)
    if not len(tasks):
        return parameters
    # The correction is for tasks that no expert saw.
    block = whole.select(np.isin(whole.task, tasks) & ~by_expert[whole.worker])
    block.bind(summary.workers, summary.labels)
    evidence = Evidence(parameters.take(block.worker_rows), block)
    options, scores = evidence.options, np.empty(evidence.options.shape)
    for start in range(min(_FOLDS, len(tasks))):
        fold = whole.select(np.isin(whole.task, tasks[start::_FOLDS]))
        fold.bind(summary.workers, summary.labels)
        unseen = _without(parameters, fold, e_step, block.worker_rows)
        scores[start::_FOLDS] = Evidence(unseen, block).log_probabilities[start::_FOLDS]

    count, rows = len(options.classes), np.arange(len(tasks))
    truth = options.find(rows, block.labels.names.search_sorted(truths).to_numpy().astype(np.int64))
    met = np.bincount(truth, minlength=options.shape[1]) + options.votes(block.weight).sum(axis=0)
    classes, weighted = _largest(met[:count], _MAPPED), _largest(block.sum_by_worker(), _WEIGHTED)
    examples = correction.Examples(scores, correction.features(evidence, scores, classes, weighted), truth)
    coefficients, held_out = correction.learn(examples, len(classes), len(weighted))
    learned = correction.unpacked(coefficients, classes, block.worker_rows[weighted], len(summary.workers))

    missed = truth[evidence.votes[rows, truth] == 0]
    supported = np.bincount(missed, minlength=count)[:count] >= _SUPPORT
    held_out = evidence.restrained(held_out, supported)
    chosen, _ = options.likeliest(np.exp(held_out - held_out.max(axis=1, keepdims=True)))
    shared = {
        "gold_general": learned.general,
        "gold_classes": classes,
        "gold_map": learned.map,
        "gold_heat": np.array(correction.heat(held_out, chosen, truth)),
        "gold_supported": supported,
        "held_out_tasks": keys_of(block.tasks["task"]),
        "held_out_labels": np.array(options.labels(rows, chosen).to_list(), str),
    }
    return Parameters(parameters.workers | {"gold_weight": learned.workers}, parameters.shared | shared)


def held_out(parameters: Parameters, block: Block, answers: pl.Series, by_experts: np.ndarray) -> pl.Series:
    """The answers without each task's own gold. A task that was not collected has moved the fit little."""
    keys, labels = parameters.shared["held_out_tasks"], parameters.shared["held_out_labels"]
    _, tasks, stored = np.intersect1d(keys_of(block.tasks["task"]), keys, return_indices=True)
    kept = ~np.isin(tasks, by_experts)
    return answers.clone().scatter(tasks[kept], labels[stored[kept]].tolist()) if kept.any() else answers


def _examples(options: Options, by_expert: np.ndarray) -> tuple[np.ndarray, pl.Series]:
    """The tasks that have one truth and a claim by someone who is no expert, and those truths."""
    block, told = options.block, from_experts(options, by_expert)
    clear = (told.shares >= told.shares.max(axis=1, keepdims=True) - 1e-9).sum(axis=1) == 1
    truths = pl.Series([None] * len(block), dtype=pl.String)
    if clear.any():
        truths.scatter(
            told.tasks[clear], options.labels(told.tasks[clear], told.shares[clear].argmax(axis=1))
        )
    if block.has_gold:
        truths = block.tasks["gold"].fill_null(truths)
    usable = truths.is_not_null().to_numpy() & (block.sum_by_task(1.0 * ~by_expert[block.worker]) > 0)
    tasks = np.flatnonzero(usable)[: min(_MOST_TASKS, _MOST_CELLS // options.shape[1])]
    return tasks, truths.gather(tasks)


def _without(parameters: Parameters, fold: Block, e_step: EStep, rows: np.ndarray) -> Parameters:
    """The parameters of the workers at `rows`, with the fold's claims taken out of every sum."""
    workers, shared = parameters.workers, parameters.shared
    own = e_step(parameters.take(fold.worker_rows), fold)
    sums = {name: workers[name].copy() for name in estimates.SUMS}
    for name, table in sums.items():
        table[fold.worker_rows] = np.maximum(table[fold.worker_rows] - own.workers[name], 0)
    tasks = np.maximum(shared["tasks"] * shared["shares"] - own.totals["classes"], 0)
    shared = shared | estimates.crowd_skill(sums) | {"shares": estimates.class_shares(tasks)}
    kept = replace(parameters, workers=workers | sums, shared=shared).take(rows)
    return replace(kept, workers=kept.workers | estimates.workers_from(kept.workers, shared))


def _largest(counts: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.argsort(-counts.round(6), kind="stable")[:most])
