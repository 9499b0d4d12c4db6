"""Other processes, and Windows."""

import subprocess
import sys

import pytest

import mr_tbp
from mr_tbp.cli import cli

CLAIMS = {"task": [1, 1, 2, 2], "worker": list("abab"), "label": [1.0, 2.0, 3.0, 7.0]}

PROGRAM = f"""
import multiprocessing, sys
import mr_tbp

def fit(claims):
    return mr_tbp.Mean().fit_predict(claims)

if __name__ == "__main__":
    claims, method, when = {CLAIMS}, sys.argv[1], sys.argv[2]
    model = mr_tbp.Mean()
    jobs = [fit, model.fit(claims).predict] if when == "after" else [fit]
    with multiprocessing.get_context(method).Pool(1) as pool:
        for job in jobs:
            try:
                print(pool.apply_async(job, [claims]).get(90).tolist())
            except mr_tbp.RunError as error:
                print(error)
"""


def printed(tmp_path, *arguments):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, tmp_path / "program.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_a_process_forked_after_a_fit_says_what_to_do(tmp_path):
    assert ['get_context("spawn")' in line for line in printed(tmp_path, "fork", "after")] == [True, True]


@pytest.mark.parametrize("arguments", [("spawn", "after"), ("fork", "before")])
def test_other_processes_work(tmp_path, arguments):
    assert set(printed(tmp_path, *arguments)) == {"[1.5, 5.0]"}


@pytest.mark.parametrize(
    ("call", "what"),
    [
        (lambda: cli(["stream", "a.csv", "-o", "state"]), "mr-tbp stream"),
        (lambda: cli(["fit", "a.csv", "-o", "out", "--runner", "local"]), "--runner local"),
        (lambda: mr_tbp.Mean(runner="inline").fit(CLAIMS), "runner='inline'"),
        (lambda: mr_tbp.Mean().partial_fit(CLAIMS), "partial_fit"),
    ],
)
def test_on_windows_what_needs_posix_says_so(call, what, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mr_tbp.api.platforms.sys", type("Windows", (), {"platform": "win32"}))
    with pytest.raises(mr_tbp.InputError, match=f"{what} needs Linux or macOS"):
        call()


def test_a_fit_needs_nothing_that_windows_lacks(tmp_path):
    program = f"""
import os, select, signal, sys
import mr_tbp, numba, pandas, polars
from mr_tbp.cli import cli
for module, names in (os, "pread killpg sched_getaffinity"), (select, "poll POLLERR"), (signal, "SIGHUP"):
    for name in names.split():
        vars(module).pop(name, None)
sys.modules["fcntl"] = None
mr_tbp.Mean().fit({CLAIMS}).write("out")
cli(["report", "out"])
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "out/report.html").exists()
