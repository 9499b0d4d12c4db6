"""Tables with a row per worker, and sums in which older claims fade."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mr_tbp.core.contract import Keyed, Tables, Totals, take
from mr_tbp.core.numbering import grown
from mr_tbp.storage import archive


def put(tables: Tables, rows: np.ndarray | slice, new: Tables) -> None:
    for name, table in new.items():
        tables[name][rows] = table


def spread(tables: Tables, rows: np.ndarray, size: int) -> Tables:
    """Tables of `size` rows: these at `rows`, and zeros elsewhere."""
    wide = {name: np.zeros((size, *table.shape[1:]), table.dtype) for name, table in tables.items()}
    put(wide, rows, tables)
    return wide


def plain(totals: Totals) -> Totals:
    """The totals without the keyed tables, which would grow with the stream."""
    return {name: total for name, total in totals.items() if not isinstance(total, Keyed)}


def scaled(tables: Tables, factor: Any) -> Tables:
    """Copies, multiplied by one factor, or by one per row."""
    return {name: (np.transpose(table) * factor).T for name, table in tables.items()}


def decay(weight: Any, added: Any, half_life: float | None) -> tuple[Any, Any]:
    """The factors on sums that amount to `weight` claims, and on the sums of `added` more."""
    if half_life:
        memory = half_life / np.log(2)
        keep = np.exp(-added / memory)
        # Sums from a batch fit weigh no more than an endless stream's would.
        return keep * memory / np.maximum(weight, memory), -np.expm1(-added / memory) * memory / added
    # A worker's l-th claim weighs in proportion to l, as the early ones were judged by worse parameters.
    keep = weight / (weight + added)
    return keep, 1 + (1 - keep) * weight / added


@dataclass
class Sums:
    tables: Tables
    weight: np.ndarray  # The claims that a worker's sums amount to.

    def add(self, rows: np.ndarray, new: Tables, claims: np.ndarray, half_life: float | None) -> None:
        keep, gain = decay(self.weight[rows], claims, half_life)
        kept = scaled(take(self.tables, rows), keep)
        put(self.tables, rows, {name: kept[name] + table for name, table in scaled(new, gain).items()})
        self.weight[rows] = keep * self.weight[rows] + gain * claims

    def adopt(self, other: "Sums", rows: np.ndarray) -> None:
        put(self.tables, rows, take(other.tables, rows))
        self.weight[rows] = other.weight[rows]

    def grow(self, rows: int) -> None:
        self.tables = {name: grown(table, rows) for name, table in self.tables.items()}
        self.weight = grown(self.weight, rows)

    def copy(self) -> "Sums":
        return Sums(scaled(self.tables, 1.0), self.weight.copy())

    def items(self, prefix: str, rows: np.ndarray) -> archive.Items:
        return archive.prefixed(prefix, take(self.tables, rows)) | {f"{prefix}_weight": self.weight[rows]}

    @classmethod
    def stored(cls, prefix: str, items: archive.Items) -> "Sums":
        return cls(archive.section(prefix, items), items[f"{prefix}_weight"]).copy()
