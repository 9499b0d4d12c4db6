"""What Spark's executors run: the same job classes as Hadoop's tasks, called with a partition's lines."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from mr_tbp.engines.mapreduce import wire
from mr_tbp.engines.mapreduce.job import Job
from mr_tbp.io.remote.stores import store_for

_TEXT_LINES = 50_000


def read_lines(path: str) -> Iterator[bytes]:
    with store_for(path).open(path) as stream:
        yield from iter(stream.readline, b"")


def mapped(kind: type[Job], files: Any, index: int, lines: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    return _written(kind.given(files.value, index).map_pairs(map(wire.parse, lines)))


def parsed(
    kind: type[Job], files: Any, path: str, step: int, index: int, lines: Iterator[bytes]
) -> Iterator[tuple[str, bytes]]:
    """For a split of a text file. Spark does not say where it starts, but they are about `step` apart."""
    job = kind.given(files.value, index)
    job.split = {
        "mapreduce_map_input_file": path,
        "mapreduce_map_input_start": index * step,
        "near": "about ",
    }
    chunks = iter(lambda: list(islice(lines, _TEXT_LINES)), [])
    return _written(job.map_pairs((None, b"\n".join(chunk)) for chunk in chunks))


def reduced(kind: type[Job], files: Any, index: int, pairs: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    records = (wire.parse(line) for _, line in pairs)
    return (line for _, line in _written(kind.given(files.value, index).reduce_pairs(records)))


def _written(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, bytes]]:
    protocol = wire.Protocol()
    return ((key, protocol.write(key, value)) for key, value in pairs)


def partition_of(key: str) -> int:
    """Numbered keys are dealt out in turn, which is more even than a hash."""
    number = key.rpartition("-")[2]
    return int(number) if number.isdigit() else zlib.crc32(key.encode())


def size(lines: Iterable[bytes]) -> list[int]:
    return [sum(map(len, lines))]


def stretch(start: int, stop: int, lines: Iterable[bytes]) -> list[bytes]:
    """Every line is taken, as Spark ends a Python worker that leaves some."""
    return [line for place, line in enumerate(lines) if start <= place < stop]
