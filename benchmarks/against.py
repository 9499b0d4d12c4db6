"""This tree's cluster runs against another checkout's, on one cluster and in one run.

    python -m benchmarks.against OTHER_CHECKOUT [yarn] [long-tail] [spark] [--claims N]

Both use this Python's libraries, their own defaults, and a CSV file on this machine.
Kernels are compiled first. It needs what `make test-cluster` needs.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import show
from hadoop_conf import cluster

# The shape of the claims, the runner, and the share of the other's time to stay within.
CASES = {
    "yarn": ("sorted", "hadoop", 0.7),
    "long-tail": ("long-tail", "hadoop", 0.5),
    "spark": ("sorted", "spark", 0.5),
}
# Earlier versions do not size their containers, and YARN's check of virtual memory ends their tasks.
SITE = {
    "yarn-site.xml": {"yarn.nodemanager.vmem-check-enabled": "false"},
    "mapred-site.xml": {f"mapreduce.{kind}.memory.mb": 1536 for kind in ("map", "reduce")}
    | {f"mapreduce.{kind}.java.opts": "-Xmx512m" for kind in ("map", "reduce")},
}


def python_for(tree: Path, folder: Path) -> Path:
    """For the driver and the tasks alike."""
    folder.mkdir()
    settings = f"PYTHONPATH={shlex.quote(str(tree))}:$PYTHONPATH NUMBA_CACHE_DIR={folder}"
    (folder / "python").write_text(f'#!/bin/sh\nexport {settings}\nexec {shlex.quote(sys.executable)} "$@"\n')
    (folder / "python").chmod(0o755)
    return folder / "python"


def fit(python: Path, claims: Path, runner: str) -> tuple[float, dict]:
    command = [python, "-m", "mr_tbp", "fit", claims, "-o", python.parent / "out", "--runner", runner]
    began = time.monotonic()
    done = subprocess.run([*command, "--python", python], cwd=python.parent, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return time.monotonic() - began, json.loads((python.parent / "out" / "run.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"Some of: {', '.join(CASES)}. By default all."
    )
    parser.add_argument("--claims", type=int, default=10_000_000)
    options = parser.parse_args()
    cases = {name: CASES[name] for name in options.cases or CASES}
    with tempfile.TemporaryDirectory(prefix="mr-tbp-against-") as scratch, ExitStack() as stack:
        folder, trees = Path(scratch), {"other": options.other.resolve(), "this": Path(__file__).parents[1]}
        pythons = {name: python_for(tree, folder / name) for name, tree in trees.items()}
        for shape in {shape for shape, _, _ in cases.values()}:
            inputs.SHAPES[shape](options.claims).write_csv(folder / f"{shape}.csv")
            inputs.SHAPES[shape](min(options.claims, 300_000)).write_csv(folder / "small.csv")
            for python in pythons.values():
                fit(python, folder / "small.csv", "local")
        for name, (shape, runner, target) in cases.items():
            if runner != "hadoop":
                stack.close()
            elif not cluster.running(folder / "node"):
                cluster.start(folder / "node", True, 9000, SITE)
                stack.callback(cluster.stop, folder / "node")
                os.environ["HADOOP_HOME"] = str(folder / "node")
            seconds = {}
            for tree, python in pythons.items():
                seconds[tree], run = fit(python, folder / f"{shape}.csv", runner)
                show(
                    f"{name}, {tree} tree: s for {run['claims']:,} claims in {run['jobs']} jobs",
                    seconds[tree],
                )
                for job in run["job_log"]:
                    shuffled = (
                        f", {job['shuffled_bytes'] / 1e6:.1f} MB shuffled" if "shuffled_bytes" in job else ""
                    )
                    print(f"    {job['job']}: {job['seconds']} s{shuffled}")
            show(
                f"{name}: this tree's time over the other's",
                seconds["this"] / seconds["other"],
                at_most=target,
            )


if __name__ == "__main__":
    main()
