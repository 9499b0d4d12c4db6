"""Whether a table has a column per worker, per task or per property, and which columns those are."""

import logging
import re
from collections import Counter
from dataclasses import replace

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import column_names
from mr_tbp.io.read.layouts import surveys
from mr_tbp.io.read.layouts.columns import candidates, listed, named, plain, several
from mr_tbp.io.read.layouts.layout import Constants, Grid, Layout, NoHeader
from mr_tbp.io.read.layouts.wide_sample import Columns
from mr_tbp.io.read.options import ReadOptions

# Rows and columns that people keep beside the claims, and that would pass for a task or a worker.
SUMMARIES = {"mean", "average", "avg", "median", "total", "totals", "grandtotal", "sum", "count"}
_NOT_CLAIMS = SUMMARIES | {"sd", "std", "majority", "consensus", "final", "truth", "gold", "index"}
_NOT_CLAIMS |= {"unnamed:0", "note", "notes", "comment", "comments", "remarks", "text", "id", "timestamp"}
# Headings that show a row to be one claim, though they are too vague to choose a column by.
_OF_ONE_CLAIM = re.compile(
    r"(person|who|student|player|volunteer|respondent|reviewer|grader|rater|annotator|worker|user|judge)(name|id|no|number)"
    r"|person|who|volunteer|respondent|guess|mark|grade|prediction"
)
_log = logging.getLogger("mr_tbp")

Headings = dict[int, str]  # By place.


def wide_layout(
    layout: Layout, body: Grid, options: ReadOptions, name: str, titled: bool, partition: Constants
) -> Layout | None:
    """None unless the user says so or the table is plainly wide. A misnamed long table must not pass."""
    first = [*layout.names, *[""] * (layout.width - len(layout.names))]
    form = not options.task and options.worker_per in (None, "row") and surveys.is_form(first)
    patterned = several(options.label, first) and not candidates("worker", first, options)
    told = bool(options.wide or options.worker_per or form or patterned)
    across = _across(first, options, name, form)
    role, other = ("worker", "task") if across == "task" else ("task", "worker")
    if not options.wide and (
        options.given(other) or (options.given(role) and not candidates(role, first, options))
    ):
        return None
    about = surveys.telling_columns(first) if form else {}
    if form:
        body = _responses(body, about)
    ids = _id_columns(first, role, options, name)
    others = [cell for place, cell in enumerate(first) if place not in ids]
    if not body or (not told and _is_long(others, options)):
        return None

    columns = Columns.of(first, body, layout.spelling)
    headless = titled and not ids and not form and columns.are_labels(first)
    if form and not ids:
        known = named("ResponseId", first) or named("name", first)
        ids = [place for place in map(first.index, known[:1]) if len(set(columns.cells[place])) == len(body)]
    elif (
        not ids
        and len(first) > 1
        and columns.are_ids(first[:headless] + columns.cells[0], len(body) + headless)
    ):
        ids = [0]
    parts = candidates("property", [*others, *partition], options)[:1] if ids and across != "property" else []
    if options.property and not parts:
        raise InputError(
            f"{name}: --property needs a column {options.property!r}, beside a column of {role}s"
        )

    names = _headings(first, headless)
    # A nameless column left of the ids is pandas' index.
    free = {
        place: names[place]
        for place, cell in enumerate(first)
        if place not in ids and cell not in parts and (cell or place > min(ids, default=-1))
    }
    if not told:
        repeats = len(ids) == 1 and not parts and len(set(columns.cells[ids[0]])) < len(columns.cells[ids[0]])
        unclear = columns.numbers.keys() & columns.labels if headless else not ids
        if len(body) < 2 or repeats or unclear or not _is_plainly_wide(first, free, columns, options, name):
            return None
    if across == "property" and not options.label and len(candidates("label", others)) > 1:
        return None
    chosen = _named_columns(free, across, options, name) or _likely_columns(free, across, columns, form, name)
    if not chosen or (across == "property" and not ids and len(chosen) < len(free)):  # One may be the task.
        return None
    if form and not options.decimal and options.split is None and (ticked := columns.ticked_boxes(chosen)):
        raise InputError(
            f"{name}: {ticked!r} may be several ticked boxes or one number; say --split , or --decimal ,"
        )
    if twice := [heading for heading, count in Counter(free[place] for place in chosen).items() if count > 1]:
        raise InputError(f"{name} has several columns called {twice[0]!r}; rename all but one")

    layout = replace(layout, names=tuple(names), shape="wide", spelling=columns.spelling, across=across)
    keys = column_names(layout)
    roles = {what: keys[place] for what, place in (about | ({role: ids[0]} if ids else {})).items()}
    return replace(
        layout,
        columns=roles
        | ({"property": keys[first.index(parts[0])] if parts[0] in first else parts[0]} if parts else {}),
        key=tuple(keys[place] for place in ids) if len(ids) > 1 else (),
        labels=tuple(keys[place] for place in chosen),
        constants={column: partition[column] for column in parts if column not in first},
        header_lines=layout.header_lines - headless,
    )


def _named_columns(free: Headings, across: str, options: ReadOptions, name: str) -> list[int]:
    """The columns that --label names or, in one worker's table, the one with a label's usual name."""
    names = list(free.values())
    wanted = candidates("label", names, options) if options.label or across == "property" else []
    if options.label and not wanted:
        raise NoHeader(f"{name} has no column like {options.label!r}; its columns are {listed(names)}", names)
    return [place for place, heading in free.items() if heading in wanted]


