"""The last job, when the output folder is on the cluster: the nodes write the truths and their details."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from mr_tbp.core.summary import Counts
from mr_tbp.engines.mapreduce.job import Pairs, receipt
from mr_tbp.engines.mapreduce.truths_job import TruthsJob
from mr_tbp.io.remote.mirror import Scratch
from mr_tbp.io.remote.stores import store_for
from mr_tbp.io.write.outputs import write_results


class TableJob(TruthsJob):
    """Each mapper writes a part of each table, or one reducer writes them whole.

    Parquet is not lines, so the files go straight to the folder `tables`, and the job's output lists them.
    A part is named after its first block, so a second attempt replaces the first.
    """

    WRITES_FILES = True

    def map_pairs(self, pairs: Pairs, step_num: int = 0) -> Pairs:
        found = super().map_pairs(pairs, step_num)
        return (("all", record) for _, record in found) if self.order["gathered"] else self._write(found)

    def reducer(self, key: str, records: Iterable[Any]) -> Pairs:
        return self._write((key, record) for record in records)

    def _write(self, pairs: Pairs) -> Pairs:
        if not (first := next(pairs, None)):
            return
        seen = receipt(Counts())

        def frames() -> Iterator[pl.DataFrame]:
            for _, record in chain([first], pairs):
                seen[:] += record["receipt"]
                yield record["truths"]

        scratch, tables = Scratch(), self.order["tables"]
        try:
            (drafts := scratch.path / "tables").mkdir()
            write_results(drafts, frames(), self.order["columns"], self.order["form"])
            if not self.order["whole"]:
                for table in list(drafts.iterdir()):
                    _as_part(table, int(first[0].removeprefix("block-")))
            store_for(tables).upload_into(sorted(drafts.iterdir()), tables)
            files = (path for path in drafts.rglob("*") if path.is_file())
            sizes = {path.relative_to(drafts).as_posix(): path.stat().st_size for path in files}
        finally:
            scratch.close()
        yield "written", {"job": self.order["job"], "sizes": sizes, "receipt": seen}


def _as_part(table: Path, number: int) -> None:
    part = table.rename(table.with_name(f"part-{number:06}{table.suffix}"))
    table.mkdir()
    part.rename(table / part.name)


if __name__ == "__main__":
    TableJob.run()
