"""Whether a table has a column per worker, per task or per property, and which columns those are."""

import logging
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io import surveys
from mr_tbp.io.cells import column_names
from mr_tbp.io.columns import candidates, listed, matching, named, plain, several
from mr_tbp.io.layout import Constants, Grid, Layout, NoHeader
from mr_tbp.io.nested import OPENINGS, parsed
from mr_tbp.io.options import ReadOptions
from mr_tbp.io.values import Spelling, decimal_mark, numbers

# Rows and columns that people keep beside the claims, and that would pass for a task or a worker.
SUMMARIES = {"mean", "average", "avg", "median", "total", "totals", "grandtotal", "sum", "count"}
_NOT_CLAIMS = SUMMARIES | {
    "sd",
    "std",
    "majority",
    "consensus",
    "final",
    "truth",
    "gold",
    "index",
    "unnamed:0",
}
_NOT_CLAIMS |= {"note", "notes", "comment", "comments", "remarks", "text", "id", "timestamp"}
# Headings that show a row to be one claim, though they are too vague to choose a column by.
_OF_ONE_CLAIM = re.compile(
    r"(person|who|student|player|volunteer|respondent|reviewer|grader|rater|annotator|worker|user|judge)(name|id|no|number)"
    r"|person|who|volunteer|respondent|guess|mark|grade|prediction"
)
_log = logging.getLogger("mr_tbp")


@dataclass
class _Columns:
    """The first rows' cells that are not blank, by column."""

    cells: Grid
    numbers: dict[str, float]  # The value of each cell that is a number.
    spelling: Spelling

    @classmethod
    def of(cls, first: list[str], body: Grid, spelling: Spelling) -> "_Columns":
        blanks = set(spelling.blanks(numeric=True))
        grid = zip(*([*row, *[""] * (len(first) - len(row))] for row in body), strict=True)
        cells = [[cell for cell in column if cell not in blanks] for column in grid]
        distinct = pl.Series(list({*first}.union(*cells) - blanks), dtype=pl.String)
        spelling = replace(spelling, decimal=spelling.decimal or decimal_mark(distinct))
        values = numbers(distinct, replace(spelling, doubtful=""))[0]
        return cls(
            cells,
            {cell: value for cell, value in zip(distinct, values, strict=True) if value is not None},
            spelling,
        )

    def of_labels(self, places: list[int]) -> tuple[list[int], list[int]]:
        """The columns of labels, and those among them whose words no other column has."""
        cells, numeric = self.cells, self.numbers.keys()
        wordy = [place for place in places if cells[place] and numeric.isdisjoint(cells[place])]
        if 2 * len(wordy) <= sum(bool(cells[place]) for place in places):
            return [place for place in places if place not in wordy], []
        holders = Counter(cell for place in places for cell in set(cells[place]))
        alone = [place for place in places if all(holders[cell] == 1 for cell in cells[place])]
        return places, [place for place in alone if len(cells[place]) > 1]

    def apart(self, places: list[int]) -> bool:
        """Whether most columns hold numbers far from all the others', as workers of one task never do."""
        values = (
            [self.numbers[cell] for cell in self.cells[place] if cell in self.numbers] for place in places
        )
        ranges = sorted((min(some), max(some)) for some in values if len(some) > 2)
        # Among a few rows, a steady bias could keep two workers apart, but hardly by a factor of two.
        many = len(self.cells[places[0]]) >= 10
        gaps = [
            low - high > max(high - least, most - low) and (many or low > 2 * abs(high))
            for (least, high), (low, most) in pairwise(ranges)
        ]
        return 2 * sum(gaps) > len(gaps) and len(set(self.numbers.values())) > 5

    def hold_objects(self, places: list[int]) -> bool:
        firsts = (cell for place in places for cell in self.cells[place][:1] if cell.startswith(OPENINGS))
        return any(
            isinstance(value, dict) or (isinstance(value, list) and dict in map(type, value))
            for value in map(parsed, firsts)
        )


