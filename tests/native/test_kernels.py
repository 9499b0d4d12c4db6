"""Kernels and their cache. `make test-kernels` runs these again as plain Python, and with checked indexes."""

import os
import shutil
import subprocess
import sys
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pytest

import mr_tbp
from mr_tbp import catalog
from mr_tbp.core.texts import Texts
from mr_tbp.native import cache, inline, kernel, lanes, machine
from tests.support import crowd, mr_tbp_command

CHECKED = "1" in (os.environ.get("NUMBA_BOUNDSCHECK"), os.environ.get("NUMBA_DISABLE_JIT"))


class Line(NamedTuple):
    slope: float
    offsets: np.ndarray


class Problem(NamedTuple):
    line: Line
    x: np.ndarray


@inline
def _sorted_offset(line: Line, i: int) -> Any:
    return np.sort(line.offsets)[i]


@inline
def _tail(line: Line) -> Line:
    return Line(line.slope, line.offsets[1:])


@kernel
def _solve(problem):
    y = np.empty(len(problem.x))
    for i in range(len(y)):
        y[i] = problem.line.slope * problem.x[i] + _sorted_offset(problem.line, i)
    return _tail(Line(1 / y[0], y))


def test_named_tuples_go_in_and_new_arrays_come_out_in_any_mode():
    line = _solve(Problem(Line(2.0, np.array([5.0, 0.0, 1.0])), np.arange(3.0)))
    assert (line.slope, line.offsets.tolist()) == (np.inf, [3, 9])


@kernel
def _logs_and_exps(values, logs, exps, width):
    for row in range(len(values)):
        value = twice = lanes.load(values, row * len(width), width)
        twice += value
        lanes.store(logs, row * len(width), lanes.log(lanes.maximum(value, 0.0 - value)))
        lanes.store(exps, row * len(width), lanes.exp(twice - value))


@pytest.mark.parametrize("count", [4, 16])
def test_vector_log_and_exp_match_numpy_in_any_mode(count):
    random = np.random.default_rng(0)
    values = random.normal(size=(2000, count)) * 10 ** random.uniform(-200, 200, (2000, count))
    values[:1000] = random.uniform(-720, 720, (1000, count))
    logs, exps = np.empty_like(values), np.empty_like(values)
    _logs_and_exps(values, logs, exps, lanes.width_for(count))
    np.testing.assert_allclose(logs, np.log(np.abs(values)), rtol=2e-15, atol=1e-16)
    np.testing.assert_allclose(exps, np.exp(values.clip(-700, 700)), rtol=2e-15)


@kernel
def _move(values, source, target, width):
    lanes.store(values, target, lanes.load(values, source, width))


@kernel
def _word(buffers, offset):
    return machine.read_word(buffers, 0, offset)


@pytest.mark.skipif(not CHECKED, reason="make test-kernels turns the checks on")
def test_lanes_and_words_stay_in_bounds_in_any_mode():
    values, width = np.arange(6.0), lanes.width_for(4)
    _move(values, 2, 0, width)
    assert values.tolist() == [2, 3, 4, 5, 4, 5]
    for source, target in (3, 0), (0, 3), (-1, 0), (0, -1):
        with pytest.raises(IndexError):
            _move(values, source, target, width)
    texts = Texts.of(pl.Series(["0123456789abcdef"]))
    assert int(_word(texts.buffers, 8)).to_bytes(8, "little") == b"89abcdef"
    for offset in 9, -1:
        with pytest.raises(IndexError):
            _word(texts.buffers, offset)


