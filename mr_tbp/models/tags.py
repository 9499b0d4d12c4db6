"""The default for sets of tags. Each tag of a task is true or false, and each worker ticks it or not.

    π   `prevalence`: per tag, the share of tasks that have it
    r   `rates`: per worker, the chance of ticking a false tag, and of ticking a true one

    logit P(true) = logit π + Σ over workers of ln (r₁ / r₀) if ticked, else ln ((1 - r₁) / (1 - r₀))

EM finds both. A worker's rates are drawn towards the crowd's, and hold for all tags: with the usual
three workers a task, rates per tag mistake "easy to notice" for "true".
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.logits import sigmoid
from mr_tbp.core.memo import per_block
from mr_tbp.core.names import PROPERTY_SEPARATOR, NameIndex
from mr_tbp.core.probabilities import PROBABILITIES, soft_labels
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.kinds.categories import NO_TAG
from mr_tbp.models.parts.candidates import TIE
from mr_tbp.models.parts.several import check_threshold, describe_rates, gold_rows

MAX_TAGS = 5_000
_LISTED_TAGS = 100  # With more, only the tags that somebody ticked get a probability.
_CELLS = 2**20  # Of tasks by tags, at a time.
_PRECISION = 2.0  # Of the prior on the log odds of a worker's rates.
_FIRST_TICKS, _FIRST_CASES = np.array([0.5, 4.0]), np.array([5.0, 5.0])  # The prior on the crowd's rates.


class Ticks(NamedTuple):
    """A block's answers. An answer is all that one worker said of one task."""

    tags: pl.Series  # The fit's, and then any new ones.
    answer_task: np.ndarray
    answer_worker: np.ndarray
    task: np.ndarray  # Per tick.
    worker: np.ndarray
    tag: np.ndarray
    gold: pl.DataFrame  # task, truth, and its tag or -1.

    @staticmethod
    def of(block: Block, prevalence: np.ndarray) -> "Ticks":
        """The fit's tags are those of its labels that have a `prevalence`."""
        return _ticks(block, block.known_labels, (prevalence > 0).tobytes())


@per_block
def _ticks(block: Block, labels: NameIndex, is_tag: bytes) -> Ticks:
    ticked = (block.labels.names != NO_TAG).to_numpy()[block.value]
    known = labels.names.filter(np.frombuffer(is_tag, bool))
    used = block.labels.names.gather(np.flatnonzero(np.bincount(block.value[ticked])))
    tags = NameIndex.of(pl.concat([known, used]).unique(maintain_order=True))
    # A plain sort is several times quicker than `np.unique`, which hashes.
    answers = np.sort(block.task.astype(np.int64) * len(block.workers) + block.worker)
    answers = answers[np.diff(answers, prepend=-1) > 0]
    gold = gold_rows(block).filter((pl.col("truth") != NO_TAG) | (pl.len().over("task") == 1))
    ticks = block.task[ticked], block.worker[ticked], tags.find(block.labels)[block.value[ticked]]
    gold = gold.with_columns(tag=tags.find(NameIndex.of(gold["truth"])))
    return Ticks(tags.names, *np.divmod(answers, len(block.workers)), *ticks, gold)


