"""Long tables: which column, or which path inside one, plays which role."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.columns import CLAIMS, QUESTIONS, candidates, check_columns, find_columns, named, plain
from mr_tbp.io.json_text import KEY
from mr_tbp.io.layout import Constants, Grid, Layout
from mr_tbp.io.nested import NOT_MERGED, OPENINGS, is_number, parsed, paths_in, shape_named, shape_of, under
from mr_tbp.io.options import ReadOptions
from mr_tbp.io.values import decimal_mark

_NESTED_ROWS = 100
_MOST_PATHS = 2000


class Misread(InputError):
    """The columns are known, and reading them as they stand would give wrong claims."""


class Sample:
    """The first rows by column, and by each dotted path into their lists and objects."""

    def __init__(self, names: Sequence[str], body: Grid, options: ReadOptions) -> None:
        self.names, self._body = list(names), body
        self.paths: dict[str, list[str]] = {}
        self._values: dict[str, list[Any]] = {}
        opened = {place for row in body for place, cell in enumerate(row) if cell.startswith(OPENINGS)}
        for name in (names[place] for place in sorted(opened) if place < len(names) and options.split != ""):
            self._values[name] = list(map(parsed, islice(filter(None, self.cells(name)), _NESTED_ROWS)))
            found = dict.fromkeys(path for value in self._values[name] for path in paths_in(value, (name,)))
            self.paths |= {".".join(path): list(path) for path in islice(found, _MOST_PATHS)}
        self.paths = {name: path for name, path in self.paths.items() if name not in names}

    def cells(self, name: str) -> list[str]:
        place = self.names.index(name)
        return [row[place] if place < len(row) else "" for row in self._body]

    def values(self, name: str) -> list[Any]:
        """Empty unless the column holds lists or objects."""
        top, *keys = self.paths.get(name, [name])
        return [under(value, keys) for value in self._values.get(top, ())]

    def holds_lists(self, name: str) -> bool:
        return any(isinstance(value, list) for value in self.values(name))

    def holds_objects(self, name: str) -> bool:
        return any(isinstance(item, dict) for value in self.values(name) for item in _items(value))


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def long_layout(
    layout: Layout, body: Grid, options: ReadOptions, name: str, roles: Sequence[str], partition: Constants
) -> Layout:
    sample = Sample(layout.names, body, options)
    outside = [column for column in partition if column not in layout.names]
    found = _find(sample, outside, roles, options)
    keyed = _settle_ids(found, sample, options) if roles == CLAIMS else None
    check_columns(found, [*layout.names, *outside, *sample.paths], roles, options, name)

    key, labels = found.get("task", []), found[roles[-1]]
    worker = found.get("worker", [""])[0]
    ids = [column for role, some in found.items() if role != roles[-1] for column in some]
    layout = replace(
        layout,
        columns={role: some[0] for role, some in found.items()},
        key=tuple(key) if len(key) > 1 else (),
        labels=tuple(labels) if len(labels) > 1 else (),
        constants={column: partition[column] for column in outside if column in ids + labels},
        paths={column: sample.paths[column] for column in ids + labels if column in sample.paths},
        listed_ids=any(map(sample.holds_lists, ids))
        or _split_alike(sample, worker, labels[0], options.split),
        keyed=keyed,
    )
    _check_ids(sample, ids, name)
    if roles == CLAIMS:
        _check_shapes(sample, layout, options, name)
        if not options.task and not layout.nested and not layout.constants and "property" not in found:
            _check_one_question(sample, layout, name)
    cells = [cell for column in labels if column in layout.names for cell in sample.cells(column)]
    decimal = options.decimal or decimal_mark(pl.Series(cells, dtype=pl.String))
    return replace(layout, spelling=replace(layout.spelling, decimal=decimal))


def _find(
    sample: Sample, outside: list[str], roles: Sequence[str], options: ReadOptions
) -> dict[str, list[str]]:
    """The table's own columns come first, then what lies inside them, then the partition columns."""
    others, label = [*sample.paths, *outside], roles[-1]
    flagged = [
        name
        for role in (*roles, "property")
        if options.given(role)
        for name in candidates(role, sample.names + others, options)
    ]
    found = find_columns([*sample.names, *(name for name in others if name in flagged)], roles, options)

    def fill(role: str, names: Iterable[str], **how: bool) -> None:
        taken = {name for other, some in found.items() if other != role for name in some}
        if not found.get(role) and (
            some := candidates(role, [n for n in names if n not in taken], options, **how)
        ):
            found[role] = some

    lists = [name for name in [*sample.names, *sample.paths] if sample.holds_lists(name)]
    inner = [name for name in dict.fromkeys([*lists, *sample.paths]) if not sample.holds_objects(name)]
    inner += sample.names if options.split else []
    plain_labels = found[label]
    for role in roles:
        if not options.given(role):
            found[role] = [name for name in found[role] if not sample.holds_objects(name)]
    if roles == CLAIMS:
        fill("worker", inner, inner=True)
        fill("worker", outside)
        if options.worker_per in ("file", "sheet") and not set(found["worker"]) & set(lists):
            found["worker"] = []
        elif not options.label and set(found["worker"]) <= set(lists) and not set(found[label]) & set(lists):
            # Beside each worker's label, a single one is only their summary.
            single, found[label] = found[label], []
            fill(label, [name for name in inner if name in lists], inner=True)
            found[label] = found[label] or single
    fill(label, inner, inner=True)
    fill(label, outside)
    found[label] = found[label] or plain_labels
    if roles == CLAIMS and options.label and not found["worker"] and not options.worker_per:
        found[label] = _keyed_path(sample, options.label) or found[label]
    fill(label, filter(sample.holds_objects, sample.names), inner=True)
    fill("task", inner, inner=True, surely=True)
    if not found["task"] and not options.task and set(found.get("worker", ())) <= set(lists):
        found["task"] = named("id", sample.names) or named(KEY, sample.names)  # A row is a task.
    fill("task", outside)
    fill("task", [name for name in inner if name in sample.paths], inner=True)
    fill("property", [name for name in inner if name in lists], inner=True)
    if roles == CLAIMS or "property" in outside:
        fill("property", outside)
    return found


