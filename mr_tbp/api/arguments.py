"""The arguments that every estimator takes, and the plan that they make."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Self

from mr_tbp import catalog
from mr_tbp.api.messages import in_python_terms
from mr_tbp.api.plan import Plan
from mr_tbp.core.contract import Model
from mr_tbp.errors import InputError
from mr_tbp.io.read.options import ReadOptions

Name = str | int  # Of a column or a worker.


@dataclass(kw_only=True, eq=False, repr=False)
class Arguments:
    """The arguments that every model takes. All are keywords, and each is an attribute.

    Parameters
    ----------
    type
        What the labels are, such as "numeric" or "categorical". None: as the model and the labels show.
    max_rounds
        Stop after this many rounds. None: the model's own limit.
    tol
        Stop when a round changes the fit by less. 0 runs every round. None: the model's own.
    round
        Whether to round the truths to whole numbers. None: as the model does.
    half_life
        For `partial_fit`: a claim counts half once its worker has made this many more.
    expert
        Workers who define what is right, as ids or patterns such as "dr_*". For `TBP` and `Consensus`.
    runner
        Where the fit runs: "embedded", "inline", "local", "hadoop", "emr" or "spark".
    runner_options
        The runner's settings. The embedded one takes `threads`, `block_size`, and `memory` in bytes.
    task
        The column that names the task, or a list of columns. None: found by its name.
    worker
        The column that names the worker. None: found by its name.
    label
        The column that holds the claim. A list, or a pattern such as "q*", gives a property each.
    property
        The column that says which property of the task is claimed.
    wide
        Whether there is a row per task and a column per worker.
    sheet
        The sheet of a workbook.
    decimal
        The decimal mark of numbers in text, "." or ",". None: as the numbers show.
    missing
        Labels that mean no answer, in place of NA, n/a, null and NaN.
    encoding
        Of text files, such as "cp1252". None: UTF-8.
    skip_bad_rows
        Whether to go on past bad rows. `run_` counts them, and `tables_["rejected"]` lists them.
    ignore_gold
        Whether to leave out the gold inside a platform's export.
    worker_per
        Where no column names the worker: "file", "sheet" or "row".
    split
        What stands between several labels in a cell. "" keeps every cell whole.
    order
        For ratings: the grades from lowest to highest, as a list or with commas between them.
    case
        Whether Cat and cat are one class, "lower", or two, "keep". None: such labels are an error.
    """

    name: ClassVar[str]  # The model's, in the catalog.

    type: str | None = None
    max_rounds: int | None = None
    tol: float | None = None
    round: bool | None = None
    half_life: float | None = None
    expert: Name | Sequence[Name] | None = None
    runner: str = "embedded"
    runner_options: dict[str, Any] | None = None

    task: Name | Sequence[Name] | None = None
    worker: Name | None = None
    label: Name | Sequence[Name] | None = None
    property: Name | None = None
    wide: bool = False
    sheet: str | None = None
    decimal: str | None = None
    missing: Sequence[str] | None = None
    encoding: str | None = None
    skip_bad_rows: bool = False
    ignore_gold: bool = False
    worker_per: str | None = None
    split: str | None = None
    order: str | Sequence[object] | None = None
    case: str | None = None

    def __post_init__(self) -> None:
        with in_python_terms():
            catalog.create(self.name, self._settings())
            self._reading()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments by name, as in scikit-learn."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **arguments: Any) -> Self:
        """Change some arguments. They take effect at the next `fit`."""
        for name in arguments.keys() - self.get_params().keys():
            raise InputError(f"{type(self).__name__} has no argument {name!r}")
        # Tried on a copy, so that a refused value changes nothing.
        trial = object.__new__(type(self))
        vars(trial).update(self.get_params() | arguments)
        Arguments.__post_init__(trial)
        vars(self).update(arguments)
        return self

    def __repr__(self) -> str:
        chosen = ", ".join(f"{name}={value!r}" for name, value in self._chosen().items())
        return f"{type(self).__name__}({chosen})"

    def _chosen(self) -> dict[str, Any]:
        """The arguments that are not at their defaults."""
        pairs = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            field.name: value
            for field, value in pairs
            if (value is not None if field.default is None else value != field.default)
        }

    def _settings(self) -> dict[str, Any]:
        """The chosen arguments that are the model's own."""
        shared = {field.name for field in fields(Arguments)}
        own = {name: value for name, value in self._chosen().items() if name not in shared}
        experts = catalog.expert_patterns(self.expert)
        return own | ({"experts": experts} if experts else {})

    def _plan(self, **inputs: Any) -> Plan:
        for name, value in ("max_rounds", self.max_rounds), ("tol", self.tol):
            if not (value or 0) >= 0:
                raise InputError(f"{name} must be 0 or more, not {value}")
        return Plan(
            self.name,
            self.type,
            self._settings(),
            max_rounds=self.max_rounds,
            tol=self.tol,
            round=self.round,
            runner=self.runner,
            runner_options=self.runner_options or {},
            **inputs,
        )

    def _reading(self) -> ReadOptions:
        return ReadOptions(**{field.name: getattr(self, field.name) for field in fields(ReadOptions)})


def arguments_of(model: Model) -> dict[str, Any]:
    """The arguments that make an estimator of this model."""
    settings = asdict(model)
    experts = settings.pop("experts", ())
    return settings | {"expert": list(experts) or None}