def wide_layout(
    layout: Layout, body: Grid, options: ReadOptions, name: str, titled: bool, partition: Constants
) -> Layout | None:
    """None unless the user says so or the table is plainly one: a long table misnamed must not pass."""
    first = [*layout.names, *[""] * (layout.width - len(layout.names))]
    form = not options.task and options.worker_per in (None, "row") and surveys.is_form(first)
    told = bool(
        options.wide
        or options.worker_per
        or form
        or (several(options.label, first) and not candidates("worker", first, options))
    )
    about = _about_responses(first) if form else {}
    if "response" in about:
        headings = surveys.is_heading(
            pl.Series([[*row, *first][about["response"]] for row in body], dtype=pl.String)
        )
        body = [row for row, heading in zip(body, headings, strict=True) if not heading]
    across = _across(first, options, name, form)
    role = "worker" if across == "task" else "task"
    if not options.wide and any(
        options.given(each) and (each != role or not candidates(each, first, options))
        for each in ("task", "worker")
    ):
        return None
    ids = _id_columns(first, role, options, name)
    others = [cell for place, cell in enumerate(first) if place not in ids]
    if not body or (not told and _is_long(others, options)):
        return None
    columns = _Columns.of(first, body, layout.spelling)
    labels = set().union(*columns.cells[1:])
    headless = (
        titled
        and not ids
        and not form
        and _holds_labels(first, {*labels, *columns.numbers, *layout.spelling.blanks(True)})
    )
    if form and not ids:
        known = (
            [about["response"]]
            if "response" in about
            else [first.index(column) for column in named("name", first)]
        )
        ids = [place for place in known[:1] if len(set(columns.cells[place])) == len(body)]
    elif (
        not ids
        and len(first) > 1
        and _holds_ids(first[:headless] + columns.cells[0], len(body) + headless, columns, labels)
    ):
        ids = [0]
    names = _headings(first, headless)
    parts = candidates("property", [*others, *partition], options)[:1] if ids and across != "property" else []
    if options.property and not parts:
        raise InputError(
            f"{name}: --property needs a column {options.property!r}, beside a column of {role}s"
        )
    # A nameless column left of the ids is pandas' index.
    places = [
        place
        for place, cell in enumerate(first)
        if place not in ids and cell not in parts and (cell or place > min(ids, default=-1))
    ]

    if options.label:
        wanted = matching(options.label, [names[place] for place in places])
        if not (chosen := [place for place in places if names[place] in wanted]):
            raise NoHeader(
                f"{name} has no column like {options.label!r}; its columns are {listed(names)}", names
            )
    elif across == "property" and (wanted := candidates("label", others)):
        chosen = [place for place in places if first[place] in wanted]
    else:
        likely = [
            place
            for place in places
            if plain(names[place]) not in _NOT_CLAIMS
            and not (across == "task" and surveys.is_about_the_response(names[place]))
        ]
        chosen, odd = columns.of_labels(likely)
        repeats = len(ids) == 1 and not parts and len(set(columns.cells[ids[0]])) < len(columns.cells[ids[0]])
        unclear = columns.numbers.keys() & labels if headless else not ids
        used = sum(bool(columns.cells[place]) for place in chosen)
        if (
            not chosen
            or columns.hold_objects(chosen)
            or (not told and (len(body) < 2 or repeats or unclear or used <= max(1, 2 * len(odd))))
        ):
            return None
        if not told and across == "worker":
            _check_plainly_wide(first, chosen, columns, name, options)
        if across != "worker":
            # Each question may have its own answers. But where no two people give the same, it is free text.
            free = [place for place in odd if len(set(columns.cells[place])) == len(columns.cells[place]) > 2]
            chosen = [place for place in chosen if place not in free]
        elif odd:
            raise InputError(
                f"{name} looks like a sheet of tasks by workers, but {listed(names[place] for place in odd)} "
                "holds other values than the rest; choose the workers' columns with a pattern, as in "
                "--wide --label 'rater*', or all with --wide --label '*'"
            )
        unread = [
            names[place]
            for place in (likely if form else places)
            if place not in chosen and columns.cells[place]
        ]
        if not chosen:
            return None
        if unread:
            _log.warning(
                f"{name}: not taken as claims: {listed(unread)}. --wide --label '*' takes all columns"
            )
    if across == "property" and not ids and len(chosen) < len(places):
        return None  # One of the other columns may be the task.
    if twice := [worker for worker, count in Counter(names[place] for place in chosen).items() if count > 1]:
        raise InputError(f"{name} has several columns called {twice[0]!r}; rename all but one")

    layout = replace(layout, names=tuple(names), shape="wide", spelling=columns.spelling, across=across)
    keys = column_names(layout)
    roles = {what: keys[place] for what, place in about.items()} | ({role: keys[ids[0]]} if ids else {})
    return replace(
        layout,
        columns=roles | ({"property": parts[0]} if parts else {}),
        key=tuple(keys[place] for place in ids) if len(ids) > 1 else (),
        labels=tuple(keys[place] for place in chosen),
        constants={column: partition[column] for column in parts if column not in first},
        header_lines=layout.header_lines - headless,
    )


def _about_responses(names: list[str]) -> dict[str, int]:
    """The columns that tell which of Qualtrics' rows are responses."""
    found = {"response": named("ResponseId", names), "status": named("Status", names)}
    return {
        what: names.index(some[0]) for what, some in found.items() if some and surveys.is_qualtrics(names)
    }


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
    """From the headings beside the ids."""
    alike = len(others) > 1 and len({re.sub(r"\.[0-9]+$", "", name) for name in others if name}) == 1
    usual = candidates("worker", others) or candidates("label", others)
    # Our own outputs count claims.
    return bool(options.worker or options.label or "claims" in others or (usual and not alike))


def _check_plainly_wide(
    first: list[str], chosen: list[int], columns: _Columns, name: str, options: ReadOptions
) -> None:
    if plain(first[0]) == "timestamp" and not options.task:
        raise InputError(
            f"{name} may have a row per worker, as a form's responses do, or a row per task; "
            f"say which with --worker-per row, --wide --worker COLUMN or --wide --task {first[0]}"
        )
    headings = [first[place] for place in chosen]
    vague = len(set(headings)) > 1 and any(_OF_ONE_CLAIM.fullmatch(plain(heading)) for heading in headings)
    if vague or columns.apart(chosen):
        raise NoHeader(
            f"{name}: which column is the worker? {listed(headings, 8)} do not look like workers who "
            "answer the same tasks. Name the columns with --task, --worker and --label; or say --worker-per "
            "row if each is a task, --worker-per file if each is a property, or --wide if each is a worker",
            first,
        )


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


def _holds_labels(first: list[str], labels: set[str]) -> bool:
    """Whether the first row is already claims. An empty corner and different numbers are a header."""
    filled = [cell for cell in first[1:] if cell]
    if len(first) > 5 and first in (
        [str(number) for number in range(start, start + len(first))] for start in (0, 1)
    ):
        return False
    return labels.issuperset(filled or first) and bool(first[0] or len(set(filled)) < max(2, len(filled)))


def _holds_ids(column: list[str], rows: int, columns: _Columns, labels: set[str]) -> bool:
    """All different, and either words that are no labels or a count of the rows."""
    if len(set(column)) < rows:
        return False
    counts = ([str(number) for number in range(start, start + rows)] for start in (0, 1))
    return column in counts or (columns.numbers.keys().isdisjoint(column) and labels.isdisjoint(column))
