"""The layout of a table whose columns name the task, the worker and the label, and what speaks against it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from mr_tbp.errors import InputError
from mr_tbp.io.read.layouts.columns import CLAIMS, QUESTIONS, check_columns, plain
from mr_tbp.io.read.layouts.layout import Constants, Grid, Layout
from mr_tbp.io.read.layouts.nested import NOT_MERGED, is_number, shape_named, shape_of
from mr_tbp.io.read.layouts.roles import Roles
from mr_tbp.io.read.layouts.sample import Sample, items
from mr_tbp.io.read.options import ReadOptions

_FOUR_NUMBERS = re.compile(r"(?![0-9]{1,3}(,[0-9]{3}){3}$)-?[0-9.]+(, ?-?[0-9.]+){3}")  # But not billions.


class Misread(InputError):
    """The columns are known, and reading them as they stand would give wrong claims."""


def long_layout(
    layout: Layout, body: Grid, options: ReadOptions, name: str, roles: Sequence[str], partition: Constants
) -> Layout:
    sample = Sample(layout.names, body)
    outside = [column for column in partition if column not in layout.names]
    chosen = Roles(sample, outside, roles, options)
    found = chosen.found
    check_columns(found, [*layout.names, *outside, *sample.paths], roles, options, name)

    key, workers, labels = found.get("task", []), found.get("worker", [""]), found[roles[-1]]
    ids = [column for role, some in found.items() if role != roles[-1] for column in some]
    layout = replace(
        layout,
        columns={role: some[0] for role, some in found.items()},
        spelling=replace(layout.spelling, decimal=options.decimal or sample.decimal_mark(labels)),
        key=tuple(key) if len(key) > 1 else (),
        labels=tuple(labels) if len(labels) > 1 else (),
        workers=tuple(workers) if len(workers) > 1 else (),
        constants={column: partition[column] for column in outside if column in ids + labels},
        paths={column: sample.paths[column] for column in ids + labels if column in sample.paths},
        listed_ids=_ids_are_listed(sample, ids, workers[0], labels[0], options.split),
        keyed=chosen.keyed,
        guessed=chosen.guessed,
    )
    if options.worker_per == "row" and layout.names_workers:
        raise Misread(f"{name} names its workers in {layout.roles()['worker']}; leave out --worker-per row")
    _check_ids(sample, ids, name)
    if roles == CLAIMS and options.split is None and (layout.names_workers or options.worker_per):
        _check_coordinates(sample, layout, name)
        _check_joined(sample, workers[0], labels[0], name)
    if roles == CLAIMS and not (
        options.task or layout.nested or layout.workers or layout.constants or "property" in found
    ):
        _check_one_question(sample, layout, name)
    return layout


def _ids_are_listed(sample: Sample, ids: list[str], worker: str, label: str, split: str | None) -> bool:
    """Whether id cells hold lists. `(3, 4)` or `Lee, A` is one id, unless the labels are lists too."""
    only_lists = {type(value) for value in sample.values(label) if value is not None} == {list}
    if sample.holds_lists(worker) or (only_lists and any(map(sample.holds_lists, ids))):
        return True
    return bool(split and _parted_alike(sample, worker, label, split))


def _parted_alike(sample: Sample, worker: str, label: str, mark: str) -> bool:
    pairs = zip(sample.cells(worker), sample.cells(label), strict=True)
    alike = [who.count(mark) == what.count(mark) for who, what in pairs if mark in who + what]
    return 10 * sum(alike) > 9 * len(alike)


def _check_joined(sample: Sample, worker: str, label: str, name: str) -> None:
    for mark in "" if sample.holds_lists(worker) or sample.holds_objects(worker) else ",;|":
        marked = [mark in cell for cell in sample.cells(worker)]
        if 2 * sum(marked) > len(marked) and _parted_alike(sample, worker, label, mark):
            raise Misread(
                f"{name}: {worker} and {label} seem to hold lists with {mark!r} between their items; "
                f"if so add --split '{mark}', and if not, --split ''"
            )


def _check_ids(sample: Sample, ids: list[str], name: str) -> None:
    """Excel saves long numbers rounded, which makes different ids alike."""
    for column in ids:
        for cell in {cell for cell in sample.cells(column) if "E+" in cell}:
            if re.fullmatch(r"[0-9]([.,][0-9]+)?E\+[0-9]{2}", cell):
                raise Misread(
                    f"{name}: the {column} {cell!r} is a long id that a spreadsheet has rounded; "
                    "save the file again with that column as text"
                )


def _check_coordinates(sample: Sample, layout: Layout, name: str) -> None:
    """Refuse cells that all hold two or four numbers: those are coordinates, not to be averaged."""
    column = layout.columns["label"]
    values = list(filter(None, items(sample.values(column)) if layout.listed_ids else sample.values(column)))
    texts = list(filter(None, sample.cells(column)))
    if texts and all(_FOUR_NUMBERS.fullmatch(text) for text in texts):
        values = [[0] * 4]
    numbers = all(isinstance(value, list) and all(map(is_number, value)) for value in values)
    if numbers and set(map(len, values)) in ({2}, {4}):
        raise Misread(
            f"{name}: each cell of {column} has {len(values[0])} numbers, as {shape_of(values[0])} has, and "
            f"{NOT_MERGED}. If they are several answers, add --split , and if one class, --split ''"
        )


def _check_one_question(sample: Sample, layout: Layout, name: str) -> None:
    """A worker's answers to several questions, or on several places, would be merged as repeats."""
    ids = [layout.columns[role] for role in ("task", "worker") if role in layout.columns]
    if not (repeats := sample.repeats(ids)):
        return
    for column in layout.names:
        if (
            plain(column) in QUESTIONS
            and column not in layout.sources
            and sample.repeats([*ids, column]) < repeats
        ):
            raise Misread(
                f"{name}: a worker answers one task under several values of {column}. Keep those "
                f"apart with --property {column}, or take them as repeats with --task {ids[0]}"
            )
    places = [
        column
        for column in layout.names
        if plain(column) != "points"
        and all(re.fullmatch(r"-?[0-9]{0,7}(\.[0-9]*)?", cell) for cell in sample.cells(column))
    ]
    if shape := shape_named(places):
        raise Misread(
            f"{name}: each row is {shape}, of which a worker marks several in one task, and {NOT_MERGED}. "
            f"If the places are given, add their columns with --task; to ignore them, give --task {ids[0]}"
        )
