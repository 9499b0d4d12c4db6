"""What the mappers count and notice while they read claims, and how the driver adds that up."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import Tally
from mr_tbp.kinds.units import Units

TALLY = "tally"  # Their key in the first job.


class Reading(NamedTuple):
    """Of one file or split."""

    name: str
    tally: Tally
    kept: int  # Rows that went on to the reducers.
    units: Units
    has_property: bool


def tally_record(readings: Iterable[Reading]) -> dict[str, Any]:
    record: dict[str, Any] = {"read": 0, "kept": 0, "left_out": Counter(), "rejected": []}
    habits: dict[tuple[Any, ...], str] = {}  # A property, a matter and how it is settled give an example.
    for name, tally, kept, units, has_property in readings:
        record["read"] += tally.rows_read
        record["kept"] += kept
        record["left_out"] += tally.left_out
        record["rejected"] += tally.rejected
        habits |= {(None, "property", has_property): name} if kept else {}
        habits |= {(*matter, unit): name for matter, unit in units.first.items()}
    return record | {"habits": [[*habit, name] for habit, name in habits.items()]}


def add_up(records: list[dict[str, Any]], tally: Tally) -> int:
    """Gives the rows kept. Raises where the files disagree, as one machine reading them all would."""
    first: dict[tuple[Any, str], tuple[Any, str]] = {}
    for record in records:
        tally.rows_read += record["read"]
        tally.left_out.update(record["left_out"])
        tally.rejected += record["rejected"]
        for prop, matter, way, name in record.get("habits", ()):
            usual, example = first.setdefault((prop, matter), (way, name))
            if way != usual and matter == "property":
                having, lacking = (name, example) if way else (example, name)
                raise InputError(f"{having} has a property column, and {lacking} has none")
            if way != usual:
                raise InputError(
                    f"the labels' {matter} is {way} in {name}, and {usual} in {example}; "
                    "write them alike, or keep them apart with --property"
                )
    if tally.left_out:
        left_out = f"{tally.left_out.total():,} of {tally.rows_read:,} rows"
        logging.getLogger("mr_tbp").info(f"Left out {left_out}; run.json says why")
    return sum(record["kept"] for record in records)
