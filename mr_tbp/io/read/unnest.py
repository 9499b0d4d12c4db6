"""The steps that turn a row of several claims into a row for each."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from mr_tbp.io.read.cells import LINE, Rejected
from mr_tbp.io.read.formats.json_text import cell_text, scalar_text
from mr_tbp.io.read.layouts.columns import IDS
from mr_tbp.io.read.layouts.layout import Layout
from mr_tbp.io.read.layouts.nested import OPENINGS, NotALabel, labels_in, parsed, under
from mr_tbp.kinds.values import as_text, trimmed, uniques

KEYS = "\0keys"  # The column that an object's keys become.
JOINT = " | "
_WORD = "|".join(rf"{quote}[^{quote}\\\x00-\x1f]*{quote}" for quote in "\"'")  # Quoted, with no escapes.
_QUOTED_WORDS = rf"^\[({_WORD})(, ?({_WORD}))*\]$"
_BOUNDS = r"^\s*[\[(][-+.\w]+, ?[-+.\w]+[\])]\s*$"
_HALF_OPEN = r"^(\([-0-9.e+]+, ?[-0-9.e+]+\]|\[[-0-9.e+]+, ?[-0-9.e+]+\))$"


def joined(parts: Sequence[pl.Series]) -> pl.Series:
    """One id of several columns, and null only where all are. Different parts never give one id."""
    if len(parts) == 1:
        return parts[0]
    parts = [trimmed(as_text(part)) for part in parts]
    escaped = [part.fill_null("").str.replace_many(["\\", "|"], ["\\\\", "\\|"]) for part in parts]
    blank = pl.all_horizontal(part.is_null() for part in parts)
    return pl.select(pl.when(~blank).then(pl.concat_str(escaped, separator=JOINT))).to_series()


def unnested(frame: pl.DataFrame, layout: Layout, rejected: list[Rejected]) -> pl.DataFrame:
    """Follow the dotted paths, and give each place in lists that stand side by side its own row."""
    if (exploded := _exploded(frame, layout)) is not None:
        return exploded
    labels = list(layout.labels) or [layout.columns[role] for role in layout.columns if role not in IDS]
    ids = [name for name in layout.sources if name not in labels and name not in layout.constants]
    split = layout.spelling.split if layout.listed_ids else None
    cells = {name: trimmed(as_text(frame[name])).to_list() for name in layout.used}
    values = {name: [parsed(cell) for cell in column] for name, column in cells.items()}

    def column(name: str) -> list[Any]:
        top, *keys = layout.paths.get(name, [name])
        # Where a span is itself the task, its label is an ordinary answer.
        own = any(layout.paths.get(task, [task])[:-1] == [top, *keys][:-1] for task in tasks)
        found = [under(value, keys, whole_shapes=name in labels and not own) for value in values[top]]
        if split and (name in labels or name == layout.columns.get("worker")):
            return [value.split(split) if isinstance(value, str) else value for value in found]
        return found

    tasks = layout.key or [layout.columns.get("task", "")]
    rows: list[tuple[Any, ...]] = []
    for line, *row in zip(frame[LINE], *map(column, ids + labels), strict=True):
        try:
            rows += [(line, *claim) for claim in _claims(row[: len(ids)], row[len(ids) :], layout)]
        except ValueError as error:
            rejected.append(Rejected(line, str(error)))
    schema = {LINE: pl.Int64} | dict.fromkeys([*ids, KEYS, *labels], pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def _exploded(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame | None:
    """As `unnested`, in Polars. None unless the columns are typed, flat lists of equal lengths."""
    nested = [frame[name] for name in layout.used if frame[name].dtype.is_nested()]
    if layout.paths or layout.keyed or layout.labels or layout.spelling.split or len(nested) < 2:
        return None
    flat = all(isinstance(lists.dtype, pl.List) and not lists.dtype.inner.is_nested() for lists in nested)
    names = [lists.name for lists in nested]
    if not flat or layout.columns.get("label") not in names:
        return None
    alike = all(lists.list.len().equals(nested[0].list.len()) for lists in nested)
    return frame.explode(names, empty_as_null=True) if alike else None


def _claims(ids: list[Any], labels: list[Any], layout: Layout) -> Iterator[tuple[str | None, ...]]:
    if dict in map(type, ids):
        raise ValueError("an id holds an object; name a part of it by its dotted path")
    if lengths := {len(value) for value in ids if isinstance(value, list)}:
        lengths |= {len(value) if isinstance(value, list) else 1 for value in labels if value is not None}
        if len(lengths) > 1:
            counts = " and ".join(map(str, sorted(lengths)))
            raise ValueError(f"the lists of ids and of labels differ in length ({counts})")
        for place in range(lengths.pop() or 1):  # Empty lists are a task that nobody has answered.
            row = [(value or [None])[place] if isinstance(value, list) else value for value in ids + labels]
            yield from _claims(row[: len(ids)], row[len(ids) :], layout)
    elif layout.keyed and isinstance(labels[0], dict) and labels[0]:
        for key, label in labels[0].items():
            yield *map(scalar_text, ids), scalar_text(key), cell_text(label)
    else:
        yield *map(scalar_text, ids), None, *map(cell_text, labels)


def one_label_a_row(
    frame: pl.DataFrame, split: str | None, rejected: list[Rejected], tidy: bool
) -> pl.DataFrame:
    """Give each label of a list, or each part between `split`, its row. An empty `split` does nothing."""
    label = frame["label"]
    if isinstance(label.dtype, pl.List) and not label.dtype.inner.is_nested():
        frame = frame.explode("label", empty_as_null=True)
    elif label.dtype.is_nested():
        frame = frame.with_columns(as_text(label))
    label = frame["label"]
    if split == "" or label.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return frame
    label = as_text(label)
    if not split and (tidy or not any(label.str.starts_with(mark).any() for mark in OPENINGS)):
        return frame
    answers, faults, cells = {}, {}, uniques(label)
    # Beside an interval such as (0,5], a cell such as [0,10] is a class too, and no list.
    intervals = set(cells.filter(cells.str.contains(_BOUNDS)) if cells.str.contains(_HALF_OPEN).any() else ())
    # Lists of plain quoted words, as tags usually are, need no Python.
    simple = cells.str.contains(_QUOTED_WORDS)
    words = cells.filter(simple).str.extract_all(_WORD).list.eval(pl.element().str.slice(1).str.head(-1))
    for cell in cells.filter(~simple):
        value = cell if cell in intervals else parsed(cell.strip())
        if isinstance(value, str):
            value = [part for part in value.split(split) if part.strip()] if split else [cell]
        try:
            answers[cell] = labels_in(value)
        except NotALabel as error:
            faults[cell] = f"the label holds {error}"
    bad = label.is_in(list(faults)).fill_null(False)
    rejected += (
        Rejected(line, faults[cell])
        for line, cell in zip(frame[LINE].filter(bad), label.filter(bad), strict=True)
    )
    lists = pl.concat([words, pl.Series(list(answers.values()), dtype=pl.List(pl.String))])
    known = pl.concat([cells.filter(simple), pl.Series(list(answers), dtype=pl.String)])
    label = label.replace_strict(known, lists, default=None, return_dtype=lists.dtype)
    return frame.with_columns(label).filter(~bad).explode("label", empty_as_null=True)
