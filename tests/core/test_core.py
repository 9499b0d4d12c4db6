"""Grouping, keys and the parameter file, against plain references."""

import statistics
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import mr_tbp
from mr_tbp.core.block import leading
from mr_tbp.core.contract import Keyed, add_totals
from mr_tbp.core.names import distinct, keys_of
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.core.texts import Texts
from mr_tbp.grouping.blocks import unpack_block
from mr_tbp.grouping.encoder import NameEncoder
from mr_tbp.grouping.packing import pack
from mr_tbp.models.parts.intervals import student_975
from mr_tbp.storage.records import from_bytes, to_bytes
from tests.support import block_of, crowd


def messy(seed, labels):
    """Repeats, blanks, and one task with many claims."""
    random = np.random.default_rng(seed)
    task = np.concatenate([random.integers(0, 150, 700), np.full(900, 7)]).astype(str)
    picks = [labels[i] for i in random.integers(0, len(labels), len(task))]
    worker = np.where(task == "7", random.integers(0, 500, len(task)), random.integers(0, 4, len(task)))
    return pl.DataFrame({"task": task, "worker": worker.astype(str), "label": picks})


def unpacked(block):
    names = block.tasks["task"].gather(block.task), block.workers.names.gather(block.worker)
    if block.numeric:
        return {(task, worker): value for task, worker, value in zip(*names, block.value, strict=True)}
    return dict(
        zip(zip(*names, block.labels.names.gather(block.value), strict=True), block.weight, strict=True)
    )


def answers(claims):
    said = defaultdict(list)
    for task, worker, label in claims.drop_nulls().iter_rows():
        said[task, worker].append(label)
    return said


@pytest.mark.parametrize("seed", range(3))
def test_repeated_numbers_become_their_median(seed):
    claims = messy(seed, [None, None, None, *np.linspace(-3, 9, 9).tolist()])
    block = block_of(claims)
    assert unpacked(block) == {key: statistics.median(values) for key, values in answers(claims).items()}
    assert all((np.diff(values) >= 0).all() for values in np.split(block.value, block.starts[1:-1]))
    assert set(block.unclaimed["task"]) == set(claims["task"]) - set(claims.drop_nulls()["task"])


@pytest.mark.parametrize("seed", range(3))
def test_repeated_labels_share_one_voice(seed):
    claims = messy(seed, [None, "cat", "dog", "émeu"])
    shares = {
        (*key, label): count / len(labels)
        for key, labels in answers(claims).items()
        for label, count in Counter(labels).items()
    }
    assert unpacked(block_of(claims)) == pytest.approx(shares)


@pytest.mark.parametrize("labels", [[None, 1.0, 2.5, 4.0], [None, "a", "b", "c"]])
def test_the_sample_and_the_fingerprint_ignore_row_order_and_block_size(labels):
    claims = messy(0, labels)
    whole = block_of(claims)
    words, starts = pack(claims.sample(fraction=1, shuffle=True, seed=1), workers := NameEncoder(), bits=3)
    blocks = [
        unpack_block(piece, whole.numeric, *workers.in_order()) for piece in np.split(words, starts[1:-1])
    ]
    assert (
        ClaimSummary.merge([ClaimSummary.of(block) for block in blocks]).counts
        == ClaimSummary.of(whole).counts
    )
    assert list(unpacked(leading(blocks, 500)).items()) == list(unpacked(leading([whole], 500)).items())
    changed = block_of(claims.with_columns(pl.col("worker").replace("3", "three")))
    assert ClaimSummary.of(changed).counts.fingerprint != ClaimSummary.of(whole).counts.fingerprint


def mixed(state):
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        state = (state ^ state >> shift) * factor % 2**64
    return state ^ state >> 31


def plain_key(data, length):
    state = length * 0x9E3779B97F4A7C15 % 2**64
    for start in range(0, len(data), 8):
        state = mixed(state ^ int.from_bytes(data[start : start + 8].rjust(8, b"\0"), "little"))
    return state


def test_keys_are_as_stored_blocks_assume():
    names = ["", "7", "007", "12345678", "a much longer name, with ünïcode", "\0"]
    keys = [plain_key(name.encode(), len(name.encode())) for name in names]
    assert keys_of(pl.Series(names)).tolist() == keys
    workers = block_of(pl.DataFrame({"task": names, "worker": names, "label": names})).workers
    assert dict(zip(workers.names, workers.keys.tolist(), strict=True)) == dict(zip(names, keys, strict=True))


def twins():
    """Two names with one key."""
    # Choose each second word to cancel the first, and look for a pair that is ASCII.
    states = ((head, plain_key(head, 17)) for head in (b"%08d" % n for n in range(200)))
    by_high_bits = defaultdict(list)
    for head, state in states:
        by_high_bits[state & 0x8080808080808080].append(
            head + (state & 0x7F7F7F7F7F7F7F7F).to_bytes(8, "little")
        )
    one, other, *_ = (name.decode() + "." for name in max(by_high_bits.values(), key=len))
    assert len(set(keys_of(pl.Series([one, other])))) == 1
    return one, other


def test_two_tasks_with_one_key_keep_their_own_claims():
    one, other = twins()
    claims = pl.DataFrame({"task": [one, other, one], "worker": list("aab"), "label": [1.0, 50.0, 3.0]})
    assert mr_tbp.Mean().fit_predict(claims).tolist() == [2, 50]


def test_names_that_share_a_key_go_in_order_of_text():
    first, second = sorted(twins())
    index, codes = distinct(Texts.of(pl.Series([second, first, second])))
    assert (index.names.to_list(), codes.tolist()) == ([first, second], [1, 0, 1])