@pytest.mark.skipif(not CHECKED, reason="other tests fit every model without the checks")
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (name, kind)
        for name, entry in catalog.MODELS.items()
        for kind in entry.kinds
        if kind not in ("mixed", "pairwise")
    ],
)
def test_a_small_fit_finds_a_clear_majority_in_any_mode(name, kind):
    task, worker = np.divmod(np.arange(100), 5)
    truth = np.arange(20) % 3 + 1
    label = truth[task] + (worker == task % 5) * (-1) ** task
    claims = pl.DataFrame(
        {"task": [f"{'long ' * (j % 4)}{j}" for j in task], "worker": worker, "label": label}
    )
    text = claims.select("task", text=pl.lit("river lake")).unique() if name == "faitcrowd" else None
    model = getattr(mr_tbp, catalog.MODELS[name].class_name)(type=kind, max_rounds=3, tol=0)
    found = model.fit(claims, None, text).truths_["truth"].astype(float)
    np.testing.assert_allclose(found[claims["task"].unique(maintain_order=True).to_list()], truth, atol=0.5)


@pytest.mark.skipif(not CHECKED, reason="other tests fit every model without the checks")
def test_a_small_fit_ranks_items_in_any_mode():
    claims = {"worker": list("uuvv"), "left": list("abcb"), "right": list("bcaa"), "label": [*"aba", "tie"]}
    assert list(mr_tbp.NoisyBradleyTerry().fit_predict(claims).index) == ["a", "b", "c"]


SOURCES = {
    "constants.py": "SCALE = 2\nOFFSETS = (0, 0)\nUNUSED = 1",
    "helpers.py": """
from typing import NamedTuple
import constants
from constants import SCALE
from mr_tbp.native import inline

class Pair(NamedTuple):
    a: int; b: int

@inline
def scaled(x: int) -> int:
    return SCALE * x + constants.OFFSETS[1]
""",
    "main.py": """
import logging, helpers
from mr_tbp.native import kernel

@kernel
def run(pair):
    return helpers.scaled(pair.a)

logging.basicConfig(level="INFO")
print(run(helpers.Pair(1, 10)))
""",
}


def test_a_kernel_is_compiled_again_only_when_something_that_it_uses_changes(tmp_path):
    for name, source in SOURCES.items():
        (tmp_path / name).write_text(source)

    def after(name="main.py", old="", new="", main="main.py"):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
        command = sys.executable, "-B", tmp_path / main
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
        return int(done.stdout.split()[-1]), "data loaded" in done.stdout

    assert after() == (2, False)
    shutil.copytree(tmp_path, tmp_path / "moved", ignore=shutil.ignore_patterns("cache"))
    assert after(main="moved/main.py") == (2, True)
    assert after("constants.py", "UNUSED = 1", "UNUSED = 2") == (2, True)
    assert after("constants.py", "SCALE = 2", "SCALE = 3") == (3, False)
    assert after("constants.py", "(0, 0)", "(0, 1)") == (4, False)
    assert after("helpers.py", "x +", "x -") == (2, False)
    assert after("helpers.py", "a: int; b: int", "b: int; a: int") == (29, False)
    for path in (tmp_path / "cache").rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    assert after() == (29, False)
    assert not list(tmp_path.glob("__pycache__/*.nb?"))


@pytest.mark.skipif(CHECKED, reason="one mode is enough, as it compiles everything")
def test_a_first_run_gets_its_slow_kernels_from_a_second_process(tmp_path):
    crowd(tasks=50)[0].write_csv(tmp_path / "claims.csv")
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    said = mr_tbp_command("fit", tmp_path / "claims.csv", "-o", tmp_path / "out", env=env).stdout.splitlines()
    saved, loaded = ("".join(line for line in said if f"data {word}" in line) for word in ("saved", "loaded"))
    assert "posterior._estimate" in loaded
    assert "posterior._estimate" not in saved
    assert "sorting._sort" in saved


def test_a_cache_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    usual = cache.cache_folder.__wrapped__()
    assert usual == tmp_path / "mr_tbp"
    usual.chmod(0o777)
    private = cache.cache_folder.__wrapped__()
    assert private != usual
    assert private.stat().st_mode & 0o777 == 0o700
    assert cache.cache_folder.__wrapped__() == private


def test_the_callers_numba_settings_are_left_alone():
    import numba

    mr_tbp.Median().fit(crowd(tasks=20)[0])
    assert os.environ.get("NUMBA_CACHE_DIR", "") == numba.config.CACHE_DIR
