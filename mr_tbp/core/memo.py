"""What is derived from a block once, and kept for all the rounds."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from mr_tbp.core.block import Block

_P = ParamSpec("_P")
_R = TypeVar("_R")


def per_block(function: Callable[Concatenate[Block, _P], _R]) -> Callable[Concatenate[Block, _P], _R]:
    """Keep the latest result in the block's `memo`, and give it again while the arguments are equal."""
    key = f"{function.__module__}.{function.__qualname__}"

    @wraps(function)
    def remembered(block: Block, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        if key not in block.memo or block.memo[key][0] != (args, kwargs):
            block.memo[key] = (args, kwargs), function(block, *args, **kwargs)
        return block.memo[key][1]

    return remembered
