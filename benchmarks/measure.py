"""Timing and reporting that the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

MR_TBP = [sys.executable, "-m", "mr_tbp"]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # Peak resident memory.


# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9)
sys.exit(bool(status))
"""


def command_cost(*command: object) -> Cost:
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed: {done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()))


def best(*command: object, repeats: int = 2) -> Cost:
    return min(command_cost(*command) for _ in range(repeats))


def fit_cost(path: Path, *flags: object, repeats: int = 2) -> Cost:
    return best(*MR_TBP, "fit", path, "-o", path.parent / "out", *flags, repeats=repeats)


def best_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """The least of several runs, as noise only ever adds time."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


def show(what: str, figure: float, at_least: float | None = None, at_most: float | None = None) -> None:
    """Print a figure beside its target, if it has one."""
    bounds = [f"{word} {bound:g}" for word, bound in (("≥", at_least), ("≤", at_most)) if bound is not None]
    met = (at_least is None or figure >= at_least) and (at_most is None or figure <= at_most)
    verdict = f"  target {', '.join(bounds)}: {'met' if met else 'MISSED'}" if bounds else ""
    print(f"{what:72} {figure:10.4g}{verdict}", flush=True)
