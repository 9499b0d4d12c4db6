"""An output folder, read back. The claims themselves are never needed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from mr_tbp import catalog, kinds
from mr_tbp.core.names import PROPERTY
from mr_tbp.errors import InputError
from mr_tbp.io.remote.mirror import Mirror
from mr_tbp.io.remote.stores import File, is_remote, store_for
from mr_tbp.io.write.outputs import scan_results
from mr_tbp.io.write.ownership import DETAILS, REPORT, RUN, checksum, stored_run
from mr_tbp.kinds.agreement import Agreement
from mr_tbp.kinds.kind import Kind
from mr_tbp.kinds.values import FORMULA
from mr_tbp.results.tables import worker_results
from mr_tbp.storage import archive
from mr_tbp.storage.fit import FILE_NAME, FORMAT, VERSION, Fit

# The columns of `workers.csv` that are not real numbers.
_WORKER_TEXTS = "^(worker|property|flag|flag_reason)$"
_WORKER_COUNTS = "^(claims|gold_claims|group)$"


@dataclass(frozen=True)
class Part:
    """Tasks whose answers are of one kind and in one unit: a whole run, or one of its properties."""

    name: str | None
    kind: Kind
    tasks: pl.LazyFrame  # The columns of `details.parquet`, always with `gold`.

    def agreement(self) -> Agreement | None:
        return self.kind.agreement(self.tasks)


class Folder:
    """An output folder. On S3 or HDFS, `path` is a local copy of the files that are needed."""

    def __init__(self, address: Path | str) -> None:
        self.address, self.path = str(address), Path(address)
        self._mirror, self._remote_details = Mirror(), list[File]()
        if is_remote(address):
            self.address = self.address.removesuffix("/")
            self._fetch()
        elif "://" in self.address:
            raise InputError(f"{address} is neither a folder on this machine, nor s3:// or hdfs://")
        self.run = stored_run(self.path)
        if "type" not in self.run or not (self.path / FILE_NAME).exists():
            raise InputError(
                f"{address} is not the output folder of a fit; give the DIR of `mr-tbp fit -o DIR`"
            )
        self.model, self.kind = self.run["model"], self.run["type"]

    def _fetch(self) -> None:
        """The details wait until they are asked for."""
        store, self.path = store_for(self.address), self._mirror.place(self.address)
        files = {file.path.removeprefix(f"{self.address}/"): file for file in store.files(self.address)}
        store.download_all(
            [files[name] for name in files.keys() & {RUN, FILE_NAME, REPORT}], self._mirror.place
        )
        self._remote_details = [file for name, file in files.items() if name.split("/")[0] == DETAILS]

    @property
    def remote_bytes(self) -> int:
        """What reading `tasks` would fetch."""
        return sum(file.size for file in self._remote_details)

    def save_report(self, text: str, target: str | None) -> str:
        """Write the page, by default beside the results, and give its address."""
        from mr_tbp.report.page import save

        target = target or self.address
        if not is_remote(target):
            return str(save(text, Path(target)))
        store, target = store_for(target), target.removesuffix("/")
        if target == self.address or not Path(target).suffix:
            target += f"/{REPORT}"
        # The copy of an earlier file shows whether that was a report.
        store.download_all([file for file in store.files(target) if file.path == target], self._mirror.place)
        with self._mirror.naming():
            store.upload(save(text, self._mirror.place(target)), target)
        return target

    @property
    def calibrated(self) -> bool:
        """Whether the model's own error bars and confidences are meant to be taken at face value."""
        return catalog.create(self.model, {}).calibrated

    @property
    def log_scale(self) -> bool:
        """Whether errors grow in proportion to the answers."""
        return self.run.get("learned", {}).get("scale") == "log"

    @property
    def has_truths(self) -> bool:
        return bool(self._remote_details) or (self.path / DETAILS).exists()

    @cached_property
    def fit(self) -> Fit:
        with self._mirror.naming():
            return Fit.read(self.path / FILE_NAME)

    @cached_property
    def labels(self) -> pl.Series:
        """Those of the claims and the gold. Unlike `fit`, this loads no compiled code."""
        with self._mirror.naming():
            return archive.read(self.path / FILE_NAME, FORMAT, VERSION)[1]["labels"]

    @cached_property
    def lazy_workers(self) -> pl.LazyFrame:
        """The workers table. Unless the file is as the run wrote it, it is made again from the fit."""
        for name, scan in ("workers.csv", _scan_workers_csv), ("workers.parquet", _scan_parquet):
            path, written = self.path / name, self.run.get("checksums", {}).get(name)
            if written and path.is_file() and checksum(path) == written:
                return scan(path)
        return worker_results(self.fit).lazy()

    @cached_property
    def workers(self) -> pl.DataFrame:
        return self.lazy_workers.collect()

    @cached_property
    def copiers(self) -> pl.DataFrame:
        """Each copier with the likeliest source, for a model that looks for them."""
        if not any(name.startswith("copiers.") for name in self.run.get("files", ())):
            return pl.DataFrame()
        fit = self.fit
        pairs = fit.model.tables(fit.parameters, fit.workers, fit.labels)["copiers"]
        pairs = pairs.sort("probability", "shared_errors", descending=True, maintain_order=True)
        return pairs.unique("copier", keep="first", maintain_order=True)

    @cached_property
    def tasks(self) -> pl.LazyFrame:
        if not self.has_truths and self.run["runner"] != "stream":
            raise InputError(f"{self.address} has no {DETAILS}; `mr-tbp fit --resume` writes it again")
        if not self.has_truths:
            raise InputError(
                f"{self.address} holds no truths, as a stream keeps only what it learned of the workers; "
                f"make them with `mr-tbp predict CLAIMS --from {self.address} -o DIR`, and give that DIR"
            )
        store_for(self.address).download_all(self._remote_details, self._mirror.place)
        try:
            # A cluster writes many tasks as a folder of parts.
            parts = [_scan_parquet(part) for part in sorted((self.path / DETAILS).glob("part-*"))]
            tasks = pl.concat(parts, how="diagonal_relaxed") if parts else scan_results(self.path)
            schema = tasks.collect_schema()
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{self.address}/{DETAILS} is damaged; fit again") from error
        return tasks if "gold" in schema else tasks.with_columns(gold=pl.lit(None, schema["truth"]))

    @cached_property
    def parts(self) -> list[Part]:
        by_property = {None: self.tasks}
        if self.tasks.head(1).select(PROPERTY).collect().item() is not None:
            groups = self.tasks.with_columns(PROPERTY).collect().partition_by("property", as_dict=True)
            by_property = {name: tasks.lazy() for (name,), tasks in sorted(groups.items())}
        kind, learned = kinds.named(self.kind), self.run.get("learned", {})
        return [Part(name, *kind.as_reported(tasks, name, learned)) for name, tasks in by_property.items()]


def _scan_parquet(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False)


def _scan_workers_csv(path: Path) -> pl.LazyFrame:
    """Ids stay text, and lose the quote that keeps a spreadsheet from running them."""
    return pl.scan_csv(path, infer_schema=False, glob=False).with_columns(
        pl.col(_WORKER_TEXTS).str.replace(f"^'({FORMULA})", "$1"),
        pl.col(_WORKER_COUNTS).cast(pl.Int64),
        pl.exclude(_WORKER_TEXTS, _WORKER_COUNTS).cast(pl.Float64),
    )
