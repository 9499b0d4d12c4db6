"""Streams: accuracy against the batch fit, drift, speed, latency, memory and recovery from `kill -9`.

python -m benchmarks.stream [PART...] [--data DIR] [--claims 10000000]
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import polars as pl

import mr_tbp
from benchmarks.inputs import simulated_file
from benchmarks.measure import command_cost, show
from mr_tbp import catalog
from mr_tbp.core.contract import NORMAL_975
from mr_tbp.engines.online.learner import Learner
from mr_tbp.models.paper.equations import A, B
from mr_tbp.models.paper.online import IDLE_STEPS, TAU
from mr_tbp.simulation import simulate, write_simulation
from tests.streams import STREAM, flipping_crowd, last_lines, run_with_kills, start_stream, state_of
from tests.support import crowd, rmse

PARTS = "accuracy", "drift", "speed", "latency", "memory", "kills"


def read(path: Path) -> pl.DataFrame:
    frame = pl.read_csv(path, infer_schema=False)
    return frame.with_columns(pl.col("^(label|truth)$").cast(pl.Float64))


def live_truths(claims: pl.DataFrame) -> pl.DataFrame:
    """As through a slow pipe: no truth draws on a later task, as those of a file may."""
    learner = Learner(catalog.create("tbp", {}), "numeric", None, False)
    tasks, names = learner.whole_tasks(claims)
    learner.learn(tasks.part(0, 1))
    frames, start = [learner.judge(tasks.part(0, 1), names[:1])()], 1
    while start < len(tasks):
        stop = min(len(tasks), start + 1 + start // 100)
        frames.append(learner.judge(tasks.part(start, stop), names[start:stop])())
        learner.learn(tasks.part(start, stop))
        start = stop
    return pl.concat(frames)


def error_ratios(folder: Path, scratch: Path) -> tuple[float, float]:
    """RMSE over the batch fit's: of one pass and then `predict`, and of the live truths."""
    claims, truths, state = read(folder / "claims.csv"), read(folder / "truth.csv"), scratch / "state"
    truths = truths.join(claims, on="task", how="semi")
    command_cost(*STREAM, folder / "claims.csv", "-o", state, "--type", "numeric")
    passed = mr_tbp.load(state).predict(claims)
    shutil.rmtree(state)
    live = live_truths(claims)
    batch = mr_tbp.TBP(type="numeric").fit_predict(claims)
    live = type(batch)(live["truth"].to_numpy(), live["task"].to_list())
    return rmse(passed, truths) / rmse(batch, truths), rmse(live, truths) / rmse(batch, truths)


def accuracy(scratch: Path, options: argparse.Namespace) -> None:
    for preset in "syn1", "syn2", "long-tail":
        write_simulation(scratch / preset, simulate(preset))
        passed, live = error_ratios(scratch / preset, scratch)
        target = preset != "long-tail"
        show(f"{preset}: one pass then predict, RMSE over batch", passed, at_most=1.02 if target else None)
        show(f"{preset}: live truths, RMSE over batch", live, at_most=1.05 if target else None)
    if not options.data:
        print("Give --data for the real sets.")
        return
    ratios = []
    for folder in sorted((options.data / "numeric").iterdir()):
        if len(read(folder / "claims.csv")) > 5000:
            ratios.append(error_ratios(folder, scratch))
            show(f"  {folder.name}: live truths, RMSE over batch", ratios[-1][1])
    passed, live = np.exp(np.log(ratios).mean(axis=0))
    show(f"{len(ratios)} real sets: one pass then predict, geometric mean", passed, at_most=1.05)
    show(f"{len(ratios)} real sets: live truths, geometric mean", live, at_most=1.05)


def drift(scratch: Path, options: argparse.Namespace) -> None:
    for estimator in mr_tbp.TBP, mr_tbp.TBPPaper:
        shares = []
        for half_life in 50, 200, 1000:
            for bias in 3.0, 10.0, 40.0:
                # A worker answers a quarter of the tasks.
                before, after = flipping_crowd(30_000, 3 * half_life * 4, bias=bias)
                model = estimator(half_life=half_life).partial_fit(before).partial_fit(after)
                shares.append(0.5 - model.workers_.loc["w0", "bias"] / bias / 2)
        show(f"{estimator.name}: least share of a flip followed in 3 half-lives", min(shares), at_least=0.8)


