"""Claims on S3 or HDFS: copied here for the readers, or left in place for a cluster's mappers."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl

from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.io.read.formats.files import open_table
from mr_tbp.io.read.layouts.columns import CLAIMS
from mr_tbp.io.read.layouts.layout import Layout
from mr_tbp.io.read.paths import expand
from mr_tbp.io.remote.mirror import Mirror
from mr_tbp.io.remote.samples import Sample, representatives
from mr_tbp.io.remote.stores import File, is_remote, root_of, store_for
from mr_tbp.io.write.ownership import RUN

_log = logging.getLogger("mr_tbp")

# Gives samples of these files, or None if the nodes cannot reach them.
Look = Callable[[Sequence[File]], dict[str, Sample] | None]


def reachable(claims: ClaimSource, mirror: Mirror, look: Look | None) -> ClaimSource:
    sources = claims.source if isinstance(claims.source, list | tuple) else []
    if not any(map(is_remote, sources)):
        return claims
    if look and all(map(is_remote, sources)):
        if in_place := _in_place(claims, mirror, look):
            return in_place
        _log.warning("The nodes cannot read these claims themselves, so they pass through this machine")
    return _Copied([mirror.copy(source) for source in sources], claims, mirror)


def stands_alone(layout: Layout) -> bool:
    """Whether a file can be read without knowing the others."""
    return layout.shape == "rows" and layout.names_workers


def _listing(source: str, mirror: Mirror) -> dict[str, File]:
    """The files that the readers would take from a full copy, found by listing empty stand-ins."""
    store = store_for(source)
    found = {mirror.place(file.path): file for file in store.matching(source)}
    for place in found:
        place.parent.mkdir(parents=True, exist_ok=True)
        place.touch()
    store.download_all([file for place, file in found.items() if place.name == RUN], mirror.place)
    chosen = [found[place] for place in expand(mirror.place(source))[0]]
    shutil.rmtree(mirror.place(root_of(source)))
    return {file.path: file for file in chosen if file.size}


def _in_place(claims: ClaimSource, mirror: Mirror, look: Look) -> "InPlace | None":
    listed = {source: _listing(source, mirror) for source in claims.source}
    files = list({path: file for some in listed.values() for path, file in some.items()}.values())
    if claims.options.worker_per or not files:
        return None
    sampled = representatives(files, claims.options)
    found = look(sampled)
    if not found or not all(sample.data for sample in found.values()):
        return None
    for path, sample in found.items():
        mirror.place(path).parent.mkdir(parents=True, exist_ok=True)
        mirror.place(path).write_bytes(sample.data)
    # The readers are shown the folders, to judge the partitions and to pass over stray tables.
    in_place = InPlace(
        [mirror.place(source) for source in claims.source if found.keys() & listed[source]], claims, mirror
    )
    in_place.lines = {}
    for copy in in_place.paths:
        with open_table(copy, claims.options, CLAIMS) as table:
            if not stands_alone(table.layout):
                return None
            if table.splittable:
                in_place.lines[mirror.named(str(copy))] = table.layout.to_json()
    strays = found.keys() - {mirror.named(str(copy)) for copy in in_place.paths}
    files, sampled = ([file for file in some if file.path not in strays] for some in (files, sampled))
    rows_per_byte = sum(found[file.path].rows for file in sampled) / sum(file.size for file in sampled)
    in_place.files, in_place.rows = files, max(1, round(rows_per_byte * sum(file.size for file in files)))
    in_place.stamp = hashlib.sha256(repr((files, claims.options)).encode()).hexdigest()
    _log.info(f"The nodes read {len(files):,} files, of {sum(file.size for file in files) / 1e6:,.1f} MB")
    return in_place


class _Copied(ClaimSource):
    def __init__(self, copies: list[Any], claims: ClaimSource, mirror: Mirror) -> None:
        super().__init__(copies, claims.options)
        self._mirror = mirror

    def tables(self) -> dict[str, pl.DataFrame]:
        tables = super().tables()
        if "rejected" in tables:
            names = {name: self._mirror.named(name) for name in tables["rejected"]["file"].unique()}
            tables["rejected"] = tables["rejected"].with_columns(pl.col("file").replace(names))
        return tables


class InPlace(_Copied):
    """Only samples are here. The engine has the files read, and fills in the tally."""

    files: list[File]
    lines: dict[str, str]  # The `Layout`, as JSON, of each sampled file that can be cut at any line.
    rows: int  # An estimate.
    stamp: str  # Changes when the files do.

    def batches(self, kind: str, whole: bool = False) -> Iterator[pl.DataFrame]:
        raise NotImplementedError("these claims are for the cluster to read")
