"""The first job, for a few files of CSV, TSV or JSON Lines, which the framework cuts into splits."""

import os
from collections.abc import Mapping
from typing import Any

import polars as pl
from mrjob.protocol import BytesValueProtocol

from mr_tbp.engines.mapreduce.group_job import MAX_ROWS, GroupJob
from mr_tbp.engines.mapreduce.job import Pairs
from mr_tbp.engines.mapreduce.tallies import TALLY, Reading, tally_record
from mr_tbp.errors import InputError
from mr_tbp.io.read.chunks import parse_chunk
from mr_tbp.io.read.claims import Tally
from mr_tbp.io.read.layouts.layout import Layout
from mr_tbp.kinds.units import Units

_CHUNK_BYTES = 1 << 22


class ParseJob(GroupJob):
    INPUT_PROTOCOL = BytesValueProtocol
    split: Mapping[str, str] = os.environ

    def mapper_init(self) -> None:
        super().mapper_init()
        self.lines: list[bytes] = []
        self.size = self.lines_before = self.kept = 0
        self.tally, self.units = Tally(self.order["skip_bad_rows"]), Units()
        # Hadoop says which part of which file this is, with its own spelling of the host.
        files = list(self.order["files"])
        path = self.split.get("mapreduce_map_input_file", "").split("/")[3:]
        start = int(self.split.get("mapreduce_map_input_start", 0))
        place = next((place for place, file in enumerate(files) if file.split("/")[3:] == path), None)
        if place is None and len(set(self.order["files"].values())) > 1:
            raise InputError(
                f"the files' headers differ, and a node cannot tell which file is {'/'.join(path)}"
            )
        self.layout = Layout.from_json(self.order["files"][files[place or 0]])
        # Rows' numbers only order the truths. No row is shorter than four bytes, so these never overtake.
        self.first_row = (self.order["offsets"][place or 0] + start) // 4
        self.file = "a part of the claims" if place is None else files[place]
        self.file += f" (counting from {self.split.get('near', '')}byte {start:,})" if start else ""

    def run_mapper(self, step_num: int = 0) -> None:
        """Many lines at a time, which is several times faster than mrjob's one."""
        _, write = self._wrap_protocols(step_num, "mapper")
        chunks = iter(lambda: self.stdin.read(_CHUNK_BYTES) + self.stdin.readline(), b"")
        for key, value in self.map_pairs((None, chunk.removesuffix(b"\n")) for chunk in chunks):
            write(key, value)

    def mapper(self, _: Any, text: Any) -> Pairs:
        self.lines.append(text + b"\n")
        self.size += len(text)
        if self.size >= _CHUNK_BYTES - 1:
            yield from self._parse()

    def _parse(self) -> Pairs:
        parsed = parse_chunk(
            b"".join(self.lines), self.layout, self.order["kind"], final=False, units=self.units
        )
        broken = parsed.batch.select(pl.any_horizontal(pl.col(pl.String).str.contains("\n", literal=True)))
        for line in parsed.line.filter(broken.to_series().fill_null(False)).head(1):
            raise self._line_break(line)
        self.tally.add(parsed, self.file, self.lines_before)
        numbers = parsed.line.cast(pl.Int64) + self.first_row + self.lines_before
        rows = parsed.batch.with_columns(row=numbers % MAX_ROWS)
        self.lines, self.size = [parsed.tail], 0
        self.lines_before += parsed.lines
        self.kept += len(rows)
        yield from super().mapper(None, rows)

    def _line_break(self, line: int) -> InputError:
        return InputError(
            f"{self.file}, line {self.lines_before + line}: a quoted field has a line break or is not "
            "closed, and Hadoop cuts files at any line. Give the file as Parquet, or from a local disk."
        )

    def mapper_final(self) -> Pairs:
        yield from self._parse()
        if any(self.lines):
            raise self._line_break(1)
        yield from super().mapper_final()
        has_property = "property" in self.layout.columns or bool(self.layout.labels)
        yield TALLY, tally_record([Reading(self.file, self.tally, self.kept, self.units, has_property)])


if __name__ == "__main__":
    ParseJob.run()
