"""Open and closed tasks, against plain dictionaries."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from mr_tbp.core.names import keys_of
from mr_tbp.engines.online import ledger as ledger_module
from mr_tbp.engines.online.closed import ClosedTasks
from mr_tbp.engines.online.ledger import Ledger
from mr_tbp.engines.online.open_tasks import OpenTasks
from mr_tbp.errors import InputError


def plain_gate(names, limit, per_task):
    waiting, closed = {}, []
    for row, name in enumerate(names):
        if sum(map(len, waiting.values())) >= limit:
            while sum(map(len, waiting.values())) > limit - max(1, limit // 8):
                oldest = next(iter(waiting))
                closed.append((oldest, waiting.pop(oldest)))
        waiting[name] = [*waiting.pop(name, []), row]
        if len(waiting[name]) == per_task:
            closed.append((name, waiting.pop(name)))
    return closed + list(waiting.items())


@pytest.mark.parametrize(("limit", "per_task"), [(1, None), (40, 3), (64, None), (5000, 4), (5000, 1)])
def test_tasks_close_by_count_and_by_crowding(limit, per_task):
    random = np.random.default_rng(limit)
    names = "t" + pl.Series(np.arange(1500) // 8 + random.integers(0, 12, 1500)).cast(pl.String)
    keys, rows, gate, groups = keys_of(names), np.arange(1500, dtype=np.int32), OpenTasks(limit, per_task), []
    for start in range(0, 1500, 77):
        part = slice(start, start + 77)
        groups += gate.admit(names[part], keys[part], rows[part], rows[part] / 2, 0.0)
        assert gate.claims <= limit
    groups.append(gate.close(gate.open()))
    closed = [
        (name, tasks.part(j, j + 1).worker.tolist()) for tasks, some in groups for j, name in enumerate(some)
    ]
    assert closed == plain_gate(names, limit, per_task)
    assert all((tasks.value == tasks.worker / 2).all() for tasks, _ in groups)


@pytest.mark.parametrize("filter_words", [1, 4096])
def test_the_ledger_recalls_every_claim_through_merges_and_crashes(tmp_path, monkeypatch, filter_words):
    for name, value in {"LEAF": 16, "WINDOW": 8, "_FILTER_WORDS": filter_words}.items():
        monkeypatch.setattr(ledger_module, name, value)
    random = np.random.default_rng(0)
    known_keys = random.integers(0, 2**64, 300, np.uint64)

    def closings():
        # Task 0 closes so often that its entries span windows.
        task = random.integers(-30, 300, random.integers(1, 40)).clip(0)
        sizes = random.integers(0, 12, len(task))
        worker = random.integers(0, 10**9, sizes.sum(), np.int32)
        return ClosedTasks.of(known_keys[task], sizes, worker, worker / 2)

    ledger, plain = Ledger(tmp_path), defaultdict(list)
    for turn in range(40):
        before = len(ledger), ledger.claims.length
        if turn % 5 == 4:
            ledger.append(closings())
            ledger.close()
            ledger = Ledger(tmp_path, *before)
        tasks = ledger.append(closings())
        recalled = ledger.recall(tasks.keys, before[0])
        expected = {(key, worker) for key in tasks.keys if key in plain for worker in plain[key]}
        assert set(zip(np.repeat(recalled.keys, recalled.sizes), recalled.value * 2, strict=True)) == expected
        for j, key in enumerate(tasks.keys):
            assert tasks.late[j] == (key in plain)
            plain[key] += tasks.part(j, j + 1).worker.tolist()
        assert ledger.knows(known_keys).tolist() == [key in plain for key in known_keys]
    assert len(list(tmp_path.glob("index-*"))) == (len(ledger) // 16).bit_count()
    ledger.close()
    with pytest.raises(InputError, match="shorter"):
        Ledger(tmp_path, len(ledger) + 1, 0)
