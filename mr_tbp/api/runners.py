"""Engines by the name of their runner. mrjob is loaded only for those that need it."""

import inspect
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mr_tbp.engines.embedded import Embedded
from mr_tbp.engines.engine import Engine
from mr_tbp.errors import InputError

if TYPE_CHECKING:
    from mr_tbp.engines.mapreduce.runner import Runner

_MRJOB_RUNNERS = {
    "inline": ("simulated", "Inline"),
    "local": ("simulated", "Local"),
    "hadoop": ("hadoop", "Hadoop"),
    "emr": ("emr", "Emr"),
    "spark": ("spark", "Spark"),
}
_ENGINE_OPTIONS = "work_dir", "block_size", "reducers"


def open_engine(
    runner: str, options: dict[str, Any], output: str | None = None, earlier: dict[str, Any] | None = None
) -> Engine:
    """`earlier` is the `bookmark` of the run to resume."""
    if runner == "embedded":
        return _create(Embedded, runner, options)
    from mr_tbp.engines.mapreduce.engine import MapReduce

    own = {name: options[name] for name in _ENGINE_OPTIONS if name in options}
    return MapReduce(_runner(runner, options), output, earlier, **own)


def dry_run(runner: str, options: dict[str, Any], output: str) -> dict[str, Any]:
    """What a run on EMR would create. Nothing is asked of AWS."""
    if runner != "emr":
        raise InputError("--dry-run is for --runner emr")
    emr: Any = _runner(runner, options)
    return dict(emr.describe(emr.work_dir(options.get("work_dir"), output)))


def use_region(runner: str, options: dict[str, Any]) -> None:
    """Make the rest of the command use S3 in the region that EMR's settings name."""
    if runner == "emr":
        _runner(runner, options)


def _runner(name: str, options: dict[str, Any]) -> "Runner":
    if name not in _MRJOB_RUNNERS:
        raise InputError(
            f"there is no runner {name!r}; the runners are embedded, {', '.join(_MRJOB_RUNNERS)}"
        )
    module, kind = _MRJOB_RUNNERS[name]
    rest = {option: value for option, value in options.items() if option not in _ENGINE_OPTIONS}
    return _create(getattr(import_module(f"mr_tbp.engines.mapreduce.{module}"), kind), name, rest)


def _create(kind: Any, runner: str, options: dict[str, Any]) -> Any:
    for name in options.keys() - inspect.signature(kind).parameters.keys():
        raise InputError(f"--{name.replace('_', '-')} does not apply to --runner {runner}")
    return kind(**options)