def _possible(free: Headings, across: str) -> list[int]:
    return [
        place
        for place, heading in free.items()
        if plain(heading) not in _NOT_CLAIMS
        and not (across == "task" and surveys.is_about_the_response(heading))
    ]


def _likely_columns(free: Headings, across: str, columns: Columns, form: bool, name: str) -> list[int]:
    possible = _possible(free, across)
    chosen, odd = columns.of_labels(possible)
    if columns.hold_objects(chosen):
        return []
    if odd and across == "worker":
        raise InputError(
            f"{name} looks like a sheet of tasks by workers, but {listed(free[place] for place in odd)} "
            "holds other values than the rest; choose the workers' columns with a pattern, as in "
            "--wide --label 'rater*', or all with --wide --label '*'"
        )
    # Each question may have its own answers. But where no two rows have the same, it is free text.
    prose = [place for place in odd if len(set(columns.cells[place])) == len(columns.cells[place]) > 2]
    chosen = [place for place in chosen if place not in prose]
    unread = [
        free[place] for place in (possible if form else free) if place not in chosen and columns.cells[place]
    ]
    if chosen and unread:
        _log.warning(f"{name}: not taken as claims: {listed(unread)}. --wide --label '*' takes all columns")
    return chosen


def _responses(body: Grid, about: dict[str, int]) -> Grid:
    telling = {
        what: pl.Series(["".join(row[place : place + 1]) for row in body], dtype=pl.String)
        for what, place in about.items()
    }
    return [row for row, why in zip(body, surveys.why_no_response(telling), strict=True) if not why]


def _across(names: list[str], options: ReadOptions, name: str, form: bool) -> str:
    """The role that the headings play."""
    if options.worker_per in ("file", "sheet"):
        return "property"
    by_worker = options.worker_per == "row" or form or (options.wide and options.worker)
    if by_worker and options.task and options.wide:
        raise InputError(f"{name}: a wide table has one column of ids; with --wide give --task or --worker")
    unnamed = not options.task and not candidates("task", names) and not named("id", names)
    return "task" if by_worker or (unnamed and candidates("worker", names[:1], options)) else "worker"


def _id_columns(names: list[str], role: str, options: ReadOptions, name: str) -> list[int]:
    found = candidates(role, names, options)
    if options.given(role) and not found:
        missing = " or ".join(repr(wanted) for wanted in options.given(role) if not named(wanted, names))
        raise NoHeader(f"{name} has no column {missing}; its columns are {listed(names)}", names)
    found = found if len(options.given(role)) > 1 else (found or named("id", names) * (role == "task"))[:1]
    return [names.index(column) for column in found]


def _is_long(others: list[str], options: ReadOptions) -> bool:
    """Whether the headings beside the ids are those of a table with one claim a row."""
    alike = len(others) > 1 and len({re.sub(r"\.[0-9]+$", "", name) for name in others if name}) == 1
    usual = candidates("worker", others) or candidates("label", others)
    # A column called claims marks one of our own outputs.
    return bool(options.worker or options.label or "claims" in others or (usual and not alike))


def _is_plainly_wide(
    first: list[str], free: Headings, columns: Columns, options: ReadOptions, name: str
) -> bool:
    """Raises where the table has a wide one's form, but its columns may not be workers."""
    chosen, odd = columns.of_labels(_possible(free, "worker"))
    if sum(bool(columns.cells[place]) for place in chosen) <= max(1, 2 * len(odd)):
        return False
    if plain(first[0]) == "timestamp" and not options.task:
        raise InputError(
            f"{name} may have a row per worker, as a form's responses do, or a row per task; "
            f"say which with --worker-per row, --wide --worker COLUMN or --wide --task {first[0]}"
        )
    headings = [first[place] for place in chosen]
    stems = [re.sub(r"[0-9]+", "", heading) for heading in headings if re.search("[0-9]", heading)]
    if (who := candidates("worker", stems)) and (what := candidates("label", stems)):
        raise NoHeader(
            f"{name} seems to have a column of workers beside each column of labels; if so, give patterns "
            f"such as --worker '{who[0]}*' --label '{what[0]}*', and if not, --wide",
            first,
        )
    vague = len(set(headings)) > 1 and any(_OF_ONE_CLAIM.fullmatch(plain(heading)) for heading in headings)
    if vague or columns.apart(chosen):
        raise NoHeader(
            f"{name}: which column is the worker? {listed(headings, 8)} do not look like workers who "
            "answer the same tasks. Name the columns with --task, --worker and --label; or say --worker-per "
            "row if each is a task, --worker-per file if each is a property, or --wide if each is a worker",
            first,
        )
    return True


def _headings(first: list[str], headless: bool) -> list[str]:
    """A column is named by its place if it has no heading, or one that says only what all of them hold."""
    counts = Counter(first)
    shared = {
        cell
        for cell, count in counts.items()
        if count > 1
        and (count >= len(first) - 1 or candidates("label", [cell]) or candidates("worker", [cell]))
    }
    return [
        f"column {place + 1}" if headless or not cell or cell in shared else cell
        for place, cell in enumerate(first)
    ]