@dataclass(frozen=True)
class Tags(Model):
    threshold: float = 0.5  # Tags more probable than this are accepted.

    several_truths: ClassVar[bool] = True
    judges_anew: ClassVar[bool] = True
    tol: ClassVar[float] = 1e-3

    def __post_init__(self) -> None:
        check_threshold(self.threshold)

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        """As if each tag's probability were the share of its task's workers who ticked it."""
        is_tag = (summary.label_claims > 0) & (summary.labels.names != NO_TAG).to_numpy()
        if summary.open_answers or is_tag.sum() > MAX_TAGS:
            raise InputError(f"there are over {MAX_TAGS:,} tags, which is the limit; use --model ltm")
        ticks, workers = Ticks.of(sample, is_tag), sample.claims_by_task
        cells, votes = np.unique(
            ticks.task.astype(np.int64) * len(ticks.tags) + ticks.tag, return_counts=True
        )
        task, tag = np.divmod(cells, max(len(ticks.tags), 1))
        share = votes / workers[task]
        totals = {
            "ticks": np.array([votes @ (1 - share), votes @ share]),
            "cases": np.array([workers.sum() * len(ticks.tags) - votes.sum(), votes.sum()]),
            "true": np.bincount(tag, share, len(ticks.tags)),
            "tasks": len(sample),
        }
        shared = self.finish(Parameters({}, {"prevalence": is_tag * 1.0}), totals).shared
        return self.newcomers(shared, len(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        return {"rates": shared["rates"], "ticks": np.zeros(2)}

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        ticks = Ticks.of(block, parameters.shared["prevalence"])
        belief, true, by_tag = np.empty(len(ticks.task)), np.empty(len(block)), np.zeros(len(ticks.tags))
        for tasks, own, posterior in _posteriors(parameters, block, ticks):
            belief[own] = posterior[ticks.task[own] - tasks.start, ticks.tag[own]]
            true[tasks] = posterior.sum(axis=1)
            by_tag += posterior.sum(axis=0)
        checked = (block.claims_by_task > 1) | (block.gold >= 0)  # A lone answer says nothing of its worker.

        def by_worker(task: np.ndarray, worker: np.ndarray, *states: np.ndarray) -> np.ndarray:
            return np.stack([np.bincount(worker, x * checked[task], len(block.workers)) for x in states], 1)

        true = true[ticks.answer_task]
        sums = {
            "ticks": by_worker(ticks.task, ticks.worker, 1 - belief, belief) * 1.0,
            "cases": by_worker(ticks.answer_task, ticks.answer_worker, len(ticks.tags) - true, true),
        }
        totals = {name: table.sum(axis=0) for name, table in sums.items()}
        known = np.count_nonzero(parameters.shared["prevalence"])
        return Statistics(sums, totals | {"true": by_tag[:known], "tasks": float(len(block))})

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        usual = parameters.shared["rates"]
        strength = _prior_cases(usual)
        rates = (statistics["ticks"] + strength * usual) / (statistics["cases"] + strength)
        return {"rates": rates, "ticks": statistics["ticks"]}

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        prevalence = parameters.shared["prevalence"].copy()
        prevalence[prevalence > 0] = (totals["true"] + 0.5) / (totals["tasks"] + 1)
        rates = (totals["ticks"] + _FIRST_TICKS) / (totals["cases"] + _FIRST_CASES)
        rates = rates if totals["cases"].any() else parameters.shared.get("rates", rates)
        return Parameters(parameters.workers, {"prevalence": prevalence, "rates": rates})

    def distance(self, before: Parameters, after: Parameters) -> float:
        return float(np.sqrt(np.mean(np.log(after.workers["rates"] / before.workers["rates"]) ** 2))) / 10

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        """A tag that nobody ticked is never accepted. A task with no tag gets a row with no truth."""
        ticks, accepted, listed = Ticks.of(block, parameters.shared["prevalence"]), [], []
        for tasks, own, posterior in _posteriors(parameters, block, ticks):
            ticked, chosen = self._ticked_and_chosen(ticks, tasks, own, posterior)
            accepted.append(_cells(chosen, posterior, tasks, ticks.tags))
            shown = ticked | (posterior == 1) | (len(ticks.tags) <= _LISTED_TAGS)
            listed.append(_cells(shown, posterior, tasks, ticks.tags))
            empty = np.flatnonzero(~chosen.any(axis=1))
            none = {"task": empty + tasks.start, "confidence": (1 - posterior[empty]).prod(axis=1)}
            accepted.append(pl.DataFrame(none))
        gold = ticks.gold.select("task", pl.col("truth").replace(NO_TAG, None), confidence=1.0)
        rows = pl.concat(accepted, how="diagonal").join(gold, on="task", how="anti")
        rows, soft = pl.concat([rows, gold]).sort("task", "truth"), pl.concat(listed)
        # A task's probabilities travel on its first row.
        owners, starts = np.unique(soft["task"], return_index=True)
        lists = soft_labels(np.append(starts, len(soft)), soft["truth"], soft["confidence"].to_numpy())
        firsts = pl.DataFrame({"task": owners, PROBABILITIES: lists}).with_columns(first=True)
        rows = rows.with_columns(first=pl.col("task").is_first_distinct(), tied=False)
        rows = rows.join(firsts, on=["task", "first"], how="left", maintain_order="left")
        if block.has_gold:
            held_out = self._held_out(parameters, block, ticks)
            rows = rows.join(held_out, on="task", how="left", maintain_order="left")
        return rows.to_dict() | {"task": rows["task"].to_numpy()}

    def _ticked_and_chosen(
        self, ticks: Ticks, tasks: slice, own: slice, posterior: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        ticked = np.zeros(posterior.shape, bool)
        ticked[ticks.task[own] - tasks.start, ticks.tag[own]] = True
        return ticked, ticked & (posterior > self.threshold + TIE)

    def _held_out(self, parameters: Parameters, block: Block, ticks: Ticks) -> pl.DataFrame:
        """The tags that each gold task's claims alone would give it, listed as its gold is."""
        answer, others = _other_answers(parameters, block, ticks)
        # Each answer stands as a worker of its own, whose rates owe nothing to its task's gold.
        parameters = Parameters(self.m_step(others, parameters), parameters.shared)
        alone = ticks._replace(
            answer_worker=np.arange(len(ticks.answer_task)), worker=answer, gold=ticks.gold.clear()
        )
        found = []
        for tasks, own, posterior in _posteriors(parameters, block, alone):
            _, chosen = self._ticked_and_chosen(ticks, tasks, own, posterior)
            found.append(_cells(chosen & (block.gold[tasks, None] >= 0), posterior, tasks, ticks.tags))
        lists = pl.concat(found).group_by("task").agg(held_out=pl.col("truth").str.join(PROPERTY_SEPARATOR))
        return ticks.gold.select("task").unique().join(lists, on="task", how="left").fill_null(NO_TAG)

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        return describe_rates(parameters.workers["rates"], parameters.workers["ticks"])

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        prevalence, (false, recall) = parameters.shared["prevalence"], parameters.shared["rates"].tolist()
        commonest = np.argsort(-prevalence, kind="stable")[: min(_LISTED_TAGS, np.count_nonzero(prevalence))]
        shares = dict(zip(labels.names.gather(commonest), prevalence[commonest].tolist(), strict=True))
        return {"recall": recall, "false_positive_rate": false, "prevalence": shares}


def _prior_cases(usual: np.ndarray) -> np.ndarray:
    return _PRECISION / (usual * (1 - usual))


def _other_answers(parameters: Parameters, block: Block, ticks: Ticks) -> tuple[np.ndarray, Tables]:
    """Each tick's answer; and for each answer to a gold task, its worker's statistics without it."""
    workers, tags, answers = len(block.workers), len(ticks.tags), len(ticks.answer_task)
    task, gold = ticks.task.astype(np.int64), ticks.gold.filter(pl.col("tag") >= 0)
    answer = np.searchsorted(ticks.answer_task * workers + ticks.answer_worker, task * workers + ticks.worker)
    right = np.isin(task * tags + ticks.tag, gold["task"] * tags + gold["tag"])
    true = np.bincount(gold["task"], minlength=len(block))[ticks.answer_task]
    own_ticks = np.stack([np.bincount(answer, state, answers) for state in (~right, right)], axis=1)

    usual, theirs = parameters.shared["rates"], parameters.take(ticks.answer_worker).workers
    # The cases are not stored, but the M-step can be undone.
    cases = (theirs["ticks"] + _prior_cases(usual) * usual) / theirs["rates"] - _prior_cases(usual)
    ticked = (theirs["ticks"] - own_ticks).clip(0)
    return answer, {
        "ticks": ticked,
        "cases": np.maximum(cases - np.stack([tags - true, true], axis=1), ticked),
    }


def _posteriors(
    parameters: Parameters, block: Block, ticks: Ticks
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Some tasks at a time: those tasks, their ticks, and the table of tasks by tags."""
    false, recall = parameters.workers["rates"].T
    recall = np.maximum(recall, false)  # A tick never counts against its tag.
    log_denial = np.log((1 - recall) / (1 - false))
    evidence = (np.log(recall / false) - log_denial)[ticks.worker]
    log_denial = np.bincount(ticks.answer_task, log_denial[ticks.answer_worker], len(block))
    known = parameters.shared["prevalence"][parameters.shared["prevalence"] > 0]
    prevalence = np.append(
        known, np.full(len(ticks.tags) - len(known), np.median(known) if len(known) else 0.5)
    )
    prior, step = np.log(prevalence / (1 - prevalence)), _CELLS // max(len(ticks.tags), 1)
    for start in range(0, len(block), step):
        tasks = slice(start, min(start + step, len(block)))
        own = slice(*np.searchsorted(ticks.task, [tasks.start, tasks.stop]))
        log_odds = log_denial[tasks, None] + prior
        np.add.at(log_odds, (ticks.task[own] - start, ticks.tag[own]), evidence[own])
        posterior = sigmoid(log_odds)
        if len(ticks.gold):
            gold = ticks.gold.filter(pl.col("task").is_between(start, tasks.stop - 1))
            task, tag = gold["task", "tag"].to_numpy().T
            posterior[task - start] = 0
            posterior[task[tag >= 0] - start, tag[tag >= 0]] = 1
        yield tasks, own, posterior


def _cells(mask: np.ndarray, posterior: np.ndarray, tasks: slice, tags: pl.Series) -> pl.DataFrame:
    task, tag = np.nonzero(mask)
    return pl.DataFrame(
        {"task": task + tasks.start, "truth": tags.gather(tag), "confidence": posterior[mask]}
    )
