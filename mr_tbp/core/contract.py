"""What a model is. Its functions are pure, and know nothing of where they run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.names import NameIndex
from mr_tbp.core.numbering import add_rows
from mr_tbp.core.summary import ClaimSummary

NORMAL_975 = 1.959964  # Standard deviations to either end of a 95% interval.
PART_MARK = "@"  # A model that keeps a table once for each part of the claims numbers it: `bias@2`.

Tables = dict[str, np.ndarray]
Arrays = tuple[np.ndarray, ...]  # Related arrays, as one argument of a kernel.
Columns = dict[str, Any]  # NumPy arrays or Polars series of one length.
_WAITING = 4  # Times the rows of a sparse sum that may wait to be added to it.
_CHUNK_ROWS = 16_384  # Workers at a time, so that temporary arrays stay in the cache.


def take(tables: Tables, rows: np.ndarray | slice) -> Tables:
    """A slice gives views."""
    return {
        name: table[rows] if isinstance(rows, slice) else table.take(rows, 0)
        for name, table in tables.items()
    }


def in_chunks(step: Callable[[slice], Tables], count: int, each: Callable[..., Any] = map) -> Tables:
    """Tables of `count` rows, which `step` makes some at a time. `each` may be a threaded `map`."""
    whole: Tables = {}
    chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, count or 1, _CHUNK_ROWS)]
    for chunk, part in zip(chunks, each(step, chunks), strict=True):
        for name, table in part.items():
            if name not in whole:
                whole[name] = np.empty((count, *table.shape[1:]), table.dtype)
            whole[name][chunk] = table
    return whole


@dataclass(frozen=True)
class Parameters:
    workers: Tables  # One row per worker.
    shared: Tables

    def take(self, rows: np.ndarray | slice) -> "Parameters":
        return Parameters(take(self.workers, rows), self.shared)


@dataclass(frozen=True)
class Keyed:
    """A sparse table, such as one row per pair of workers. Adding sums the rows of equal key."""

    keys: np.ndarray
    values: np.ndarray

    def __add__(self, other: "Keyed") -> "Keyed":
        return Keyed.sum([self, other])

    @staticmethod
    def sum(parts: list["Keyed"]) -> "Keyed":
        keys = np.concatenate([part.keys for part in parts])
        order = np.argsort(keys, kind="stable")  # It merges runs that are in order already.
        keys, first = keys[order], np.ones(len(keys), bool)
        first[1:] = keys[1:] != keys[:-1]
        values = np.concatenate([part.values for part in parts], dtype=np.float64)[order]
        return Keyed(keys[first], np.add.reduceat(values, np.flatnonzero(first)))


Totals = dict[str, Any]  # float64 arrays, floats, or `Keyed` tables.
Round = Callable[[Parameters], tuple[Tables, Totals]]  # One map and reduce over all the claims.


def add_totals(parts: Iterable[Totals]) -> Totals:
    """Sparse tables wait until they outweigh their sum so far, so that it is not sorted again for each."""
    sums: Totals = {}
    waiting: dict[str, list[Keyed]] = {}
    for part in parts:
        for name, value in part.items():
            if not isinstance(value, Keyed):
                sums[name] = sums[name] + value if name in sums else value
                continue
            tables = waiting[name] = [*waiting.get(name, ()), value]
            if sum(len(table.keys) for table in tables[1:]) > _WAITING * len(tables[0].keys):
                waiting[name] = [Keyed.sum(tables)]
    return sums | {name: Keyed.sum(tables) if tables[1:] else tables[0] for name, tables in waiting.items()}


@dataclass(frozen=True)
class Statistics:
    """float64 tables that engines only ever add. They hold no prior, which adding would multiply."""

    workers: Tables  # One row per worker of the block.
    totals: Totals = field(default_factory=dict)

    def add(self, other: "Statistics", rows: np.ndarray, size: int) -> None:
        """In place, starting from empty tables. The other's workers are at these of our `size` rows."""
        for name, table in other.workers.items():
            if name not in self.workers:
                self.workers[name] = np.zeros((size, *table.shape[1:]))
            add_rows(self.workers[name], rows, table)
        self.totals.update(add_totals([self.totals, other.totals]))


