"""What the models with a confusion matrix per worker share.

    confusion[worker, label, class]    the chance of giving that label when the truth is that class
    shares[class]                      how common each class is, among `tasks` tasks
    given, met [worker, class]         the worker's claims by their label, and by their task's truth

Where matrices would be too large there are none, and every method falls through to `OneCoin`.
So does a task with a label that the fit has not seen.
"""

import logging
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Parameters, Statistics, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.probabilities import PROBABILITIES, dense_soft_labels
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.classes.one_coin import OneCoin
from mr_tbp.models.parts.candidates import best

MAX_CLASSES = 128
FLOOR = 1e-10  # Of a probability, so that no one claim rules a class out.
_log = logging.getLogger("mr_tbp")


def has_matrices(shared: Tables) -> bool:
    return "shares" in shared


@dataclass(frozen=True)
class ConfusionModel(OneCoin):
    @abstractmethod
    def _typical(self, shared: Tables) -> np.ndarray:
        """A newcomer's matrix."""

    @abstractmethod
    def _matrix_sums(self, parameters: Parameters, block: Block) -> Statistics:
        """The E-step. Its tables include `counts`, and its totals `classes`, as in `matrix_pass.Pass`."""

    @abstractmethod
    def _matrices(self, statistics: Tables, parameters: Parameters) -> np.ndarray:
        """The M-step."""

    @abstractmethod
    def _learn(self, parameters: Parameters, totals: Totals) -> Tables:
        """The shared tables that a round changes."""

    @abstractmethod
    def _posterior(self, parameters: Parameters, block: Block) -> np.ndarray:
        """The probability of each class by task, without using the gold."""

    def _has_room(self, classes: int, workers: int, claims: float) -> bool:
        """Past a few million, the matrices' cells may not far outnumber the claims."""
        fits = classes <= MAX_CLASSES and workers * classes**2 <= np.clip(8 * claims, 2**22, 2**25)
        if not fits:
            _log.warning(
                f"{classes:,} labels and {workers:,} workers are too many for a confusion matrix each, "
                "so each worker gets one accuracy"
            )
        return fits

    def _start(self, classes: int) -> Tables:
        """The shared tables."""
        wrong = np.array(max(classes - 1.0, 1.0))
        start = {"wrong": wrong, "shares": np.full(classes, 1 / classes), "tasks": np.array(0.0)}
        return self._coin_start(wrong) | start

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        classes = len(summary.labels)
        workers = max(len(summary.workers), summary.all_workers)
        if summary.open_answers or not self._has_room(classes, workers, summary.counts.claims):
            return super().initialise(summary, sample)
        return self.newcomers(self._start(classes), len(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        if not has_matrices(shared):
            return super().newcomer(shared)
        none = np.zeros(len(shared["shares"]))
        return super().newcomer(shared) | {"confusion": self._typical(shared), "given": none, "met": none}

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        step = self._matrix_sums if has_matrices(parameters.shared) else super().e_step
        return step(parameters, block)

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        if not has_matrices(parameters.shared):
            return super().m_step(statistics, parameters)
        counts = statistics["counts"]
        given, met = np.einsum("wlc->wl", counts), np.einsum("wlc->wc", counts)
        record = {"right": np.einsum("wcc->w", counts), "claims": np.einsum("wl->w", given)}
        tables = {"confusion": self._matrices(statistics, parameters), "given": given, "met": met}
        return super().m_step(record, parameters) | tables

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        parameters = super().finish(parameters, totals)
        if not has_matrices(parameters.shared):
            return parameters
        learned = {"tasks": np.array(totals["classes"].sum())} | self._learn(parameters, totals)
        return Parameters(parameters.workers, parameters.shared | learned)

    def distance(self, before: Parameters, after: Parameters) -> float:
        """The move in the probabilities behind a typical claim."""
        if not has_matrices(after.shared):
            return super().distance(before, after)
        moves, met = after.workers["confusion"] - before.workers["confusion"], after.workers["met"]
        typical = np.sqrt(np.einsum("wlc,wlc,wc->", moves, moves, met) / met.sum())
        return float(typical + np.abs(after.shared["shares"] - before.shared["shares"]).max())

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        if not has_matrices(parameters.shared):
            return super().truths(parameters, block)
        posterior, classes = self._posterior(parameters, block), block.known_labels.names
        flat = np.ascontiguousarray(posterior).ravel()
        winner, tied = best(flat, np.arange(len(block) + 1) * len(classes))
        chosen = {"truth": classes.gather(winner % len(classes)), "confidence": flat[winner], "tied": tied}
        columns = pl.DataFrame(chosen | {PROBABILITIES: dense_soft_labels(classes, posterior)})
        if (block.label_rows < 0).any():
            unseen = pl.Series(block.sum_by_task((block.label_rows[block.value] < 0).astype(np.int64)) > 0)
            other = super().truths(parameters, block)
            other["truth"] = block.labels.names.gather(other["truth"])
            columns = pl.DataFrame(pl.Series(c.name, other[c.name]).zip_with(unseen, c) for c in columns)
        return columns.to_dict()

    def with_labels(
        self, parameters: Parameters, statistics: Statistics, rows: np.ndarray, count: int
    ) -> tuple[Parameters, Statistics]:
        workers, shared = parameters.workers, parameters.shared
        if not has_matrices(shared):
            return super().with_labels(parameters, statistics, rows, count)
        claims = np.einsum("wlc->w", statistics.workers["counts"])
        if self._has_room(count, len(claims), claims.sum()):
            wider = self._widened(parameters, rows, count)
        else:
            start = self._coin_start(np.array(count - 1.0)) | {"accuracy": shared["accuracy"]}
            wider = Parameters({name: workers[name] for name in self.newcomer(start)}, start)
        return wider, self.statistics(wider, claims)

    def _wider_shared(self, shared: Tables, rows: np.ndarray, count: int) -> Tables:
        shares = np.ones(count)
        shares[rows] += shared["tasks"] * shared["shares"]
        kept = {name: x for name, x in shared.items() if np.ndim(x) == 0 and "wrong" not in name}
        return self._start(count) | kept | {"shares": shares / shares.sum()}

    def _widened(self, parameters: Parameters, rows: np.ndarray, count: int) -> Parameters:
        old, shared = parameters.workers, self._wider_shared(parameters.shared, rows, count)
        new = self.newcomers(shared, len(old["claims"])).workers
        new["given"][:, rows], new["met"][:, rows] = old["given"], old["met"]
        # A newcomer's column counts as one claim beside the worker's record.
        new["confusion"][:, rows[:, None], rows] += old["confusion"] * old["met"][:, None]
        new["confusion"] /= 1 + new["met"][:, None]
        return Parameters(new | {name: old[name] for name in ("accuracy", "right", "claims")}, shared)

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        if not has_matrices(parameters.shared):
            return super().describe(parameters, labels)
        shares = dict(zip(labels.names, parameters.shared["shares"].tolist(), strict=True))
        return {"confusion_matrices": True, "class_shares": shares}

    def tables(
        self, parameters: Parameters, workers: NameIndex, labels: NameIndex
    ) -> dict[str, pl.DataFrame]:
        has = has_matrices(parameters.shared)
        return confusion_rows(parameters.workers["confusion"], workers, labels) if has else {}


def confusion_rows(matrices: np.ndarray, workers: NameIndex, labels: NameIndex) -> dict[str, pl.DataFrame]:
    """`confusion.csv`, from matrices by worker, label and truth."""
    order = workers.names.arg_sort().to_numpy()
    worker, truth, label = np.indices(matrices.shape, np.uint32).reshape(3, -1)
    columns = {
        "worker": workers.names.gather(order).gather(worker),
        "truth": labels.names.gather(truth),
        "label": labels.names.gather(label),
        "probability": matrices[order].transpose(0, 2, 1).ravel(),
    }
    return {"confusion": pl.DataFrame(columns)}