def numpy_loop(path: Path, tasks: int) -> Iterator[str]:
    """Algorithm 3 as one would first write it, reading and output included."""
    rows: dict[str, int] = {}
    bias, precision = np.zeros((10**5, 3)), np.tile([0.05, 0.01, 0.002], (10**5, 1))
    sums, steps, share, s0 = np.zeros((3, 10**5, 3)), np.zeros(10**5), np.full(3, 1 / 3), np.zeros(3)
    with path.open() as file:
        claims = groupby(islice(csv.reader(file), 1, None), itemgetter(0))
        for j, (task, group) in enumerate(islice(claims, tasks), 1):
            _, workers, labels = zip(*group, strict=True)
            who = np.array([rows.setdefault(worker, len(rows)) for worker in workers])
            x = np.array(labels, float)[:, None]
            centre = np.median(x)
            prior = len(x) ** 2 / max(((x - centre) ** 2).sum(), 1e-9)
            g = precision[who].sum(0)
            f, spread = (precision[who] * (x - bias[who])).sum(0) / g, 1 / prior + 1 / g
            alpha = share * np.exp(-((f - centre) ** 2) / 2 / spread) / np.sqrt(spread) + 1e-300
            alpha /= alpha.sum()
            phi = (prior * centre + f * g) / (prior + g)
            beta, zeta = alpha * phi, alpha * (phi**2 + 1 / (prior + g))
            s0 += j**-TAU * (alpha - s0)
            share = s0.copy() if j > IDLE_STEPS else share
            steps[who] += 1
            new = np.stack([alpha + 0 * x, alpha * x - beta, alpha * x**2 - 2 * beta * x + zeta])
            sums[:, who] += steps[who, None] ** -TAU * (new - sums[:, who])
            ready = who[steps[who] > IDLE_STEPS]
            s1, s2, s3 = sums[:, ready]
            bias[ready], precision[ready] = s2 / s1, (s1 / 2 + A - 1) / ((s3 - s2**2 / s1) / 2 + B)
            truth = beta.sum()
            reach = NORMAL_975 * np.sqrt(zeta.sum() - truth**2)
            yield json.dumps({"task": task, "truth": truth, "low": truth - reach, "high": truth + reach})


def stream_cost(path: Path, scratch: Path, *arguments: str) -> tuple[float, float]:
    cost = command_cost(*STREAM, path, "-o", scratch / "state", *arguments)
    shutil.rmtree(scratch / "state")
    return cost


def loop_rate(path: Path) -> float:
    began, tasks = time.perf_counter(), 0
    with Path(os.devnull).open("w") as sink:
        for line in numpy_loop(path, 20_000):
            print(line, file=sink, flush=True)
            tasks += 1
    return 10 * tasks / (time.perf_counter() - began)


def speed(scratch: Path, options: argparse.Namespace) -> None:
    path = simulated_file(scratch, options.claims)
    plain = loop_rate(path)
    show("per-task NumPy loop, thousand claims a second", plain / 1e3)
    for model in "tbp", "tbp-paper":
        rate = options.claims / min(stream_cost(path, scratch, "--model", model)[0] for _ in range(3))
        show(f"{model}: million claims a second, start-up and output included", rate / 1e6, at_least=1)
        show(f"{model}: times as fast as the loop", rate / plain, at_least=30)


def latency(scratch: Path, options: argparse.Namespace) -> None:
    claims = crowd(tasks=100 * options.seconds)[0]
    header, *lines = claims.write_csv().encode().splitlines(keepends=True)
    sent, received = [], []
    with start_stream("-", "-o", scratch / "piped", "--claims-per-task", 10, bufsize=-1) as child:
        reader = threading.Thread(target=lambda: received.extend(time.perf_counter() for _ in child.stdout))
        reader.start()
        child.stdin.write(header)
        time.sleep(1)  # Start-up.
        began = time.perf_counter()
        for number, line in enumerate(lines):
            time.sleep(max(0, began + number / 1000 - time.perf_counter()))
            sent.append(time.perf_counter())
            child.stdin.write(line)
            child.stdin.flush()
        child.stdin.close()
        reader.join()
    delays = 1000 * (np.array(received) - sent[9::10])
    show("pipe at 1,000 claims a second: median delay, ms", float(np.median(delays)))
    show("pipe at 1,000 claims a second: 99th percentile, ms", float(np.quantile(delays, 0.99)), at_most=50)
    show("pipe at 1,000 claims a second: longest delay, ms", delays.max())


def memory(scratch: Path, options: argparse.Namespace) -> None:
    peaks = []
    for claims in options.claims, 10 * options.claims:
        path = simulated_file(scratch, claims)
        seconds, peak = stream_cost(path, scratch)
        peaks.append(peak)
        show(f"tbp at {claims:,} claims: million claims a second", claims / seconds / 1e6)
        show(f"tbp at {claims:,} claims: times as fast as the loop", claims / seconds / loop_rate(path))
        show(f"peak memory at {claims:,} claims, GB", peaks[-1])
    show("memory at ten times the claims, ratio", peaks[1] / peaks[0], at_most=1.1)


def kills(scratch: Path, options: argparse.Namespace) -> None:
    arguments = str(simulated_file(scratch, options.claims)), "--checkpoint-seconds", "0.05"
    began = time.perf_counter()
    done = subprocess.run([*STREAM, *arguments, "-o", scratch / "whole"], capture_output=True, check=True)
    printed, hits = run_with_kills(arguments, scratch / "broken", 20, (time.perf_counter() - began) / 25)
    unbroken, broken = last_lines(done.stdout), last_lines(printed)
    same = state_of(scratch / "whole") == state_of(scratch / "broken")
    show("kills that hit a running stream", hits, at_least=20)
    show("final state equal to an unbroken run's, bit for bit (1 is yes)", same, at_least=1)
    show(
        "tasks missing, or with another truth",
        sum(broken.get(t) != x for t, x in unbroken.items()),
        at_most=0,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Some of: {', '.join(PARTS)}.")
    parser.add_argument("--data", type=Path, help="Holds numeric/NAME/claims.csv and truth.csv.")
    parser.add_argument("--claims", type=int, default=10**7, help="Memory also runs ten times as many.")
    parser.add_argument("--seconds", type=int, default=30, help="Of the pipe.")
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as temporary:
        stream_cost(simulated_file(Path(temporary), 10_000), Path(temporary))  # Compiles the kernels.
        for part in chosen.parts or PARTS:
            globals()[part](Path(temporary), chosen)
