"""A ranking against the known one, beside that of the win rate."""

from typing import Any

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.truths import read_truths
from mr_tbp.kinds.pairwise import PAIRWISE
from mr_tbp.kinds.values import readable
from mr_tbp.report.folder import Folder


def items_in(folder: Folder) -> pl.DataFrame:
    """Best first, and always with `group`."""
    items = folder.tasks.collect().sort("row")
    return (
        items if "group" in items.columns else items.with_columns(group=pl.when(pl.col("claims") > 0).then(1))
    )


def evaluate_ranking(folder: Folder, source: Any, **spelling: Any) -> dict[str, Any]:
    """Gold items are left out: the fit was told their order."""
    known = read_truths(source, "numeric", options=ReadOptions(**spelling)).select(item="task", known="truth")
    items = items_in(folder)
    found = items.join(known, on="item", how="semi")
    compared = found.filter(pl.col("claims") > 0)
    usable = compared.filter(pl.col("gold").is_null())
    if usable.is_empty():
        if len(compared):
            raise InputError(f"every known item in {source} was given to the fit as gold; use other items")
        question = f"is {readable(known['item'][0])!r} spelled as in the claims?"
        raise InputError(f"no item in {source} has a score in {folder.path}; {question}")
    scores = PAIRWISE.score(usable.lazy(), known, folder.model)
    return {
        "model": folder.model,
        "unit": "item",
        "scored": len(usable),
        "left_out": {
            "given_as_gold": len(compared) - len(usable),
            "without_claims": len(found) - len(compared),
            "not_in_results": len(known) - len(found),
            "not_in_truth_file": len(items) - len(found),
        },
        "parts": [{"property": None, "type": PAIRWISE.name, "tasks": len(usable), "scores": scores}],
    }
