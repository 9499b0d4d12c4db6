"""The layout of a table in which each row compares two items."""

from collections.abc import Sequence
from dataclasses import replace

from mr_tbp.core.comparisons import TIED
from mr_tbp.errors import InputError
from mr_tbp.io.read.layouts.columns import candidates, check_columns, plain
from mr_tbp.io.read.layouts.layout import Constants, Grid, Layout
from mr_tbp.io.read.layouts.sample import Sample
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.kinds.pairwise import outcome_word

_SIDES = [
    ("left", "right"),
    *((f"left{stem}", f"right{stem}") for stem in ("item", "model", "id")),
    *((stem + a, stem + b) for stem in ("model", "item", "system", "player") for a, b in ("ab", "12")),
    ("winner", "loser"),
]
_WINNERS = "winner", "preferred", "preference", "choice"


def side_columns(names: Sequence[str]) -> tuple[str, str] | None:
    columns = {plain(name): name for name in names}
    return next(((columns[a], columns[b]) for a, b in _SIDES if a in columns and b in columns), None)


def pairs_layout(
    layout: Layout, body: Grid, options: ReadOptions, name: str, partition: Constants
) -> Layout | None:
    """None unless two columns are sides. Beside a column of tasks, most labels must also pick a side."""
    if not (sides := side_columns(layout.names)):
        return None
    names = [*layout.names, *(column for column in partition if column not in layout.names)]
    free = [column for column in names if column not in sides]
    winners = next(filter(None, ([n for n in names if plain(n) == word] for word in _WINNERS)), [])
    found = {"label": candidates("label", free, options) if options.label or not winners else winners}
    for role in sorted(("worker", "task", "property"), key=lambda role: not options.given(role)):
        free = [column for column in free if all(column not in some for some in found.values())]
        if (some := candidates(role, free, options)) or options.given(role):
            found[role] = some
    if options.worker_per in ("file", "sheet"):
        found.pop("worker", None)
    if len(found["label"]) != 1:
        return None

    sample = Sample(layout.names, body)
    rows = [row for row in zip(*map(sample.cells, (*sides, *found["label"])), strict=True) if row[2]]
    named = sum(left != right and label in (left, right) for left, right, label in rows)
    words = [label for *_, label in rows if outcome_word(label) is not None]
    # Beside tasks, 1 and 2 are likelier classes or ratings.
    picks = named + sum(not word.isdigit() for word in words)
    if "task" in found and plain(found["label"][0]) != "winner" and 2 * picks < len(rows):
        return None
    check_columns(found, names, ("task", "worker", "label"), options, name)
    if "property" in found:
        raise InputError(f"{name} compares items on several properties; fit each property's rows apart")
    columns = {"left": sides[0], "right": sides[1]} | {role: some[0] for role, some in found.items()}
    used = [column for some in found.values() for column in some]
    return replace(
        layout,
        columns=columns,
        spelling=replace(layout.spelling, split=""),
        key=tuple(found["task"]) if len(found.get("task", ())) > 1 else (),
        constants={column: partition[column] for column in used if column not in layout.names},
        by_side=sum(outcome_word(word) != TIED for word in words) > 2 * named,
    )
