"""An output folder, read back. The claims themselves are never needed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from mr_tbp import catalog, kinds
from mr_tbp.core.names import PROPERTY
from mr_tbp.errors import InputError
from mr_tbp.io.write.folder import DETAILS, stored_run
from mr_tbp.io.write.outputs import scan_results
from mr_tbp.kinds.agreement import Agreement
from mr_tbp.results.tables import worker_results
from mr_tbp.storage.fit import FILE_NAME, Fit


@dataclass(frozen=True)
class Part:
    """Tasks whose answers are of one kind and in one unit: a whole run, or one of its properties."""

    name: str | None
    kind: str  # numeric, categorical, or several (truths per task).
    tasks: pl.LazyFrame  # The columns of `details.parquet`, always with `gold`.

    def agreement(self) -> Agreement | None:
        return kinds.named(self.kind).agreement(self.tasks)


class Folder:
    def __init__(self, address: Path | str) -> None:
        self.address, path = str(address), Path(address)
        self.path, self.run = path, stored_run(path)
        if "type" not in self.run or not (path / FILE_NAME).exists():
            raise InputError(f"{path} is not the output folder of a fit; give the DIR of `mr-tbp fit -o DIR`")
        self.model, self.kind = self.run["model"], self.run["type"]

    @property
    def calibrated(self) -> bool:
        """Whether the model's own error bars and confidences are meant to be taken at face value."""
        return self.model in (catalog.DEFAULTS["numeric"], catalog.DEFAULTS["categorical"])

    @property
    def log_scale(self) -> bool:
        """Whether errors grow in proportion to the answers."""
        return self.run.get("learned", {}).get("scale") == "log"

    @property
    def has_truths(self) -> bool:
        return (self.path / DETAILS).exists()

    @cached_property
    def fit(self) -> Fit:
        return Fit.read(self.path / FILE_NAME)

    @cached_property
    def workers(self) -> pl.DataFrame:
        """The columns of `workers.csv`, unsorted."""
        return worker_results(self.fit, by_name=False)

    @cached_property
    def copiers(self) -> pl.DataFrame:
        """Each copier with the likeliest source, for a model that looks for them."""
        fit = self.fit
        if self.model != "accu-copy":
            return pl.DataFrame()
        pairs = fit.model.tables(fit.parameters, fit.workers, fit.labels)["copiers"]
        pairs = pairs.sort("probability", "shared_errors", descending=True, maintain_order=True)
        return pairs.unique("copier", keep="first", maintain_order=True)

    @cached_property
    def tasks(self) -> pl.LazyFrame:
        if not self.has_truths:
            raise InputError(
                f"{self.path} holds no truths, as a stream keeps only what it learned of the workers; "
                f"make them with `mr-tbp predict CLAIMS --from {self.path} -o DIR`, and give that DIR"
            )
        try:
            tasks = scan_results(self.path)
            schema = tasks.collect_schema()
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{self.path / DETAILS} is damaged; fit again") from error
        return tasks if "gold" in schema else tasks.with_columns(gold=pl.lit(None, schema["truth"]))

    @cached_property
    def parts(self) -> list[Part]:
        kind = "several" if "votes" in self.tasks.collect_schema() else self.kind
        if self.tasks.head(1).select(PROPERTY).collect().item() is None:
            return [Part(None, "categorical" if kind == "mixed" else kind, self.tasks)]
        groups = self.tasks.with_columns(PROPERTY).collect().partition_by("property", as_dict=True)
        return [self._part(str(name), kind, tasks) for (name,), tasks in sorted(groups.items())]

    def _part(self, name: str, kind: str, tasks: pl.DataFrame) -> Part:
        if kind != "mixed":
            return Part(name, kind, tasks.lazy())
        judged = tasks.filter(pl.col("claims") > 0, pl.col("gold").is_null())
        numeric = 2 * judged["confidence"].null_count() > len(judged)  # Numbers get no confidence.
        if self.run["learned"].get("properties", {}).get(name, "numeric" if numeric else "") != "numeric":
            return Part(name, "categorical", tasks.lazy())
        numbers = pl.col("^(truth|gold|held_out)$").cast(pl.Float64, strict=False)
        empty = dict.fromkeys(("sd", "low", "high", "difficulty"), pl.lit(None, pl.Float64))
        return Part(name, "numeric", tasks.lazy().with_columns(numbers, **empty))
