"""Each model as a class, in the habit of scikit-learn and crowd-kit."""

import os
from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import polars as pl

from mr_tbp import catalog
from mr_tbp.api.fitting import Plan, Run, fitting, load_fit, predicting
from mr_tbp.api.frames import by_class, id_types, to_pandas
from mr_tbp.api.spark import is_spark_frame, spark_truths
from mr_tbp.core.contract import Model
from mr_tbp.core.probabilities import PROBABILITIES, probability_rows
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource, ReadOptions
from mr_tbp.io.write.folder import check_names
from mr_tbp.results.tables import in_input_order, truth_columns, worker_results
from mr_tbp.storage.atomic import replacing
from mr_tbp.storage.fit import FILE_NAME, Fit

if TYPE_CHECKING:
    import pandas as pd

    from mr_tbp.engines.mapreduce.spark_frames import SparkTruths

_DEFAULTS: dict[str, Any] = {
    "type": None,
    "max_rounds": None,
    "tol": None,
    "round": None,
    "half_life": None,
    "expert": None,
    "runner": "embedded",
    "runner_options": None,
}
_READING = {field.name for field in fields(ReadOptions)}


class NotFitted(InputError, AttributeError):
    """So that `hasattr(model, "workers_")` tells whether there is a fit."""


class Estimator:
    """Claims are a pandas, Polars or Arrow table, a path, or a list of paths.

    Keyword arguments are the flags' names: the model's own (`levels`), the reader's (`task`,
    `worker`, `label`), and `type`, `max_rounds`, `tol`, `round`, `half_life`, `expert`, `runner` and
    `runner_options`. Each is an attribute. After `fit` there are `truths_`, `workers_` and `run_`.
    """

    name: ClassVar[str]
    half_life: float | None

    def __init_subclass__(cls) -> None:
        names = {entry.class_name: name for name, entry in catalog.MODELS.items()}
        cls.name = names.get(cls.__name__) or cls.name

    def __init__(self, **arguments: Any) -> None:
        self._defaults = _DEFAULTS | asdict(ReadOptions()) | _arguments(catalog.create(self.name, {}))
        self._fit: Fit | None = None
        self._results: pl.DataFrame | None = None
        self._spark: SparkTruths | None = None
        self._types: dict[str, Any] = {}
        self.run_: dict[str, Any] = {}
        vars(self).update(self._defaults)
        self.set_params(**arguments)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults}

    def set_params(self, **arguments: Any) -> Self:
        """They take effect at the next `fit`."""
        catalog.create(self.name, _settings(arguments))
        ReadOptions(**{name: arguments[name] for name in _READING & arguments.keys()})
        vars(self).update(arguments)
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self._chosen().items())})"

    def _chosen(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.get_params().items()
            if (value is not None if self._defaults[name] is None else value != self._defaults[name])
        }

    @property
    def _plan(self) -> Plan:
        given = self.get_params()
        for name in "max_rounds", "tol":
            if not (given[name] or 0) >= 0:
                raise InputError(f"{name} must be 0 or more, not {given[name]}")
        return Plan(
            self.name,
            given["type"],
            _settings(self._chosen()),
            **{name: given[name] for name in ("max_rounds", "tol", "round", "runner")},
            runner_options=given["runner_options"] or {},
        )

    @property
    def _reading(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in _READING})

    def fit(self, claims: Any, gold: Any = None, task_text: Any = None, prior: Any = None) -> Self:
        """`gold` has task and truth. `prior` has a classifier's probabilities, as tasks by classes."""
        with fitting(
            self._open(claims), replace(self._plan, gold=gold, task_text=task_text, prior=prior)
        ) as run:
            stays = is_spark_frame(claims) and run.plan.runner == "spark"
            self._spark = spark_truths(run.engine, run.fit) if stays else None
            self._fit, self._results = run.fit, None if stays else _collect(run)
            self._types = id_types(run.claims.source, self._reading)
            self.run_ = run.record()
        return self

    def fit_predict(
        self, claims: Any, gold: Any = None, task_text: Any = None, prior: Any = None
    ) -> "pd.Series":
        """The truths by task."""
        self.fit(claims, gold, task_text, prior)
        return to_pandas(self._truths().select("task", "truth"), self._types)["truth"]

    def partial_fit(self, claims: Any) -> Self:
        """Learn from some more whole tasks, on the engine of `mr-tbp stream`. `truths_` is theirs."""
        from mr_tbp.api.streaming import partial_fit

        self._spark = None
        self._fit, results = partial_fit(self._fit, self._open(claims), self._plan, self.half_life)
        self._results, self._types = _kept(results, self._fit.kind), id_types(claims, self._reading)
        return self

    def predict(self, claims: Any, task_text: Any = None, prior: Any = None) -> "pd.Series":
        """The truths of new claims under the fitted parameters. New workers count as average."""
        return self.predict_table(claims, task_text, prior)["truth"]

    def predict_table(self, claims: Any, task_text: Any = None, prior: Any = None) -> "pd.DataFrame":
        """As `predict`, with all the columns of `truths_`."""
        with predicting(
            self._open(claims), self._fitted(), replace(self._plan, task_text=task_text, prior=prior)
        ) as run:
            return to_pandas(
                _collect(run).drop(PROBABILITIES, strict=False), id_types(run.claims.source, self._reading)
            )

    def predict_proba(self, claims: Any, task_text: Any = None, prior: Any = None) -> "pd.DataFrame":
        """As `predict`, but each class's probability: a table of tasks by classes."""
        with predicting(
            self._open(claims), self._fitted(), replace(self._plan, task_text=task_text, prior=prior)
        ) as run:
            return self._by_class(_collect(run), id_types(run.claims.source, self._reading))

    def transform(self, claims: Any, task_text: Any = None, prior: Any = None) -> Any:
        """As `predict_table`, from a Spark DataFrame to a Spark DataFrame."""
        if not is_spark_frame(claims):
            raise InputError("transform takes a Spark DataFrame; for other claims, use predict_table")
        plan = replace(self._plan, task_text=task_text, prior=prior, runner="spark")
        with predicting(self._open(claims), self._fitted(), plan) as run:
            return spark_truths(run.engine, run.fit).to_spark(id_types(run.claims.source, self._reading))

    def to_spark(self) -> Any:
        """`truths_` as a Spark DataFrame, after a fit of one. They do not pass through the driver."""
        if not self._spark:
            raise NotFitted("to_spark follows the fit of a Spark DataFrame")
        return self._spark.to_spark(self._types)

    def fit_predict_proba(
        self, claims: Any, gold: Any = None, task_text: Any = None, prior: Any = None
    ) -> "pd.DataFrame":
        """`probas_`, after a fit."""
        return self.fit(claims, gold, task_text, prior).probas_

    @property
    def probas_(self) -> "pd.DataFrame":
        """Soft labels: each class's probability, as a table of tasks by classes."""
        return self._by_class(self._truths(), self._types)

    def _by_class(self, results: pl.DataFrame, types: dict[str, Any]) -> "pd.DataFrame":
        if PROBABILITIES not in results.columns:
            raise NotFitted(f"{self.name} gives no probabilities of classes; consensus does")
        return by_class(probability_rows(results), self._fitted().labels.names, types)

    @property
    def truths_(self) -> "pd.DataFrame":
        """The columns of `truths.csv`, by task."""
        return to_pandas(self._truths().drop(PROBABILITIES, strict=False), self._types)

    @property
    def workers_(self) -> "pd.DataFrame":
        """The columns of `workers.csv`, by worker."""
        return to_pandas(worker_results(self._fitted()), self._types)

    @property
    def tables_(self) -> "dict[str, pd.DataFrame]":
        """The model's further output files by name, such as `accu-copy`'s copiers."""
        fit = self._fitted()
        tables = fit.model.tables(fit.parameters, fit.workers, fit.labels)
        return {name: to_pandas(table, {}).reset_index() for name, table in tables.items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameter file, which `mr_tbp.load` and `--from` read."""
        target = Path(path)
        if target.is_dir():
            check_names(target, [FILE_NAME], [])
            target /= FILE_NAME
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as draft:
            self._fitted().write(draft)

    def _truths(self) -> pl.DataFrame:
        if self._results is None and self._spark:
            self._results = _joined(self._spark.frames(), self._fitted().kind)
        if self._results is None:
            raise NotFitted("there are no truths yet: call fit, or predict on a loaded model")
        return self._results

    def _fitted(self) -> Fit:
        if self._fit is None:
            raise NotFitted(f"this {type(self).__name__} is not fitted yet")
        return self._fit

    def _open(self, claims: Any) -> ClaimSource:
        return ClaimSource([claims] if isinstance(claims, str | os.PathLike) else claims, self._reading)


def _settings(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those that are the model's own."""
    own = {name: value for name, value in arguments.items() if name not in _READING.union(_DEFAULTS)}
    experts = catalog.expert_patterns(arguments.get("expert"))
    return own | ({"experts": experts} if experts else {})


def _arguments(model: Model) -> dict[str, Any]:
    """The reverse of `_settings`."""
    settings = asdict(model)
    experts = settings.pop("experts", ())
    return settings | {"expert": list(experts) or None}


def _collect(run: Run) -> pl.DataFrame:
    return _joined(run.results(detailed=False), run.fit.kind)


def _joined(frames: Iterable[pl.DataFrame], kind: str) -> pl.DataFrame:
    return in_input_order(pl.concat([_kept(frame, kind, "row") for frame in frames], how="diagonal"))


def _kept(results: pl.DataFrame, kind: str, *more: str) -> pl.DataFrame:
    return results.select(*truth_columns(kind), *more, pl.col(f"^{PROBABILITIES}$"))


def load(path: str | os.PathLike[str]) -> Estimator:
    """From `save`'s file, or the output folder of any runner's fit or of a stream."""
    fit = load_fit(os.fspath(path))
    estimator = globals()[type(fit.model).__name__](type=fit.kind, **_arguments(fit.model))
    estimator._fit = fit
    return estimator


# One estimator per model, under the model's own class name.
for _entry in catalog.MODELS.values():
    globals()[_entry.class_name] = type(_entry.class_name, (Estimator,), {"__doc__": _entry.summary})
