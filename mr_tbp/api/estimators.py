"""What every model's class can do, in the habit of scikit-learn and crowd-kit."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, Protocol, Self, TypeAlias, TypeVar

import pandas as pd
import polars as pl

from mr_tbp import kinds
from mr_tbp.api.arguments import Arguments
from mr_tbp.api.fitting import fitting, predicting, with_types
from mr_tbp.api.frames import by_class, to_pandas
from mr_tbp.api.messages import for_python, in_python_terms
from mr_tbp.api.outcome import Outcome
from mr_tbp.api.platforms import refuse_forked, require_posix
from mr_tbp.api.spark import is_spark_frame
from mr_tbp.core.probabilities import PROBABILITIES, probability_rows
from mr_tbp.errors import InputError, NotFitted
from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.io.remote.mirror import Mirror
from mr_tbp.io.write.folder import check_names
from mr_tbp.io.write.outputs import json_ready
from mr_tbp.report.analysis import analysis_of
from mr_tbp.report.evaluation import Evaluation
from mr_tbp.report.folder import Folder
from mr_tbp.report.summary import summary
from mr_tbp.results.tables import truth_columns, worker_results
from mr_tbp.storage.atomic import replacing
from mr_tbp.storage.fit import FILE_NAME, Fit


class ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


FilePath: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = pd.DataFrame | pd.Series | pl.DataFrame | pl.LazyFrame | ArrowTable | Mapping[Any, Any]
Claims: TypeAlias = Table | FilePath | Sequence[FilePath] | Sequence[Mapping[str, Any]]
ByTask: TypeAlias = Table | FilePath

_P = ParamSpec("_P")
_R = TypeVar("_R")


def public(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Marks what users call. Its messages then name arguments, not flags, and it refuses to run in a fork."""

    @wraps(function)
    def guarded(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        refuse_forked()
        with in_python_terms():
            return function(*args, **kwargs)

    return guarded


class Estimator(Arguments):
    """The base of every model's class.

    Claims are rows of task, worker and label: a pandas, Polars, Arrow, DuckDB or Spark table, a path, or
    a list of paths. Results are pandas tables in the order of the input, with ids and classes in the types
    that they came in.
    """

    _outcome: Outcome | None = None

    @public
    def fit(
        self,
        claims: Claims,
        gold: ByTask | None = None,
        task_text: ByTask | None = None,
        prior: ByTask | None = None,
    ) -> Self:
        """Learn about the workers and find the truths. Gives the model itself.

        Parameters
        ----------
        claims
            A table, a path (which may be a folder or a glob, on S3 or HDFS too), or a list of paths.
        gold
            Known truths: a table or file of task and truth, or a series or dict by task.
        task_text
            Each task's wording, in the same forms, for a model that reads it.
        prior
            A classifier's probabilities, as a table or file of tasks by classes, for a model that reads it.
        """
        with fitting(self._open(claims), self._plan(gold=gold, task_text=task_text, prior=prior)) as run:
            stays = is_spark_frame(claims) and run.plan.runner == "spark"
            self._outcome = Outcome.on_spark(run) if stays else Outcome.of(run)
        return self

    def fit_predict(
        self,
        claims: Claims,
        gold: ByTask | None = None,
        task_text: ByTask | None = None,
        prior: ByTask | None = None,
    ) -> pd.Series:
        """`fit`, and then the truths by task."""
        self.fit(claims, gold, task_text, prior)
        return _truths(self._fitted(), only_truth=True)["truth"]

    def fit_predict_proba(
        self,
        claims: Claims,
        gold: ByTask | None = None,
        task_text: ByTask | None = None,
        prior: ByTask | None = None,
    ) -> pd.DataFrame:
        """`fit`, and then `probas_`."""
        return self.fit(claims, gold, task_text, prior).probas_

    @public
    def partial_fit(self, claims: Claims) -> Self:
        """Learn from some more whole tasks, as `mr-tbp stream` does. `truths_` is then those tasks'."""
        require_posix("partial_fit")
        from mr_tbp.api.streaming import partial_fit

        source, earlier = self._open(claims), self._outcome.fit if self._outcome else None
        fit, results = partial_fit(earlier, source, self._plan(), self.half_life)
        self._outcome = Outcome(with_types(fit, source), held=results, reader_tables=source.tables())
        return self

    def predict(
        self, claims: Claims, task_text: ByTask | None = None, prior: ByTask | None = None
    ) -> pd.Series:
        """The truths of new claims, by task. Nothing is learned, and a new worker counts as average."""
        return self.predict_table(claims, task_text, prior)["truth"]

    @public
    def predict_table(
        self, claims: Claims, task_text: ByTask | None = None, prior: ByTask | None = None
    ) -> pd.DataFrame:
        """As `predict`, with all the columns of `truths_`."""
        return _truths(self._predicted(claims, task_text, prior))

    @public
    def predict_proba(
        self, claims: Claims, task_text: ByTask | None = None, prior: ByTask | None = None
    ) -> pd.DataFrame:
        """As `predict`, with each class's probability: a table of tasks by classes."""
        return self._by_class(self._predicted(claims, task_text, prior))

    @public
    def transform(self, claims: Any, task_text: ByTask | None = None, prior: ByTask | None = None) -> Any:
        """As `predict_table`, from a Spark DataFrame to a Spark DataFrame."""
        if not is_spark_frame(claims):
            raise InputError("transform takes a Spark DataFrame; for other claims, use predict_table")
        plan = replace(self._plan(task_text=task_text, prior=prior), runner="spark")
        with predicting(self._open(claims), self._fit, plan) as run:
            return Outcome.on_spark(run).to_spark()

    @public
    def to_spark(self) -> Any:
        """`truths_` as a Spark DataFrame, after a fit of one. They do not pass through the driver."""
        return self._fitted().to_spark()

    @property
    @public
    def truths_(self) -> pd.DataFrame:
        """The columns of `truths.csv`, by task."""
        return _truths(self._fitted())

    @property
    @public
    def probas_(self) -> pd.DataFrame:
        """Soft labels: each class's probability, as a table of tasks by classes."""
        return self._by_class(self._fitted())

    @property
    @public
    def workers_(self) -> pd.DataFrame:
        """The columns of `workers.csv`, by worker."""
        return to_pandas(worker_results(self._fit), self._fitted().types)

    @property
    @public
    def tables_(self) -> dict[str, pd.DataFrame]:
        """The further output files by name, such as `confusion`, `copiers` or `rejected`."""
        outcome = self._fitted()
        return {
            name: to_pandas(table, outcome.types).reset_index() for name, table in outcome.tables().items()
        }

    @property
    def run_(self) -> dict[str, Any]:
        """The content of `run.json`: settings, counts and convergence. Empty before a `fit`."""
        return self._outcome.record if self._outcome else {}

    @public
    def evaluate(self, truth: ByTask | None = None) -> dict[str, Any]:
        """Score the truths beside simple baselines. Gives what `mr-tbp evaluate --json` prints.

        Parameters
        ----------
        truth
            Known truths, in any form that `gold` takes. Tasks that the fit had as gold are left out.
            None: score on those gold tasks, by the answers that the fit would have given without them.
        """
        with self._judged().as_folder() as folder:
            return json_ready(self._evaluation(folder, truth))

    @public
    def report(
        self,
        path: FilePath = "report.html",
        truth: ByTask | None = None,
        since: "Estimator | FilePath | None" = None,
    ) -> str:
        """Write one offline HTML page of findings, and give its path.

        Parameters
        ----------
        path
            The file, or a folder for `report.html`, on S3 or HDFS too. Only an earlier report is replaced.
        truth
            Known truths to score against.
        since
            An earlier fitted model, or its output folder, to show what changed.
        """
        from mr_tbp.report.page import page

        with self._judged().as_folder() as folder, _as_folder(since) as earlier:
            text = page(folder, None if truth is None else self._evaluation(folder, truth), earlier)
            return folder.save_report(text, os.fspath(path))

    @public
    def next_claims(self, budget: int) -> pd.DataFrame:
        """Which tasks should get more claims, the most urgent first, as `mr-tbp next` prints them.

        Parameters
        ----------
        budget
            How many claims there are to share out.
        """
        with self._judged().as_folder() as folder:
            return to_pandas(analysis_of(folder).advise(_count("budget", budget)).tasks, self._fitted().types)

    @public
    def tasks_to_check(self, count: int, seed: int = 0) -> pd.DataFrame:
        """A fair sample of tasks for an expert to settle as gold, with a `truth` to fill in.

        Parameters
        ----------
        count
            How many tasks to draw.
        seed
            Another gives another draw.
        """
        with self._judged().as_folder() as folder:
            return to_pandas(analysis_of(folder).to_check(_count("count", count), seed), self._fitted().types)

    @public
    def summary(self) -> str:
        """The report's findings in a few lines, as `mr-tbp fit` ends with them."""
        with self._judged().as_folder() as folder:
            lines = summary(folder.path).splitlines()
            return for_python("\n".join(line for line in lines if str(folder.path) not in line))

    @public
    def write(self, folder: FilePath, format: str = "csv") -> None:
        """Write the output folder of `mr-tbp fit`, on this machine.

        Parameters
        ----------
        folder
            It is made if need be. Only files that mr_tbp wrote are replaced.
        format
            Of the tables: "csv", "parquet" or "jsonl".
        """
        if format not in ("csv", "parquet", "jsonl"):
            raise InputError(f"format takes 'csv', 'parquet' or 'jsonl', not {format!r}")
        self._judged().write(_local(folder), format)

    @public
    def save(self, path: FilePath, truths: bool = True) -> None:
        """Write one file, which `mr_tbp.load` and the command's `--from` read. Nothing is pickled.

        Parameters
        ----------
        path
            The file, or an existing folder for `parameters.npz`.
        truths
            Whether to keep the tasks' results too. Without them the file has only what `predict` needs.
            The claims themselves are never kept.
        """
        fit, target = self._fitted().saved(truths), _local(path)
        if target.is_dir():
            check_names(target, [FILE_NAME], [])
            target /= FILE_NAME
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as draft:
            fit.write(draft)

    @property
    def _fit(self) -> Fit:
        return self._fitted().fit

    def _fitted(self) -> Outcome:
        if self._outcome is None:
            raise NotFitted(f"this {type(self).__name__} is not fitted yet")
        return self._outcome

    def _judged(self) -> Outcome:
        if not self._fitted().record:
            raise NotFitted("this needs the results of `fit`, which this model does not have")
        if self._fitted().spark:
            raise NotFitted("a Spark DataFrame's fit keeps only the truths; for this, fit its files instead")
        return self._fitted()

    def _open(self, claims: Claims) -> ClaimSource:
        return ClaimSource([claims] if isinstance(claims, str | os.PathLike) else claims, self._reading())

    def _predicted(self, claims: Claims, task_text: ByTask | None, prior: ByTask | None) -> Outcome:
        with predicting(self._open(claims), self._fit, self._plan(task_text=task_text, prior=prior)) as run:
            return Outcome.of(run, detailed=False)

    def _by_class(self, outcome: Outcome) -> pd.DataFrame:
        if PROBABILITIES not in outcome.results().columns:
            raise NotFitted(f"{self.name} gives no probabilities of classes")
        classes = kinds.named(outcome.fit.kind).classes(outcome.fit.labels.names)
        return by_class(probability_rows(outcome.results()), classes, outcome.types)

    def _evaluation(self, folder: Folder, truth: ByTask | None) -> Evaluation:
        with Mirror() as mirror:
            try:
                spelling = {"decimal": self.decimal, "missing": self.missing, "encoding": self.encoding}
                return analysis_of(folder).evaluate(mirror.copy(truth), **spelling)
            except InputError as error:
                if truth is None or isinstance(truth, str | os.PathLike):
                    raise
                raise InputError(str(error).replace(str(truth), "`truth`")) from None


def _truths(outcome: Outcome, only_truth: bool = False) -> pd.DataFrame:
    columns = truth_columns(outcome.fit.kind)
    return to_pandas(
        outcome.results().select([columns[0], "truth"] if only_truth else columns), outcome.types
    )


def _as_folder(run: Estimator | FilePath | None) -> AbstractContextManager[Folder | None]:
    if isinstance(run, Estimator):
        return run._judged().as_folder()
    return nullcontext(None if run is None else Folder(os.fspath(run)))


def _count(name: str, value: int) -> int:
    if not 1 <= value <= 10**12 or value % 1:
        raise InputError(f"{name} must be a whole number from 1 to 10**12, not {value!r}")
    return int(value)


def _local(path: FilePath) -> Path:
    if "://" in str(path):
        raise InputError(f"{path} is not on this machine; write it here, and then copy it")
    return Path(path)
