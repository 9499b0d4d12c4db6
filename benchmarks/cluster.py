"""The mrjob runners' jobs, as parts of `benchmarks.speed`. Alone, it counts the jobs that a fit needs."""

import json
import logging
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import polars as pl

import mr_tbp
from benchmarks.inputs import simulated_file
from benchmarks.measure import MR_TBP, show
from mr_tbp.engines.mapreduce.round_job import RoundJob
from mr_tbp.engines.mapreduce.simulated import Inline
from mr_tbp.native import compiler
from mr_tbp.simulation import simulate

CLUSTER = *MR_TBP, "hadoop"


def jobs() -> None:
    """Every runner takes the same path, so the embedded one can count the jobs."""
    logging.getLogger("mr_tbp").setLevel(logging.ERROR)  # Fits are cut short on purpose.
    for preset, target in ("syn2", 8), ("long-tail", None):
        claims, truths = (pl.concat(frames) for frames in zip(*simulate(preset), strict=True))

        def fitted(claims=claims, truths=truths, **limits) -> tuple[float, dict]:
            model = mr_tbp.TBP(**limits).fit(claims)
            found = model.truths_["truth"].loc[truths["task"].to_list()].to_numpy()
            return float(((found - truths["truth"].to_numpy()) ** 2).mean() ** 0.5), model.run_

        best, _ = fitted(max_rounds=200, tol=1e-7)
        rmse, run = fitted()
        print(f"{preset}: {run['claims']:,} claims by {run['workers']:,} workers")
        show("  jobs by default, with grouping and output", run["jobs"], at_most=target)
        show("  its RMSE off the fully converged one, %", 100 * abs(rmse / best - 1), at_most=0.5)
        enough = next(
            rounds for rounds in range(201) if abs(fitted(max_rounds=rounds)[0] / best - 1) <= 0.005
        )
        show("  fewest jobs that come within 0.5%", enough + 2, at_most=target)


def mapper(folder: Path, options: Namespace) -> None:
    """The mapper as `local` starts it, on a real part file. A first pass over it stands for start-up."""
    claims = simulated_file(folder, options.claims)
    in_kernels, load, run = [0.0], compiler.compiled, Inline.run

    def timed_load(*what):
        kernel = load(*what)

        def timed(*arguments):
            began = time.thread_time()
            result = kernel(*arguments)
            in_kernels[0] += time.thread_time() - began
            return result

        return timed

    def measured(self, submission):
        if submission.job is RoundJob:
            files = "--order", submission.files / "order", "--parameters", submission.files / "parameters.npz"
            for _ in range(2):
                with Path(submission.inputs[0], "part-00000").open("rb") as part:
                    job = RoundJob(["--mapper", *map(str, files)]).sandbox(stdin=part)
                    in_kernels[0], began = 0.0, time.process_time()
                    job.execute()
                    share = in_kernels[0] / (time.process_time() - began)
            show(f"{type(job.fit.model).__name__} mapper: share of CPU time in kernels", share, at_least=0.5)
        return run(self, submission)

    with mock.patch.object(compiler, "compiled", timed_load), mock.patch.object(Inline, "run", measured):
        for model in mr_tbp.TBP, mr_tbp.TBPPaper:
            model(max_rounds=1, tol=0, runner="inline", runner_options={"threads": 2}).fit(claims)


@contextmanager
def yarn(folder: Path) -> Iterator[Path]:
    """A single-node cluster in a network namespace of its own. Gives its HADOOP_HOME."""
    home = folder / "node"
    subprocess.run([*CLUSTER, "start", "--yarn", "--home", home], check=True, stdout=subprocess.DEVNULL)
    try:
        yield home
    finally:
        subprocess.run([*CLUSTER, "stop", "--home", home], check=True)


def hadoop(folder: Path, options: Namespace) -> None:
    claims, output = simulated_file(folder, options.claims), folder / "out"
    with yarn(folder) as home:
        command = [*MR_TBP, "fit", claims, "-o", output, "--runner", "hadoop"]
        env = os.environ | {"HADOOP_HOME": str(home)}
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as driver:
            said = [(time.monotonic(), line) for line in driver.stderr]
    if driver.returncode:
        sys.exit("".join(line for _, line in said))
    rounds = [moment for moment, line in said if line.startswith("Round")]
    run = json.loads((output / "run.json").read_text())
    show(f"{run['claims']:,} claims on YARN in {run['jobs']} jobs, s", run["seconds"])
    for job in run["job_log"]:
        show(f"  {job['job']}: s in Hadoop, with {job['mappers']} mappers", job["hadoop_seconds"])
        show(f"  {job['job']}: MB shuffled", job.get("shuffled_bytes", 0) / 1e6)
    if len(rounds) > 1:
        own = sum([job["hadoop_seconds"] for job in run["job_log"] if job["job"] == "round"][1:])
        show(
            "the driver's s a round beyond Hadoop's",
            (rounds[-1] - rounds[0] - own) / (len(rounds) - 1),
            at_most=5,
        )


if __name__ == "__main__":
    jobs()
