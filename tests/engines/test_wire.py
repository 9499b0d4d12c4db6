import numpy as np
import polars as pl
import pytest

from mr_tbp.core.contract import Keyed
from mr_tbp.engines.mapreduce import wire
from mr_tbp.errors import RunError

ARRAYS = [
    np.array([0.0, 255.0]),
    np.array([-1.0, 40_000.0]),
    np.array([*[1.0] * 40, 0.1]),
    np.array([np.nan, np.inf, 1e-320]),
    np.array([2**64 - 1, 2**63 + 1, 5], np.uint64),
    np.array([-1, 2**31], np.int64),
    np.arange(12.0).reshape(3, 4)[:, ::2],
    np.empty((0, 3)),
    np.array(2.5),
    np.array([True, False]),
]


@pytest.mark.parametrize("array", ARRAYS)
def test_an_array_comes_back_exactly(array):
    np.testing.assert_array_equal(wire.decode(wire.encode(array)), array, strict=True)


def test_a_nested_record_is_one_line_and_comes_back():
    frame = pl.DataFrame({"task": ["a\tb\n", None]})
    record = {
        "pairs": Keyed(np.array([7]), np.ones((1, 2))),
        "rest": [frame, np.float64(0.1), ["array"], None],
    }
    line = wire.Protocol().write("key", record)
    assert line.count(b"\t") == 1
    assert b"\n" not in line
    key, back = wire.Protocol().read(line)
    assert key == "key"
    assert (back["pairs"] + record["pairs"]).values.tolist() == [[2, 2]]
    assert back["rest"][0].equals(frame)
    assert back["rest"][1:] == [0.1, ["array"], None]


def test_every_cut_and_every_changed_character_is_detected():
    text = wire.encode({"sums": np.linspace(0.1, 1, 9)})
    cuts = (text[:length] for length in range(len(text)))
    changes = (text[:i] + (b"A" if text[i] != 65 else b"B") + text[i + 1 :] for i in range(len(text) - 4))
    for damaged in *cuts, *changes:
        with pytest.raises(RunError, match="damaged"):
            wire.decode(damaged)