@dataclass(frozen=True)
class Model(ABC):
    """A frozen dataclass whose fields are the user's settings, all with JSON values.

    What a model needs per task (a difficulty, a scale) it solves for inside the E-step,
    so blocks never change and the same code serves new tasks and streams.
    """

    max_rounds: ClassVar[int] = 100  # Defaults for the flags. 0: there is nothing to learn.
    tol: ClassVar[float] = 1e-4
    rounds_truths: ClassVar[bool] = False
    sample_claims: ClassVar[int] = 100_000
    warm_start: ClassVar[bool] = False  # Converge on the sample before the first full round.
    accelerated: ClassVar[bool] = False  # Extrapolate between rounds, on `pack`'s vector.
    task_tables: ClassVar[tuple[str, ...]] = ()  # If given, all that `e_step`, `m_step` and `truths` read.
    several_truths: ClassVar[bool] = False
    joins_spellings: ClassVar[bool] = False  # Whether labels such as Cat and cat support each other.
    reads: ClassVar[tuple[str, ...]] = ()  # Its inputs beside claims and gold: "prior", "task_text".
    judges_anew: ClassVar[bool] = False  # Whether one round on new claims gives their `workers.csv`.
    calibrated: ClassVar[bool] = False  # Whether its error bars or confidences may be taken at face value.

    @abstractmethod
    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        """The start, for `summary.workers`. The sample is bound to the summary's names."""

    @abstractmethod
    def newcomer(self, shared: Tables) -> Tables:
        """The parameters of a worker of whom nothing is known: one row of each table, unstacked."""

    @abstractmethod
    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        """The mapper. `parameters` has the block's workers, in its order."""

    @abstractmethod
    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        """The reducer: some workers' summed statistics give their new tables, row by row."""

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        """Update the shared tables after a round. `parameters` has every worker's new tables."""
        return parameters

    def conclude(self, parameters: Parameters, summary: ClaimSummary, run: Round) -> Parameters:
        """What is learned once, after the last round of a batch fit. `run` makes one more round."""
        return parameters

    def for_judging(self, parameters: Parameters) -> Parameters:
        """The parameters under which a round measures the workers against the final answers."""
        return parameters

    @abstractmethod
    def truths(self, parameters: Parameters, block: Block) -> Columns:
        """Per task: truth, sd, low, high and difficulty, or truth, confidence and tied.

        Columns left out stay empty. An integer `truth` is a position in `block.labels`.
        `held_out` is a gold task's estimate without its gold, and `probabilities` the soft labels.
        `own_sd` is the part of `sd` that more claims can remove.
        A model with several truths per task adds `task`, each row's task in the block.
        """

    def read_options(self, shared: Tables) -> dict[str, Any]:
        """The reader's options that new claims need under these parameters, such as a scale's grades."""
        return {}

    def objective(self, parameters: Parameters, totals: Totals) -> float | None:
        """The objective at the parameters that gave these totals. Add any log prior here."""
        return float(totals["objective"]) if "objective" in totals else None

    def distance(self, before: Parameters, after: Parameters) -> float:
        """The fit has converged when a round moves it by less than `tol`."""
        moves = (np.abs(after.workers[name] - table) for name, table in before.workers.items())
        return max((float(move.max(initial=0)) for move in moves), default=0.0)

    def pack(self, parameters: Parameters) -> np.ndarray:
        """For acceleration: the parameters as one new, unconstrained vector, in comparable units."""
        raise NotImplementedError

    def unpack(self, vector: np.ndarray, latest: Parameters) -> Parameters:
        """The reverse of `pack`. What the vector lacks comes from `latest`."""
        raise NotImplementedError

    def statistics(self, parameters: Parameters, worker_claims: np.ndarray) -> Statistics:
        """For streams: the sums that would give these parameters, to which new claims are added."""
        raise NotImplementedError

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        """The model's columns of `workers.csv`.

        For several rows per worker, add `worker` (each row's worker, as a position), `property` and `claims`.
        """
        return {name: table for name, table in parameters.workers.items() if table.ndim == 1}

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        """What was learned of the crowd as a whole, for `run.json`."""
        return {}

    def tables(
        self, parameters: Parameters, workers: NameIndex, labels: NameIndex
    ) -> dict[str, pl.DataFrame]:
        """Further output files by name, such as who copies whom."""
        return {}

    def reduce(self, sums: Tables, parameters: Parameters, each: Callable[..., Any] = map) -> Tables:
        """`m_step` for any number of workers, some at a time. `each` may be a threaded `map`."""
        kept: Tables = {}  # The sums that the model keeps as they are.

        def step(rows: slice) -> Tables:
            given = take(sums, rows)
            tables = self.m_step(given, parameters.take(rows))
            kept.update({name: sums[name] for name in given if tables.get(name) is given[name]})
            return {name: table for name, table in tables.items() if name not in kept}

        count = max(map(len, sums.values()), default=0)
        return self.m_step(sums, parameters) if count <= _CHUNK_ROWS else in_chunks(step, count, each) | kept

    def newcomers(self, shared: Tables, count: int) -> Parameters:
        rows = self.newcomer(shared).items()
        return Parameters({name: np.repeat(np.asarray(row)[None], count, 0) for name, row in rows}, shared)

    def adopt(self, parameters: Parameters, rows: np.ndarray) -> Parameters:
        """The parameters at these rows, where -1 stands for a newcomer."""
        new = np.flatnonzero(rows < 0)
        if not len(new):
            return parameters.take(rows)
        if len(new) == len(rows):
            fresh = self.newcomers(parameters.shared, len(rows)).workers
            return Parameters({name: fresh[name] for name in parameters.workers}, parameters.shared)
        adopted, newcomer = parameters.take(rows), self.newcomer(parameters.shared)
        for name, table in adopted.workers.items():
            table[new] = newcomer[name]
        return adopted


@dataclass(frozen=True)
class ItemModel(Model):
    """A model whose results are by item, as in a ranking. An item takes part in tasks of many blocks.

    The items are the fit's labels. Their statistics are totals, and their tables are shared ones,
    with a row per item. One of those is `gold`, and two of the totals are `wins` and `claims`.
    """

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        """There are none by task."""
        return {}

    @abstractmethod
    def items(self, parameters: Parameters) -> Columns:
        """The results, with a row per item."""

    @abstractmethod
    def unscored(self, items: int) -> Tables:
        """The shared tables for so many items, of which nothing is known yet."""

    @abstractmethod
    def for_scoring(self) -> "ItemModel":
        """The model that scores new items under this one's workers, and leaves those as they are."""
