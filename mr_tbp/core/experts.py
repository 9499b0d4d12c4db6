"""The workers whom the user names as experts: their claims define what is right."""

import fnmatch
from collections.abc import Sequence

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.names import NameIndex
from mr_tbp.errors import InputError


def is_expert(patterns: Sequence[str], workers: NameIndex) -> np.ndarray:
    """Per worker, whether the name is one of the patterns, or matches one as in a shell."""
    if not patterns:
        return np.zeros(len(workers), bool)
    names = workers.names.to_list()
    matched = [name for pattern in patterns for name in _matches(pattern, names)]
    return workers.names.is_in(matched).to_numpy(writable=True)


def experts_in(patterns: Sequence[str], block: Block) -> np.ndarray:
    """`is_expert` for a block's workers, found once for all rounds."""
    key = f"experts {patterns}"
    if key not in block.memo:
        block.memo[key] = is_expert(patterns, block.workers)
    return block.memo[key]


def check_experts(patterns: Sequence[str], workers: NameIndex) -> None:
    names = workers.names.to_list() if patterns else []
    for pattern in patterns:
        if not _matches(pattern, names):
            examples = ", ".join(map(repr, sorted(names)[:3]))
            raise InputError(
                f"no worker matches the expert {pattern!r}; the workers have names like {examples}"
            )


def _matches(pattern: str, names: list[str]) -> list[str]:
    return [name for name in names if name == pattern or fnmatch.fnmatchcase(name, pattern)]
