"""Output folders for the tests and benchmarks of `evaluate`, `report` and `next`."""

import polars as pl

from mr_tbp.api.fitting import Plan, fitting
from mr_tbp.io.read.claims import ClaimSource, ReadOptions
from mr_tbp.report.folder import Folder


def fitted(claims, path, model=None, **plan):
    with fitting(ClaimSource(claims, ReadOptions()), Plan(model, **plan)) as run:
        run.write(path)
    return Folder(path)


def claims_of(**tasks):
    """Each task's labels, from the workers w0, w1 and so on."""
    rows = [
        (task, f"w{n}", None if label is None else str(label))
        for task, labels in tasks.items()
        for n, label in enumerate(labels)
    ]
    return pl.DataFrame(rows, dict.fromkeys(["task", "worker", "label"], pl.String), orient="row")


def with_properties(**properties):
    return pl.concat(claims.with_columns(property=pl.lit(name)) for name, claims in properties.items())


def saved(path, text):
    path.write_text(text, encoding="utf-8")
    return path
