"""Rows that compare two items."""

from collections import Counter

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.layouts.columns import SIDES
from mr_tbp.io.read.layouts.layout import Layout
from mr_tbp.kinds.pairwise import PAIRWISE
from mr_tbp.kinds.values import as_text

_ANONYMOUS = "anonymous"


def with_sides(claims: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Add the columns that `Pairwise` reads. The task is optional, and no workers means one judge."""
    claims = claims.with_columns(as_text(claims[side]) for side in SIDES)
    filled = pl.when(pl.any_horizontal(pl.col(SIDES).is_not_null()))
    more = {"question": pl.col("task")} if "task" in claims.columns else {"task": filled.then(0)}
    more |= {} if "worker" in claims.columns else {"worker": filled.then(pl.lit(_ANONYMOUS))}
    return claims.with_columns(**more, **({"by_side": pl.lit(True)} if layout.by_side else {}))


def tasks_of(
    frame: pl.DataFrame, kind: str | None, problems: pl.Series | None
) -> tuple[pl.Series, Counter[str]]:
    """Each row's task, which for a comparison is its pair, and the count of rows that compare nothing."""
    if kind != PAIRWISE.name:
        return frame["task"], Counter()
    alone = (frame["left"] == frame["right"]) & (True if problems is None else problems.is_null())
    return PAIRWISE.tasks(frame), Counter({"an item against itself": int(alone.sum())})


def check_kind(frame: pl.DataFrame, kind: str | None, name: str) -> None:
    """Comparisons that name their tasks and workers may also be read as plain labels."""
    if "left" not in frame.columns:
        if kind == PAIRWISE.name:
            raise InputError(
                f"{name} holds no comparisons: they need the columns left, right and label, "
                "or model_a, model_b and winner, and each label must be the winner or tie"
            )
    elif kind != PAIRWISE.name and (
        "question" not in frame.columns or (as_text(frame["worker"]) == _ANONYMOUS).any()
    ):
        raise InputError(
            f"{name} holds comparisons of two items, which only a fit with --type pairwise can take"
        )
