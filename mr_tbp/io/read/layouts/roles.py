"""Which column of a long table, or which path inside one, plays which role."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from mr_tbp.io.read.formats.json_text import KEY
from mr_tbp.io.read.layouts.columns import CLAIMS, candidates, find_columns, named, plain
from mr_tbp.io.read.layouts.nested import is_number, shape_of
from mr_tbp.io.read.layouts.sample import Sample
from mr_tbp.io.read.options import ReadOptions

# Columns that usually stand beside a claim, and so are not taken for one unless the user says so.
_BESIDE_A_CLAIM = re.compile(
    r".*time(stamp)?|date|(created|updated)at|duration|seconds|confidence|status|batch|comments?|notes?"
)


class Roles:
    """The table's own columns come first, then what lies inside them, then the partition columns.

    `found` has each role's candidates, and lacks a role that needs no column.
    `keyed` is the role that the keys of the label's object play, if any.
    `guessed` says that a role went to the only column left.
    """

    def __init__(
        self, sample: Sample, partition: list[str], roles: Sequence[str], options: ReadOptions
    ) -> None:
        self._sample, self._partition, self._options = sample, partition, options
        names = [*sample.names, *sample.paths]
        self._lists = [name for name in names if sample.holds_lists(name)]
        inner = dict.fromkeys([*self._lists, *sample.paths, *(sample.names if options.split else ())])
        self._inner = [name for name in inner if not sample.holds_objects(name)]
        self._per_table = options.worker_per in ("file", "sheet")
        self.keyed: str | None = None
        self.guessed = False

        flagged = [role for role in (*roles, "property") if options.given(role)]
        asked = {name for role in flagged for name in candidates(role, names + partition, options)}
        own = find_columns(
            [*sample.names, *(n for n in [*sample.paths, *partition] if n in asked)], roles, options
        )
        # A column of objects is the last resort, as one of their parts is likelier meant.
        self.found = {
            role: [name for name in some if role in flagged or not sample.holds_objects(name)]
            for role, some in own.items()
        }
        if roles == CLAIMS:
            self._find_worker()
        self._find_label(roles[-1])
        self._find_task()
        self._fill("property", self._lists, inner=True)
        self._fill("property", partition)
        for role in roles:
            self.found[role] = self.found[role] or [name for name in own[role] if sample.holds_objects(name)]
            # Beside a column `item`, a folder `task=…` may be a partition, or just the name of an experiment.
            best = candidates(role, [*self.found[role], *partition], options)
            if role not in flagged and self.found[role] and set(best).isdisjoint(self.found[role]):
                self.found[role] += best
        if roles == CLAIMS:
            self._do_without_columns()
            self._take_what_is_left()

    def _fill(self, role: str, names: Iterable[str], **how: bool) -> None:
        taken = {"", *(name for some in self.found.values() for name in some)}
        free = [name for name in names if name not in taken]
        if not self.found.get(role) and (some := candidates(role, free, self._options, **how)):
            self.found[role] = some

    @property
    def _row_per_task(self) -> bool:
        return set(self.found.get("worker", ())) <= set(self._lists)

    def _find_worker(self) -> None:
        self._fill("worker", self._inner, inner=True)
        self._fill("worker", self._partition)
        if self._per_table and not self._row_per_task:
            self.found["worker"] = []

    def _find_label(self, role: str) -> None:
        found, options, single = self.found, self._options, list[str]()
        if role == "label" and self._row_per_task and not (options.label or self._per_table):
            # Beside a list of each worker's label, a single one is only their summary.
            single, found[role] = found[role], [name for name in found[role] if name in self._lists]
            self._fill(role, (name for name in self._inner if name in self._lists), inner=True)
        found[role] = found[role] or single
        self._fill(role, self._inner, inner=True)
        self._fill(role, self._partition)
        if options.label and not found["worker"] and not options.worker_per:
            found[role] = self._sample.starred(options.label) or found[role]
        self._fill(role, filter(self._sample.holds_objects, self._sample.names), inner=True)

    def _find_task(self) -> None:
        names = self._sample.names
        # Beside each worker's label, `target` or `object` is likelier a part of the answer.
        self._fill("task", self._inner, inner=True, surely=bool(self.found.get("worker")))
        if not self.found["task"] and not self._options.task and self._row_per_task:
            self.found["task"] = named("id", names) or [KEY] * (KEY in names)
        self._fill("task", self._partition)
        self._fill("task", (name for name in self._inner if name in self._sample.paths), inner=True)

    def _do_without_columns(self) -> None:
        found, options, sample = self.found, self._options, self._sample
        if self._per_table and not found["worker"]:
            del found["worker"]
        if (
            not (found["task"] or options.task)
            and self._row_per_task
            and (self._per_table or set(found["label"]) & set(self._lists))
        ):
            found["task"] = named("text", sample.names)
        missing = [role for role in ("task", "worker") if found.get(role) == [] and not options.given(role)]
        if not missing:
            return
        free = [name for name in sample.names if name and all(name not in some for some in found.values())]
        values = sample.values(found["label"][0], options.split) if found["label"] else []
        if _are_tallies(values) and not options.worker_per:
            return
        if len(found["label"]) == 1 and _are_keyed(values):
            self.keyed = missing[-1]
            del found[self.keyed]
        elif len(missing) == 1 and KEY in free:
            found[missing[0]] = [KEY]
        elif missing == ["worker"] and found["label"]:
            nothing_else = not free and not sample.holds_lists(found["label"][0])
            if options.worker_per or _are_votes(values) or (nothing_else and sample.repeats(found["task"])):
                del found["worker"]

    def _take_what_is_left(self) -> None:
        """The last free column is the label or the task, if the rows then look like one claim each."""
        found, sample = dict(self.found), self._sample
        free = [name for name in sample.names if name and all(name not in some for some in found.values())]
        missing = [
            role for role in ("task", "label") if found.get(role) == [] and not self._options.given(role)
        ]
        if len(missing) == 2 and (ids := named("id", free)):
            found["task"], missing, free = ids, ["label"], [name for name in free if name not in ids]
        if len(missing) != 1 or len(free) != 1 or not found.get("worker") or self.keyed:
            return
        found[missing[0]] = free
        tasks, workers = found["task"] + found.get("property", []), found["worker"]
        rows = len(sample.cells(free[0]))
        # In a sheet with a column per worker no task repeats. Nor does one among a single worker's rows.
        long = sample.repeats(tasks) or 0 < sample.repeats(workers) == rows - 1
        single = not sample.paths and 2 * sample.repeats(tasks + workers) < rows
        if long and single and not _BESIDE_A_CLAIM.fullmatch(plain(free[0])):
            self.found, self.guessed = found, True


def _are_keyed(values: list[Any]) -> bool:
    return any(isinstance(value, dict) for value in values) and not any(map(shape_of, values))


def _are_tallies(values: list[Any]) -> bool:
    """Counts or shares by class, which add up alike in every row."""
    rows = [list(value.values()) if isinstance(value, dict) else value for value in values]
    if len(rows) < 3 or not all(isinstance(row, list) and all(map(is_number, row)) for row in rows):
        return False
    return len({round(sum(row), 1) for row in rows}) == 1


def _are_votes(values: list[Any]) -> bool:
    """One worker would not give a label twice in one list."""
    lists = (value for value in values if isinstance(value, list))
    flat = (value for value in lists if not any(isinstance(item, list | dict) for item in value))
    return any(len(set(value)) < len(value) for value in flat)