def _keyed_path(sample: Sample, wanted: str) -> list[str]:
    """`votes.*.label` is the label under each key of `votes`."""
    above, star, below = wanted.partition(".*")
    if not star or below[:1] not in ("", ".") or not (found := named(above, [*sample.names, *sample.paths])):
        return []
    if not sample.holds_objects(found[0]):
        return []
    sample.paths[wanted] = [*sample.paths.get(found[0], found[:1]), "*", *below.split(".")[1:]]
    return [wanted]


def _settle_ids(found: dict[str, list[str]], sample: Sample, options: ReadOptions) -> str | None:
    """Takes out the roles that need no column. Gives the one that an object's keys play, if any."""
    free = [name for name in sample.names if name and all(name not in some for some in found.values())]
    missing = [role for role in ("task", "worker") if not found[role] and not options.given(role)]
    if options.worker_per in ("file", "sheet") and "worker" in missing:
        missing.remove("worker")
        del found["worker"]
    if len(found["label"]) != 1 and "worker" in missing:
        return None
    values = sample.values(found["label"][0]) if found["label"] else []
    if missing and any(isinstance(value, dict) for value in values) and not any(map(shape_of, values)):
        del found[missing[-1]]
        return missing[-1]
    if missing and KEY in free and len(missing) == 1:
        found[missing[0]] = [KEY]
    elif missing == ["task"] and "worker" not in found:
        found["task"] = named("text", free)
    elif missing == ["worker"] and (
        options.worker_per
        or _are_votes(values)
        or (not free and not values and _repeat(sample, found["task"]))
    ):
        del found["worker"]
    return None


def _are_votes(values: list[Any]) -> bool:
    """One worker would not give a label twice, nor a list of measurements."""
    lists = [
        value
        for value in values
        if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value)
    ]
    return any(len(set(value)) < len(value) for value in lists)


def _repeat(sample: Sample, task: list[str]) -> bool:
    keys = list(zip(*(sample.cells(name) for name in task if name in sample.names), strict=True))
    return len(set(keys)) < len(keys)


def _split_alike(sample: Sample, worker: str, label: str, split: str | None) -> bool:
    """Whether the workers are parted as the labels are, as in `ann,bo` beside `oak,elm`."""
    if not split or not {worker, label} <= set(sample.names):
        return False
    counts = [
        (who.count(split), what.count(split))
        for who, what in zip(sample.cells(worker), sample.cells(label), strict=True)
        if split in who
    ]
    return 2 * sum(ours == theirs for ours, theirs in counts) > len(counts) and all(
        split in who or split not in what
        for who, what in zip(sample.cells(worker), sample.cells(label), strict=True)
    )


def _check_ids(sample: Sample, ids: list[str], name: str) -> None:
    """Excel saves long numbers rounded, which makes different ids alike."""
    for column in filter(sample.names.__contains__, ids):
        for cell in {cell for cell in sample.cells(column) if "E+" in cell}:
            if re.fullmatch(r"[0-9]([.,][0-9]+)?E\+[0-9]{2}", cell):
                raise Misread(
                    f"{name}: the {column} {cell!r} is a long id that a spreadsheet has rounded; "
                    "save the file again with that column as text"
                )


def _check_shapes(sample: Sample, layout: Layout, options: ReadOptions, name: str) -> None:
    """Two or four numbers in each cell of one worker are coordinates, and must not be averaged."""
    column = layout.columns["label"]
    if options.split or not (layout.names_workers or options.worker_per):
        return
    values = sample.values(column)
    if layout.listed_ids:
        values = [item for value in values for item in _items(value)]
    values = [value for value in values if value]
    if not all(isinstance(value, list) and all(map(is_number, value)) for value in values):
        return
    if {len(value) for value in values} in ({2}, {4}):
        raise Misread(
            f"{name}: each cell of {column} has {len(values[0])} numbers, as {shape_of(values[0])} has, and "
            f"{NOT_MERGED}. If they are several answers, add --split ,"
        )


def _check_one_question(sample: Sample, layout: Layout, name: str) -> None:
    """A worker's answers to several questions, or on several places, would be merged as repeats."""
    ids = [layout.columns[role] for role in ("task", "worker") if role in layout.columns]
    pairs = list(zip(*map(sample.cells, ids), strict=True))
    for column in layout.names:
        asks = plain(column) in QUESTIONS and column not in layout.sources
        if asks and len(set(zip(pairs, sample.cells(column), strict=True))) > len(set(pairs)):
            raise Misread(
                f"{name}: a worker answers one task under several values of {column}. Keep those "
                f"apart with --property {column}, or take them as repeats with --task {ids[0]}"
            )
    places = [
        column
        for column in layout.names
        if all(re.fullmatch(r"-?[0-9]{0,7}(\.[0-9]*)?", cell) for cell in sample.cells(column))
    ]
    if len(set(pairs)) < len(pairs) and (
        shape := shape_named([column for column in places if plain(column) != "points"])
    ):
        raise Misread(
            f"{name}: each row is {shape}, of which a worker marks several in one task, and {NOT_MERGED}. "
            f"If the places are given, add their columns with --task; to ignore them, give --task {ids[0]}"
        )
