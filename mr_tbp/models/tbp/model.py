"""The default for numbers: `OneProperty`, fitted to each property of the claims."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Parameters, Statistics, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.models.baselines.median import Median
from mr_tbp.models.tbp import agreement, properties, version_1
from mr_tbp.models.tbp.one_property import OneProperty
from mr_tbp.models.tbp.properties import marked, marks, names_in, of_one, together, unmarked
from mr_tbp.models.tbp.settings import Settings

_log = logging.getLogger("mr_tbp")


@dataclass(frozen=True)
class TBP(Settings):
    @cached_property
    def one(self) -> OneProperty:
        return OneProperty(**asdict(self))

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        names = properties.commonest(sample, max(summary.all_workers, 1))
        pieces = properties.pieces(sample, names)
        if names and len(pieces[-1].tasks):
            _log.warning(
                f"Only the {len(names)} commonest properties are fitted; the others get their median"
            )
        if names:  # The extremes of all the claims are not those of each property.
            summary = replace(summary, low=np.nan, high=np.nan)
        shared = properties.as_table(names)
        parts = (self.one.initialise(summary, piece.block) for piece in pieces)
        return together(dict(zip(marks(shared), parts, strict=False)), shared)

    def newcomer(self, shared: Tables) -> Tables:
        return _merged({mark: self.one.newcomer(unmarked(shared, mark)) for mark in marks(shared)})

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        pieces = _with_tasks(parameters, block)
        return _merged_statistics({mark: self.one.e_step(own, piece.block) for mark, own, piece in pieces})

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        return _merged(
            {mark: self.one.m_step(unmarked(statistics, mark), own) for mark, own in _each(parameters)}
        )

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        parts = {mark: self.one.finish(own, unmarked(totals, mark)) for mark, own in _each(parameters)}
        return together(parts, parameters.shared)

    def objective(self, parameters: Parameters, totals: Totals) -> float:
        return float(sum(totals[f"objective{mark}"] for mark in marks(parameters.shared)))

    def distance(self, before: Parameters, after: Parameters) -> float:
        return float(np.max([self.one.distance(own, of_one(after, mark)) for mark, own in _each(before)]))

    def pack(self, parameters: Parameters) -> np.ndarray:
        vectors = [self.one.pack(own) for _, own in _each(parameters)]
        return np.concatenate(vectors) if len(vectors) > 1 else vectors[0]

    def unpack(self, vector: np.ndarray, latest: Parameters) -> Parameters:
        parts = {}
        for mark, own in _each(latest):
            packed, vector = np.split(vector, [self.one.packed_size(own)])
            parts[mark] = self.one.unpack(packed, own)
        return together(parts, latest.shared)

    def statistics(self, parameters: Parameters, worker_claims: np.ndarray) -> Statistics:
        return _merged_statistics(
            {mark: self.one.statistics(own, worker_claims) for mark, own in _each(parameters)}
        )

    def changed(self, usual: Parameters, recent: Parameters) -> np.ndarray:
        return np.any([self.one.changed(own, of_one(recent, mark)) for mark, own in _each(usual)], axis=0)

    def rescaled(self, parameters: Parameters, block: Block, totals: Totals) -> Tables:
        return _merged(
            {
                mark: self.one.rescaled(own, piece.block, unmarked(totals, mark))
                for mark, own, piece in _with_tasks(parameters, block)
            }
        )

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        if not names_in(parameters.shared):
            return self.one.truths(parameters, block)
        rest = properties.pieces(block, names_in(parameters.shared))[-1]
        found = [
            (p, self.one.truths(own, p.block)) for _, own, p in _with_tasks(parameters, block) if len(p.tasks)
        ]
        if len(rest.tasks):
            found.append((rest, Median().truths(Parameters({}, {}), rest.block)))
        columns: Columns = {}
        for piece, own_columns in found:
            for name, column in own_columns.items():
                columns.setdefault(name, np.full(len(block), np.nan))[piece.tasks] = column
        return columns

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        if not (names := names_in(parameters.shared)):
            return self.one.describe_workers(parameters, labels)
        frames = []
        for name, (_, own) in zip(names, _each(parameters), strict=True):
            claims = own.workers["agreement"][:, agreement.CLAIMS]
            ids = {"worker": np.arange(len(claims)), "property": name, "claims": claims}
            frames.append(pl.DataFrame(ids | self.one.describe_workers(own, labels), nan_to_null=True))
        rows = pl.concat(frames, how="diagonal")
        # A worker who answered only properties that were not fitted still gets one row.
        first = pl.int_range(pl.len()).over("worker") == 0
        rows = rows.filter((pl.col("claims") > 0) | (first & (pl.max("claims").over("worker") == 0)))
        return rows.to_dict() | {"claims": rows["claims"].to_numpy()}

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        parts = [self.one.describe(own, labels) for _, own in _each(parameters)]
        if not (names := names_in(parameters.shared)):
            return parts[0]
        return {
            "fits": all(part["fits"] for part in parts),
            "by_property": dict(zip(names, parts, strict=True)),
        }

    def from_version(self, version: int, parameters: Parameters, worker_claims: np.ndarray) -> Parameters:
        return version_1.migrated(parameters, worker_claims)


def _each(parameters: Parameters) -> Iterator[tuple[str, Parameters]]:
    return ((mark, of_one(parameters, mark)) for mark in marks(parameters.shared))


def _with_tasks(parameters: Parameters, block: Block) -> Iterator[tuple[str, Parameters, properties.Piece]]:
    pieces = properties.pieces(block, names_in(parameters.shared))
    return ((mark, own, piece) for (mark, own), piece in zip(_each(parameters), pieces, strict=False))


def _merged(parts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {name: table for mark, tables in parts.items() for name, table in marked(tables, mark).items()}


def _merged_statistics(parts: dict[str, Statistics]) -> Statistics:
    workers = _merged({mark: part.workers for mark, part in parts.items()})
    return Statistics(workers, _merged({mark: part.totals for mark, part in parts.items()}))
