"""What a fitted estimator holds: in memory, in its saved file, and as an output folder."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from mr_tbp.api.checkpoints import load_fit
from mr_tbp.api.frames import plain_types
from mr_tbp.api.run import Run
from mr_tbp.api.spark import spark_truths
from mr_tbp.api.subjects import subject_of
from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.core.probabilities import PROBABILITIES
from mr_tbp.errors import InputError, NotFitted
from mr_tbp.io.remote.mirror import Mirror
from mr_tbp.io.remote.stores import is_remote
from mr_tbp.io.write.outputs import json_ready, write_outputs
from mr_tbp.io.write.ownership import checksum
from mr_tbp.kinds.values import FORMULA
from mr_tbp.report.folder import Folder
from mr_tbp.results.kept import KEPT
from mr_tbp.results.tables import in_input_order
from mr_tbp.storage import archive
from mr_tbp.storage.fit import FILE_NAME, Fit

if TYPE_CHECKING:
    from mr_tbp.engines.mapreduce.spark_frames import SparkTruths


@dataclass
class Outcome:
    fit: Fit
    record: dict[str, Any] = field(default_factory=dict)  # As `run.json`.
    held: pl.DataFrame | None = None  # The tasks' results with their details, in the input's order.
    reader_tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    address: str | None = None  # The output folder that has the results, until they are asked for.
    spark: "SparkTruths | None" = None  # Or the executors that have them.

    @classmethod
    def of(cls, run: Run, detailed: bool = True) -> "Outcome":
        results = in_input_order(pl.concat(run.results(detailed), how="diagonal_relaxed"))
        return cls(run.fit, run.record(), results, run.claims.tables())

    @classmethod
    def on_spark(cls, run: Run) -> "Outcome":
        """The results stay on the executors, unless the driver has them already."""
        if not run.subject.in_blocks:
            return cls.of(run)
        spark = spark_truths(run.engine, run.fit)
        return cls(run.fit, run.record(), spark=spark)

    def to_spark(self) -> Any:
        if not subject_of(self.fit.kind).in_blocks:
            raise InputError("a ranking is held on the driver; use truths_ or predict_table")
        if not self.spark:
            raise NotFitted("to_spark follows the fit of a Spark DataFrame")
        return self.spark.to_spark(plain_types(self.types))

    @property
    def types(self) -> dict[str, str]:
        """The types in which the ids and labels came."""
        return dict(self.fit.notes.get("types", {}))

    def results(self) -> pl.DataFrame:
        if self.held is None and self.spark:
            self.held = in_input_order(pl.concat(self.spark.frames(), how="diagonal_relaxed"))
        if self.held is None and self.address:
            folder = Folder(self.address)
            if folder.run != self.record:
                raise InputError(f"{self.address} has changed since it was loaded; load it again")
            self.held = _folder_results(folder)
        if self.held is None:
            raise NotFitted("this model was stored without truths; call `predict` on the claims")
        return self.held

    def tables(self) -> dict[str, pl.DataFrame]:
        fit = self.fit
        return fit.model.tables(fit.parameters, fit.workers, fit.labels) | self.reader_tables

    def write(self, folder: Path, form: str) -> None:
        numbered = self.results().with_columns(row=pl.int_range(pl.len()))
        write_outputs(folder, self.fit, [numbered], self.tables(), lambda: self.record, form)

    @contextmanager
    def as_folder(self) -> Iterator[Folder]:
        """A temporary output folder of these results, since `report` reads only folders."""
        with tempfile.TemporaryDirectory(prefix="mr-tbp-") as scratch:
            folder = Path(scratch, self.record["model"])  # A report has the folder's name in its title.
            replace(self, held=self.results().drop(PROBABILITIES, strict=False)).write(folder, "parquet")
            try:
                yield Folder(folder)
            except InputError as error:
                raise InputError(str(error).replace(str(folder), "this fit")) from None

    def saved(self, truths: bool) -> Fit:
        """The fit, with the run's record and, if `truths`, the results stored in its state."""
        tables: archive.Items = {"run": pl.Series([json.dumps(json_ready(self.record))])}
        if truths and not self.spark and (self.held is not None or self.address):
            # People share a saved model, and do not expect it to hold who claimed what.
            marked = pl.when(pl.col("^shown$").is_not_null()).then(pl.lit("[]"))  # The least certain tasks.
            results = self.results().drop(KEPT, strict=False).with_columns(marked.name.keep())
            tables["results"] = results
        return replace(self.fit, state=self.fit.state | archive.prefixed("outcome", tables))

    @classmethod
    def load(cls, path: str) -> "Outcome":
        fit = load_fit(path)
        if tables := archive.section("outcome", fit.state):
            state = {name: item for name, item in fit.state.items() if not name.startswith("outcome/")}
            bare, record = replace(fit, state=state), json.loads(tables["run"].item())
            return cls(bare, record, tables.get("results"))
        address = (path if is_remote(path) else str(Path(path).absolute())).removesuffix(f"/{FILE_NAME}")
        try:
            folder = Folder(address)
        except InputError:  # A parameter file alone.
            return cls(fit)
        listed = folder.run.get("checksums", {}).get(FILE_NAME)
        if listed and listed != checksum(folder.path / FILE_NAME):  # The results are another fit's.
            return cls(fit)
        return cls(fit, folder.run, address=address if folder.has_truths else None)


def _folder_results(folder: Folder) -> pl.DataFrame:
    results = in_input_order(folder.tasks.collect())
    if not results["gold"].count():
        results = results.drop("gold")
    name = next((name for name in folder.run.get("files", ()) if name.startswith(f"{PROBABILITIES}.")), None)
    if name is None:
        return results
    with Mirror() as mirror:
        path = Path(mirror.copy(f"{folder.address.removesuffix('/')}/{name}"))
        parts = sorted(path.glob("part-*")) if path.is_dir() else [path]
        rows = pl.concat(_probability_rows(part, Path(name).suffix) for part in parts)
    task = pl.concat_str(pl.col("^(task|property)$"), separator=PROPERTY_SEPARATOR).alias("task")
    soft = rows.group_by(task).agg(pl.struct("label", "probability").alias(PROBABILITIES))
    return results.join(soft, on="task", how="left", maintain_order="left")


def _probability_rows(path: Path, suffix: str) -> pl.DataFrame:
    if suffix != ".csv":
        return pl.read_parquet(path, glob=False) if suffix == ".parquet" else pl.read_ndjson(path)
    rows = pl.read_csv(path, infer_schema=False, glob=False).cast({"probability": pl.Float64})
    # Without the quote that keeps a spreadsheet from running a cell.
    return rows.with_columns(pl.col(pl.String).str.replace(f"^'({FORMULA})", "$1"))
