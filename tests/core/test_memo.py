import polars as pl

from mr_tbp.core.memo import per_block
from tests.support import block_of


def test_a_result_is_kept_per_block_until_its_arguments_change():
    calls = []

    @per_block
    def scaled(block, factor):
        calls.append(factor)
        return block.value * factor

    one, other = (block_of(pl.DataFrame({"task": ["a"], "worker": ["w"], "label": [x]})) for x in (1, 10))
    found = [scaled(block, factor).item() for block, factor in [(one, 2), (one, 2), (other, 2), (one, 3)]]
    assert found == [2, 2, 20, 3]
    assert calls == [2, 2, 3]
