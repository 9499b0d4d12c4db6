"""Claims on several properties: each has its own scale, and each worker a bias and a noise on each.

A property's tables carry its number, as in `bias@2`. Claims without properties have one set, unnumbered.
"""

import json
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import PART_MARK, Parameters, Tables
from mr_tbp.core.loop import LATER_ROUND
from mr_tbp.core.names import PROPERTY
from mr_tbp.core.numbering import spans, starts_of

MOST_PROPERTIES = 100  # Each costs a fit of its own,
_MOST_ROWS = 2**22  # and a row for every worker.


class Piece(NamedTuple):
    """Some of a block's tasks as a block of their own, with the same workers."""

    block: Block
    tasks: np.ndarray  # Their positions in the whole.


def commonest(sample: Block, workers: int) -> list[str]:
    """The properties to fit. Empty if the tasks have none."""
    if not sample.has_properties:
        return []
    claims = sample.tasks.select(PROPERTY, claims=sample.sizes).group_by("property").sum()
    most = int(np.clip(_MOST_ROWS // workers, 4, MOST_PROPERTIES))
    return sorted(claims.drop_nulls().sort(-pl.col("claims"), "property")["property"][:most])


def as_table(names: list[str]) -> Tables:
    return {"properties": np.frombuffer(json.dumps(names).encode(), np.uint8)} if names else {}


def names_in(shared: Tables) -> list[str]:
    return json.loads(shared["properties"].tobytes()) if "properties" in shared else []


def marks(shared: Tables) -> list[str]:
    return [f"{PART_MARK}{number}" for number in range(len(names_in(shared)))] or [""]


def marked(tables: dict[str, Any], mark: str) -> dict[str, Any]:
    return {name + mark: table for name, table in tables.items()}


def unmarked(tables: dict[str, Any], mark: str) -> dict[str, Any]:
    return {name.removesuffix(mark): table for name, table in tables.items() if name.endswith(mark)}


def of_one(parameters: Parameters, mark: str) -> Parameters:
    common = {name: table for name, table in parameters.shared.items() if name == LATER_ROUND}
    return Parameters(unmarked(parameters.workers, mark), unmarked(parameters.shared, mark) | common)


def together(parts: dict[str, Parameters], shared: Tables) -> Parameters:
    """The reverse of `of_one`. `shared` names the properties."""
    whole = Parameters({}, as_table(names_in(shared)))
    for mark, part in parts.items():
        whole.workers.update(marked(part.workers, mark))
        whole.shared.update(marked(part.shared, mark))
    return whole


def pieces(block: Block, names: list[str]) -> list[Piece]:
    """One for each property, and then one for the tasks of any other. Without properties, the whole."""
    if not names:
        return [Piece(block, np.arange(len(block)))]
    if block.memo.get("properties") != names:
        numbers = {name: number for number, name in enumerate(names)}
        number = (
            block.tasks.select(PROPERTY.replace_strict(numbers, default=len(names))).to_series().to_numpy()
        )
        block.memo["pieces"] = [_piece(block, np.flatnonzero(number == k)) for k in range(len(names) + 1)]
        block.memo["properties"] = names
    return block.memo["pieces"]


def _piece(block: Block, tasks: np.ndarray) -> Piece:
    return Piece(subset(block, tasks), tasks)


def subset(block: Block, tasks: np.ndarray) -> Block:
    """These tasks, with all the block's workers."""
    sizes = block.starts[tasks + 1] - block.starts[tasks]
    claims = spans(block.starts[tasks], sizes)
    frame = block.tasks[tasks] if len(tasks) else block.unclaimed.clear()
    claimed = block.worker[claims], block.value[claims], block.weight
    return Block(frame, starts_of(sizes), *claimed, block.workers, block.labels, frame.clear())
