"""How a table is laid out: its shape, its header, and which column plays which role."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from mr_tbp.errors import InputError
from mr_tbp.io.read.layouts.columns import IDS, SIDES, listed
from mr_tbp.io.read.layouts.partitions import partition_columns
from mr_tbp.kinds.values import Spelling

BOM = b"\xef\xbb\xbf"
HIVE_SEPARATOR = "\x01"  # Hive's text files quote nothing.

Grid = list[list[str]]  # The first rows of a table, as text.
Constants = Mapping[str, str | None]


class NoHeader(InputError):
    """The lines so far hold no header that says what the columns are."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names  # Of the likeliest header.


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]  # The header's cells, or the keys of JSON objects.
    shape: str = "rows"  # Or "wide", or the name of an export.
    columns: dict[str, str] = field(default_factory=dict)  # Names by role.
    spelling: Spelling = field(default_factory=Spelling)
    separator: str | None = None  # None for JSON Lines, and for tables that are not text.
    width: int = 0  # More than the header's where every row ends with a separator.
    header_lines: int = 0  # With any title.
    header_bytes: int = 0
    preamble: tuple[str, ...] = ()  # The text of those lines.
    multiline: bool = False  # A line break was seen inside quotes.
    key: tuple[str, ...] = ()  # The task's columns, if there are several.
    labels: tuple[str, ...] = ()  # Columns of labels that are a property each, or the cells of a wide table.
    workers: tuple[str, ...] = ()  # One for each of `labels`, which are then no properties.
    constants: dict[str, str | None] = field(default_factory=dict)  # The partition columns that play a role.
    paths: dict[str, list[str]] = field(default_factory=dict)  # Of dotted names: a column, then keys in it.
    listed_ids: bool = False  # A row holds a list of workers or tasks beside its list of labels.
    keyed: str | None = None  # The role that the keys of the label's object play.
    across: str | None = None  # The role that the headings of a wide table play.
    by_side: bool = False  # The label of a comparison names the side that won, and not the item.
    guessed: bool = False  # The task or the label is simply the column that was left.

    @cached_property
    def sources(self) -> list[str]:
        """Every name that plays a role."""
        return list(dict.fromkeys([*self.columns.values(), *self.key, *self.workers, *self.labels]))

    @cached_property
    def used(self) -> list[str]:
        """The table's own columns that are read."""
        own = (self.paths.get(name, [name])[0] for name in self.sources if name not in self.constants)
        return list(dict.fromkeys(own))

    @property
    def nested(self) -> bool:
        return bool(self.paths or self.listed_ids or self.keyed)

    @property
    def names_workers(self) -> bool:
        return self.shape != "rows" or "worker" in self.columns or self.keyed == "worker"

    @cached_property
    def private(self) -> bool:
        """Whether a whole row may hold what must not reach the output."""
        return self.shape != "rows" or self.nested or bool(set(self.names) - {"", *self.used})

    def at(self, path: str | os.PathLike[str]) -> "Layout":
        """This layout for another file of the same partitioned table."""
        values = partition_columns(path)
        return replace(self, constants={name: values.get(name) for name in self.constants})

    def roles(self) -> dict[str, str]:
        """In words, where each role comes from."""
        roles = {role: name for role, name in self.columns.items() if role in (*IDS, *SIDES, "label")}
        if self.key:
            roles["task"] = " + ".join(self.key)
        if self.across == "property" and len(self.labels) == 1:
            roles = {"task": "the row's number"} | roles | {"label": self.labels[0]}
        elif self.across:
            roles.setdefault("worker" if self.across == "task" else "task", "the row's number")
            roles |= {self.across: f"the headings {listed(self.labels, 8)}", "label": "their cells"}
        elif self.workers:
            roles |= {"worker": listed(self.workers, 8), "label": listed(self.labels, 8)}
        elif self.labels:
            roles["label"] = f"{listed(self.labels, 8)} (each a property)"
        if self.keyed:
            roles[self.keyed] = f"the keys of {roles['label']}"
        return roles

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Layout":
        def frozen(fields: dict) -> dict:
            return {
                name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
            }

        fields = frozen(json.loads(text))
        return cls(spelling=Spelling(**frozen(fields.pop("spelling"))), **fields)