@pytest.mark.parametrize("runner", ["embedded", "inline"])
@pytest.mark.parametrize("column", ["worker", "label"])
def test_two_workers_or_labels_with_one_key_are_refused(column, runner):
    claims = pl.DataFrame({"task": ["t", "u"], "worker": ["a", "b"], "label": ["x", "y"]} | {column: twins()})
    with pytest.raises(mr_tbp.InputError, match="hash alike"):
        mr_tbp.Majority(runner=runner).fit(claims)


@pytest.mark.parametrize("count", [1, 300, 20_000])
def test_texts_read_in_place_agree_with_python(count):
    random = np.random.default_rng(count)
    pool = ["".join(random.choice(list("ab\0é"), size)) for size in random.integers(0, 30, count)]
    names = [pool[place] for place in random.integers(count, size=2 * count)]
    column = pl.concat([pl.Series(["cut off", *names[:count]]), pl.Series(names[count:])], rechunk=False)[1:]
    texts = Texts.of(column)
    codes, first = texts.distinct()
    assert texts[first].series().to_list() == list(dict.fromkeys(names))
    assert [names[first[code]] for code in codes] == names
    assert texts.keys().tolist() == [plain_key(name.encode(), len(name.encode())) for name in names]
    assert Texts.of(column.rechunk()[1:]).series().to_list() == names[1:]


@pytest.mark.parametrize("dtype", [pl.Int8, pl.Int64, pl.UInt64, pl.Int128])
def test_whole_numbers_give_what_their_text_gives(dtype):
    random = np.random.default_rng(0)
    edges = pl.select(pl.concat([dtype.min(), dtype.max(), pl.int_range(12, dtype=dtype)])).to_series()
    claims = pl.DataFrame(
        {name: edges.gather(random.integers(14, size=500)) for name in ("task", "worker", "label")}
    )
    claims = claims.with_columns(claims["label"].scatter([0, 7], None))
    fits = [mr_tbp.DawidSkene(type="categorical").fit(given) for given in (claims, claims.cast(pl.String))]
    assert fits[0]._outcome.results().equals(fits[1]._outcome.results())
    assert fits[0]._fit.workers.names.equals(fits[1]._fit.workers.names)


@pytest.mark.parametrize("size", [1, 2, 8, 9, 255, 256, 257, 3000])
def test_a_task_of_any_size_is_sorted_by_value_and_worker(size):
    values = np.random.default_rng(size).integers(-3, 4, size) / 2
    block = block_of(pl.DataFrame({"task": "t", "worker": list(map(str, range(size))), "label": values}))
    pairs = list(zip(block.value.tolist(), block.worker.tolist(), strict=True))
    assert pairs == sorted(pairs)
    assert {int(block.workers.names[who]): value for value, who in pairs} == dict(enumerate(values))


def test_a_block_survives_storage():
    block = block_of(messy(1, ["x", "y", None]))
    assert unpacked(from_bytes(to_bytes(block))) == unpacked(block)


def test_a_flipped_byte_in_the_parameter_file_is_noticed(tmp_path):
    mr_tbp.TBP().fit(crowd(tasks=50)[0]).save(tmp_path)
    data = bytearray((tmp_path / "parameters.npz").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "parameters.npz").write_bytes(data)
    with pytest.raises(mr_tbp.InputError, match="damaged"):
        mr_tbp.load(tmp_path)


def test_spilling_to_disk_changes_nothing():
    claims = crowd(tasks=3000)[0]
    spilled = mr_tbp.TBP(runner_options={"memory": 0, "block_size": 4000}).fit_predict(claims)
    assert spilled.to_dict() == pytest.approx(mr_tbp.TBP().fit_predict(claims).to_dict(), abs=1e-9)


def test_a_full_disk_is_named(monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda: open("/dev/full", "r+b", buffering=0))  # noqa: PTH123, SIM115
    with pytest.raises(RuntimeError, match=r"No space left.*TMPDIR"):
        mr_tbp.TBP(runner_options={"memory": 0}).fit(crowd(tasks=50)[0])


def test_students_quantile():
    freedom = np.array([1, 2, 3, 4.5, 10, 100, 1e6])
    assert student_975(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=3e-3)


@pytest.mark.parametrize("model", [mr_tbp.TBP, mr_tbp.TBPPaper])
def test_an_m_step_in_chunks_gives_what_a_whole_one_does(model, monkeypatch):
    claims = crowd(tasks=200, workers=30)[0]
    whole = model(max_rounds=3, tol=0).fit(claims).workers_
    monkeypatch.setattr("mr_tbp.core.contract._CHUNK_ROWS", 7)
    pd.testing.assert_frame_equal(model(max_rounds=3, tol=0).fit(claims).workers_, whole, rtol=1e-9)


@pytest.mark.parametrize("count", [1, 2, 60])
def test_sparse_totals_add_up_by_key(count):
    random, parts, expected = np.random.default_rng(count), [], Counter()
    for _ in range(count):
        keys = np.unique(random.integers(200, size=20))
        values = random.integers(1, 9, len(keys)).astype(float)
        expected.update(dict(zip(keys.tolist(), values.tolist(), strict=True)))
        parts.append({"pairs": Keyed(keys, values), "blocks": 1.0})
    totals = add_totals(parts)
    assert list(zip(totals["pairs"].keys, totals["pairs"].values, strict=True)) == sorted(expected.items())
    assert totals["blocks"] == count
