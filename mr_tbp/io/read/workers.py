"""Workers that no column names: one per file or sheet, or none at all."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from mr_tbp.io.read.layouts.columns import plain

_NOT_WORKERS = {
    "truth",
    "truths",
    "gold",
    "groundtruth",
    "summary",
    "consensus",
    "majority",
    "final",
    "instructions",
}


def is_not_a_worker(name: str) -> bool:
    """Whether a file or sheet of this name, among the workers' own, holds something else."""
    return plain(name) in _NOT_WORKERS


def file_workers(paths: Sequence[Path]) -> list[str]:
    """Each file's name without its ending or, if two are alike, the parts of its path that differ."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    parts = [path.absolute().parts for path in paths]
    shared = set(parts[0]).intersection(*parts)
    return ["/".join(part for part in own if part not in shared) or own[-2] for own in parts]


class Anonymous:
    """Numbers the claims on each task, so that they are not merged as one worker's repeats."""

    def __init__(self) -> None:
        self._counts: pl.DataFrame | None = None

    def named(self, frame: pl.DataFrame) -> pl.DataFrame:
        keys = [key for key in ("task", "property") if key in frame.columns]
        tasks = frame.select(pl.col(keys).cast(pl.String))
        earlier = (
            tasks.clear().with_columns(count=pl.lit(0, pl.Int64)) if self._counts is None else self._counts
        )
        place = pl.col("count").fill_null(0) + pl.int_range(1, pl.len() + 1).over(keys)
        tasks = tasks.join(earlier, on=keys, how="left", maintain_order="left").with_columns(count=place)
        self._counts = pl.concat([earlier, tasks]).group_by(keys).max()
        return frame.with_columns(worker="anonymous " + tasks["count"].cast(pl.String))
