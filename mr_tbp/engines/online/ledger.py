"""Every closed task's claims, on disk, so that a late claim can revise its task at no cost in memory.

Two logs only ever grow: the claims, and the closings that point into them. So two lengths are the
whole state, and cutting the logs back to them undoes a crash. The rest is derived: a Bloom filter
of fixed size, which spares most new tasks a search, and sorted runs of closings, merged like the
digits of a binary counter. Files are mapped a window at a time, since mapped pages count as memory.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mr_tbp.core.numbering import spans
from mr_tbp.engines.online.closed import ClosedTasks
from mr_tbp.errors import InputError
from mr_tbp.native import kernel, machine

_CLAIM = np.dtype([("worker", "<i4"), ("value", "<f8")])
_CLOSING = np.dtype([("key", "<u8"), ("number", "<i8"), ("start", "<i8"), ("size", "<i8")])
_FILTER_WORDS = 1 << 22
LEAF = 1 << 16  # Closed tasks in the shortest run.
WINDOW = 1 << 17  # Records mapped at a time.


class Log:
    """A file of records that is only appended to."""

    def __init__(self, path: Path, record: np.dtype, length: int) -> None:
        self.path, self._record, self.length = path, record, length
        self.file = path.open("ab")
        if self.file.tell() < length * record.itemsize:
            self.file.close()
            raise InputError(f"{path} is shorter than the stream left it, so the stream cannot go on")
        self.file.truncate(length * record.itemsize)

    def append(self, records: np.ndarray) -> None:
        self.file.write(records.data)
        self.file.flush()
        self.length += len(records)


def _mapped(path: Path, record: np.dtype, start: int, stop: int) -> np.ndarray:
    return np.asarray(np.memmap(path, record, "r", start * record.itemsize, (stop - start,)))


class Ledger:
    def __init__(self, folder: Path, closings: int = 0, claims: int = 0) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self.closings = Log(folder / "closings", _CLOSING, closings)
        self.claims = Log(folder / "claims", _CLAIM, claims)
        self._filter = np.zeros(_FILTER_WORDS, np.uint64)
        for start in range(0, closings, WINDOW):
            self._may_contain(
                _mapped(self.closings.path, _CLOSING, start, min(start + WINDOW, closings))["key"], True
            )
        self._fences: dict[range, np.ndarray] = {}  # Per run: the first key of each window.
        self._update_runs()

    def __len__(self) -> int:
        return self.closings.length

    def sync(self) -> None:
        for log in self.claims, self.closings:
            os.fsync(log.file.fileno())
        for path in self._folder.glob("index-*"):
            # The stream goes on meanwhile, and may have merged it away.
            with suppress(FileNotFoundError), path.open("rb") as file:
                os.fsync(file.fileno())

    def close(self) -> None:
        for log in self.claims, self.closings:
            log.file.close()

    def append(self, tasks: ClosedTasks) -> ClosedTasks:
        """Gives the same closings, with `late` set."""
        closings, claims = np.empty(len(tasks), _CLOSING), np.empty(tasks.claims, _CLAIM)
        closings["key"], closings["number"] = tasks.keys, np.arange(len(self), len(self) + len(tasks))
        closings["start"], closings["size"] = self.claims.length + tasks.starts[:-1], tasks.sizes
        claims["worker"], claims["value"] = tasks.worker, tasks.value
        self.claims.append(claims)
        self.closings.append(closings)
        if len(self) // LEAF > (len(self) - len(tasks)) // LEAF:
            self._update_runs()
        late = self._may_contain(tasks.keys, True)
        if late.any():
            found = self._find(tasks.keys[late])
            keys, first = np.unique(found["key"], return_index=True)
            late[late] = (
                found["number"][first][keys.searchsorted(tasks.keys[late])] < closings["number"][late]
            )
        return replace(tasks, late=late)

    def knows(self, keys: np.ndarray) -> np.ndarray:
        return np.isin(keys, self._find(keys[self._may_contain(keys, False)])["key"])

    def recall(self, keys: np.ndarray, before: int) -> ClosedTasks:
        """The claims of these tasks in the first `before` closings."""
        found = self._find(keys)
        found = found[found["number"] < before]
        places = spans(found["start"], found["size"])
        claims = np.empty(len(places), _CLAIM)
        done = 0
        while done < len(places):
            start = int(places[done])
            stop = int(places.searchsorted(start + WINDOW))
            window = _mapped(self.claims.path, _CLAIM, start, int(places[stop - 1]) + 1)
            claims[done:stop], done = window.take(places[done:stop] - start), stop
        return ClosedTasks.of(
            found["key"].copy(), found["size"], claims["worker"].copy(), claims["value"].copy()
        )

    def _may_contain(self, keys: np.ndarray, add: bool) -> np.ndarray:
        maybe = np.empty(len(keys), bool)
        _may_contain(np.ascontiguousarray(keys), self._filter, add, maybe)
        return maybe

    def _find(self, keys: np.ndarray) -> np.ndarray:
        """Every closing of these tasks, oldest first."""
        keys, found = np.unique(keys), [np.empty(0, _CLOSING)]
        for run, fences in self._fences.items():
            firsts, lasts = keys.searchsorted(fences), [*keys.searchsorted(fences[1:], "right"), len(keys)]
            for number in np.flatnonzero(firsts < lasts).tolist():
                start, wanted = number * WINDOW, keys[firsts[number] : lasts[number]]
                window = _mapped(self._path(run), _CLOSING, start, min(start + WINDOW, len(run)))
                low, high = window["key"].searchsorted(wanted), window["key"].searchsorted(wanted, "right")
                found.append(window.take(spans(low, high - low)))
        if len(keys) and (unsorted := len(self) % LEAF):
            window = _mapped(self.closings.path, _CLOSING, len(self) - unsorted, len(self))
            found.append(window.compress(np.isin(window["key"], keys)))
        closings = np.concatenate(found)
        return closings.take(np.argsort(closings["number"]))

    def _path(self, run: range) -> Path:
        return self._folder / f"index-{run.start}-{run.stop}"

    def _runs(self) -> Iterator[range]:
        start = 0
        while leaves := (len(self) - start) // LEAF:
            stop = start + (LEAF << leaves.bit_length() - 1)
            yield range(start, stop)
            start = stop

    def _update_runs(self) -> None:
        """Have exactly the runs that the length calls for."""
        known, self._fences = self._fences, {}
        for run in self._runs():
            if run not in known:
                path, starts = self._build(run), range(0, len(run), WINDOW)
                known[run] = np.array([_mapped(path, _CLOSING, at, at + 1)["key"][0] for at in starts])
            self._fences[run] = known[run]
        for path in set(self._folder.glob("index-*")) - set(map(self._path, self._fences)):
            path.unlink()

    def _build(self, run: range) -> Path:
        if not (path := self._path(run)).exists():
            # Not `replacing`, which would hold the stream up until the disk has it. `sync` sees to that.
            with (draft := path.with_suffix(".draft")).open("wb") as file:
                for closings in self._slices(run):
                    file.write(closings.take(np.argsort(closings["key"])).data)
            draft.replace(path)
        return path

    def _slices(self, run: range) -> Iterator[np.ndarray]:
        """A run's closings by ranges of keys, which hold about a leaf each as keys are uniform."""
        if len(run) == LEAF:
            yield _mapped(self.closings.path, _CLOSING, run.start, run.stop)
            return
        half, count = len(run) // 2, len(run) // LEAF
        paths = self._build(run[:half]), self._build(run[half:])
        starts = [0, 0]
        for number in range(1, count + 1):
            greatest, parts = np.uint64(number * 2**64 // count - 1), []
            for side, path in enumerate(paths):
                whole = _mapped(path, _CLOSING, 0, half)
                stop = int(whole["key"].searchsorted(greatest, "right"))
                parts.append(whole[starts[side] : stop])
                starts[side] = stop
            yield np.concatenate(parts)
        for path in paths:
            path.unlink()


@kernel
def _may_contain(keys: np.ndarray, words: np.ndarray, add: bool, maybe: np.ndarray) -> None:
    """A Bloom filter that keeps each key's five bits in one word."""
    for row in range(len(keys)):
        machine.prefetch(words, keys[min(row + 16, len(keys) - 1)] & np.uint64(len(words) - 1))
        bits = np.uint64(0)
        for part in range(5):
            bits |= np.uint64(1) << (keys[row] >> np.uint64(34 + 6 * part) & np.uint64(63))
        word = keys[row] & np.uint64(len(words) - 1)
        maybe[row] = words[word] & bits == bits
        if add:
            words[word] |= bits
