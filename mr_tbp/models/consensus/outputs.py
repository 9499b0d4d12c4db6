"""What `consensus` says of the workers and the crowd."""

from typing import Any

import numpy as np
import polars as pl

from mr_tbp.core.contract import Columns, Parameters
from mr_tbp.core.names import NameIndex
from mr_tbp.models.classes.confusion import confusion_rows
from mr_tbp.models.consensus import alike
from mr_tbp.models.parts.label_workers import describe_accuracy

_PRIOR_CLAIMS = 3.0  # What the crowd's accuracy weighs in the one that is shown for a worker.


def describe_workers(parameters: Parameters, labels: NameIndex) -> Columns:
    workers, shared = parameters.workers, parameters.shared
    classes, right, claims = shared["classes"], workers["right"], workers["claims"]
    typical = right.sum() / max(claims.sum(), 1e-9)
    record = {
        "accuracy": (right + _PRIOR_CLAIMS * typical) / (claims + _PRIOR_CLAIMS),
        **{name: workers[name] for name in ("right", "claims", "gold_right", "gold_claims")},
        **{name: workers[name][:, :-1] for name in ("given", "met") if len(classes)},
    }
    columns = describe_accuracy(record, max(len(classes) + shared["rare"] - 1, 1), labels[classes])
    group = pl.Series(_groups(parameters), dtype=pl.Int64)
    return columns | {"group": group.set(group == 0, None)}


def describe(parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
    shared = parameters.shared
    names = labels[shared["classes"]].names
    shares = shared["shares"][:-1] / (1 if shared["rare"] else shared["shares"][:-1].sum())
    return {
        "confusion_matrices": len(names) > 1 or not shared["rare"],
        "class_shares": dict(zip(names, shares.tolist(), strict=True)),
        "error_correlation": float(shared["correlation"]),
        "lure_share": float(shared["lure"]),
        "groups": int(_groups(parameters).max(initial=0)),
        **({"prior_weight": float(shared["prior_weight"])} if shared["has_prior"] else {}),
    }


def tables(parameters: Parameters, workers: NameIndex, labels: NameIndex) -> dict[str, pl.DataFrame]:
    """The matrices of all of a worker's claims, including those that followed the lure."""
    shared, follows = parameters.shared, parameters.workers["lure"][:, None, None]
    if not len(shared["classes"]):
        return {}
    lures = shared["shares"][:-1, None] / shared["shares"][:-1].sum()
    matrices = (1 - follows) * parameters.workers["confusion"] + follows * lures
    return confusion_rows(matrices, workers, labels[shared["classes"]])


def _groups(parameters: Parameters) -> np.ndarray:
    return alike.group_numbers(alike.Groups(parameters.workers["slot"], parameters.shared["likeness"]))
