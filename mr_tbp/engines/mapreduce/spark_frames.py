"""A Spark DataFrame as the claims, and the truths as one. Neither passes through the driver."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import polars as pl

from mr_tbp.core.summary import Counts
from mr_tbp.engines.mapreduce import wire
from mr_tbp.engines.mapreduce.engine import MapReduce
from mr_tbp.engines.mapreduce.feeds import ReadByNodes
from mr_tbp.engines.mapreduce.group_job import MAX_ROWS
from mr_tbp.engines.mapreduce.job import receipt
from mr_tbp.engines.mapreduce.sizing import Tasks
from mr_tbp.engines.mapreduce.spark import SparkWork
from mr_tbp.engines.mapreduce.tallies import TALLY, Reading, tally_record
from mr_tbp.io.read.cells import Cells, numbered
from mr_tbp.io.read.claims import ClaimSource, Tally
from mr_tbp.io.read.formats.frames import BATCH_ROWS, frame_table
from mr_tbp.io.read.layouts.columns import CLAIMS
from mr_tbp.io.read.layouts.layout import Layout
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.rows import convert, plain_rows
from mr_tbp.io.remote.claims import stands_alone
from mr_tbp.io.write.encode import split_property
from mr_tbp.kinds.units import Units
from mr_tbp.results.tables import truth_columns
from mr_tbp.storage.fit import Fit

_FIRST_ROWS, _SAMPLE_ROWS = 1000, 50_000


def spark_claims(frame: Any, options: ReadOptions) -> ClaimSource:
    """A wide table or an export has to be read whole, and so is collected."""
    first = pl.DataFrame(frame.limit(_FIRST_ROWS).toArrow())
    layout = frame_table(first, options, CLAIMS).layout
    if not stands_alone(layout):
        return ClaimSource(pl.DataFrame(frame.toArrow()), options)
    rows = frame.count()
    if rows > _FIRST_ROWS:  # From all over, as partitions by property may hold labels of different types.
        spread = pl.DataFrame(frame.sample(min(1.0, _SAMPLE_ROWS / rows), seed=0).toArrow())
        first = pl.concat([first, spread])
    return SparkClaims(first, options, frame, layout, rows)


class SparkClaims(ClaimSource):
    """The readers judge a sample. The executors read the rest."""

    def __init__(
        self, sample: pl.DataFrame, options: ReadOptions, frame: Any, layout: Layout, rows: int
    ) -> None:
        super().__init__(sample, options)
        self.frame, self.layout, self.rows = frame, layout, rows

    def batches(self, kind: str, whole: bool = False) -> Iterator[pl.DataFrame]:
        raise NotImplementedError("these claims are for Spark to read")

    def feed(self, kind: str, work: SparkWork) -> ReadByNodes:
        return _FrameFeed(self, kind, work)


class _FrameFeed(ReadByNodes):
    def __init__(self, claims: SparkClaims, kind: str, work: SparkWork) -> None:
        self.tally, self.rows, self.stamp, self.order = claims.tally, claims.rows, "", {}
        self._claims, self._kind, self._work = claims, kind, work

    def inputs(self) -> tuple[list[str], Tasks]:
        claims, name = self._claims, self._work.new_name("claims")
        frame, layout = claims.frame, claims.layout
        # By place, as a name may hold dots or be repeated.
        plain = frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
        used = plain.select(*(f"c{layout.names.index(column)}" for column in layout.used))
        room = MAX_ROWS // max(1, used.rdd.getNumPartitions())
        read = partial(_lines, layout.to_json(), self._kind, claims.options.skip_bad_rows, room)
        self._work.folders[name] = used.mapInArrow(read, "line binary").rdd.map(_line_of)
        return [name], Tasks(None)


def _line_of(row: Any) -> bytes:
    return bytes(row[0])


def _lines(
    layout_text: str, kind: str, skip_bad_rows: bool, room: int, batches: Iterator[Any]
) -> Iterator[Any]:
    """On an executor: a partition's rows, as the first job takes them."""
    import pyarrow as pa
    from pyspark import TaskContext

    def line(key: str, value: Any) -> Any:
        return pa.record_batch({"line": pa.array([wire.Protocol().write(key, value)], pa.binary())})

    layout, tally, task = Layout.from_json(layout_text), Tally(skip_bad_rows), TaskContext.get()
    partition, before, kept = task.partitionId() if task else 0, 0, 0
    name, units = f"partition {partition} of the table", Units()
    for frame in _joined(pl.DataFrame(batch) for batch in batches):
        frame.columns = layout.used
        parsed = convert(plain_rows(Cells(numbered(frame)), layout), kind, units=units)
        tally.add(parsed, name, before, "row")
        # Rows' numbers only order the truths.
        rows = (parsed.line + before).clip(0, room - 1) + partition * room
        yield line("rows", parsed.batch.select("task", "worker", "label", row=rows))
        before, kept = before + len(frame), kept + len(rows)
    yield line(TALLY, tally_record([Reading(name, tally, kept, units, False)]))


