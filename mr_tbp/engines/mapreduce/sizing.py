"""How many tasks a job has. Starting one costs seconds, so each gets millions of claims."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

TASK_ROWS = 20_000_000
_BLOCK_CLAIMS = 250_000
_BUCKET_ROWS = 2_000_000  # A reducer of the first job holds one bucket at a time.
_TASK_FILES = 2000
_REDUCER_BYTES = 1 << 28
_SHUFFLE_SHARE = 0.25  # Of a round's input.


class Tasks(NamedTuple):
    mappers: int | None  # The input is cut or joined into so many splits. None leaves it as it lies.
    reducers: int = 0
    input_bytes: int = 0
    held_bytes: int = 0  # Of parameters and statistics, in each task.


@dataclass(frozen=True)
class Sizing:
    least: Callable[[], int]  # Tasks side by side, where starting one is cheap. Spark knows once it runs.
    reducers: int | None = None  # The user's choice, which also is the least number of mappers.
    block_claims: int | None = None

    def mappers(self, rows: int, files: int = 0) -> int:
        return max(self.reducers or self.least(), math.ceil(rows / TASK_ROWS), math.ceil(files / _TASK_FILES))

    def group_reducers(self, rows: int) -> int:
        return self.reducers or self.mappers(rows)

    def hash_bits(self, rows: int) -> dict[str, int]:
        """How many of the top bits of a task's key name its block, and its bucket in the shuffle."""
        reducers = self.group_reducers(rows)
        block = min(_bits(max(rows / (self.block_claims or _BLOCK_CLAIMS), reducers)), 30)
        return {
            "block_bits": block,
            "bucket_bits": min(block, _bits(max(rows / _BUCKET_ROWS, 16 * reducers))),
        }

    def round(self, claims: int, block_bytes: int, statistics_bytes: int) -> Tasks:
        """Each mapper emits up to a row for every worker. So a large crowd gets fewer, longer mappers.

        A lone mapper has the whole sums, and does the M-step itself.
        """
        affordable = int(_SHUFFLE_SHARE * block_bytes / max(statistics_bytes, 1))
        mappers = max(self.reducers or 1, min(self.mappers(claims), affordable))
        shuffled = mappers * statistics_bytes
        reducers = self.reducers or (math.ceil(max(shuffled, 1) / _REDUCER_BYTES) if mappers > 1 else 0)
        return Tasks(mappers, reducers, block_bytes, statistics_bytes)


def _bits(count: float) -> int:
    return max(0, math.ceil(math.log2(count)))