def _joined(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Spark's batches are too small for the readers to be quick."""
    held: list[pl.DataFrame] = []
    for frame in frames:
        held.append(frame)
        if sum(map(len, held)) >= BATCH_ROWS:
            yield pl.concat(held, rechunk=True)
            held = []
    if held:
        yield pl.concat(held, rechunk=True)


class SparkTruths:
    """The last job's output, cached on the executors until Spark finds that nothing refers to it."""

    def __init__(self, engine: MapReduce, fit: Fit) -> None:
        work: Any = engine.work
        _, output = engine.run_truths(fit, detailed=False)
        self._session, self._lines = work.runner.session, work.folders.pop(output)
        self._columns = truth_columns(fit.kind)
        summaries = self._lines.map(partial(_summary, self._columns)).collect()
        engine.verify(sum((seen for seen, _ in summaries), receipt(Counts())), output)
        self._schema = max((schema for _, schema in summaries), key=len)

    def frames(self) -> Iterator[pl.DataFrame]:
        """Brings them to the driver."""
        return (wire.parse(line)[1]["truths"] for line in self._lines.toLocalIterator())

    def to_spark(self, types: dict[str, Any]) -> Any:
        """`types` says which ids and labels came as numbers or booleans."""
        kinds = {pl.String: "string", pl.Float64: "double", pl.Int64: "long", pl.Boolean: "boolean"}
        schema = ", ".join(f"`{name}` {kinds[dtype]}" for name, dtype in self._schema.items())
        lines = self._session.createDataFrame(self._lines.map(_as_row), "line binary")
        frame = lines.mapInArrow(partial(_truths, self._columns), schema)
        wanted = {name: kinds.get(types[name], "long") for name in types.keys() & self._schema.keys()}
        text = [name for name in wanted if self._schema[name] == pl.String]
        return frame.withColumns({name: frame[name].try_cast(wanted[name]) for name in text})


def _as_row(line: bytes) -> tuple[bytes]:
    return (line,)


def _shown(line: bytes, columns: list[str]) -> pl.DataFrame:
    return split_property(wire.parse(line)[1]["truths"].select(columns))


def _summary(columns: list[str], line: bytes) -> tuple[Any, dict[str, Any]]:
    record = wire.parse(line)[1]
    return record["receipt"], dict(split_property(record["truths"].select(columns).head(1)).schema)


def _truths(columns: list[str], batches: Iterator[Any]) -> Iterator[Any]:
    import pyarrow as pa

    for batch in batches:
        for line in batch.column(0):
            table = _shown(line.as_py(), columns).to_arrow(compat_level=pl.CompatLevel.oldest())
            small = [
                field.with_type(pa.string()) if field.type == pa.large_string() else field
                for field in table.schema
            ]
            yield from table.cast(pa.schema(small)).to_batches()
