"""Helpers for tests of streams. The benchmark uses them too."""

import json
import random
import subprocess
import sys
import time

import numpy as np
import polars as pl

from mr_tbp.storage.fit import Fit
from tests.label_crowds import assign

STREAM = [sys.executable, "-m", "mr_tbp", "stream"]


def start_stream(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*STREAM, *map(str, arguments)], **pipes | {"bufsize": 0} | options)


def last_lines(text):
    """The last line printed for each task."""
    return {line["task"]: line for line in map(json.loads, text.splitlines())}


def interleaved(claims, reach, seed=0):
    """Each row moved by up to `reach` places, so that many tasks are open at once."""
    return claims[
        np.argsort(np.arange(len(claims)) + np.random.default_rng(seed).uniform(0, reach, len(claims)))
    ]


def state_of(fit):
    """Everything in a fit or a stream's folder, in a form that compares exactly."""
    fit = fit if isinstance(fit, Fit) else Fit.read(fit / "parameters.npz")
    tables = {"names": fit.workers.names, "claims": fit.worker_claims, "labels": fit.labels.names}
    for part, items in enumerate([fit.parameters.workers, fit.parameters.shared, fit.state]):
        tables |= {(part, name): item for name, item in items.items()}
    exact = {
        name: x.to_list() if isinstance(x, pl.Series) else np.asarray(x).tobytes()
        for name, x in tables.items()
    }
    return exact | json.loads(json.dumps(fit.notes))


def run_with_kills(arguments, folder, kills, step_seconds, seed=0):
    """Kill a stream at random moments, and then let it finish. Gives its lines, and the kills that hit it."""
    chance, printed, hits = random.Random(seed), [], 0
    for attempt in range(kills + 1):
        output = folder.with_suffix(".jsonl")
        with output.open("wb") as file, start_stream(*arguments, "-o", folder, stdout=file) as child:
            if attempt < kills:
                # Start-up is not worth killing: wait for the first message.
                child.stderr.readline()
                time.sleep(chance.uniform(0, 2 * step_seconds))
                child.kill()
            messages = child.communicate()[1]
        assert child.returncode in (0, -9), messages
        hits += child.returncode == -9
        printed.append(output.read_text().rpartition("\n")[0] + "\n")
    return "".join(text for text in printed if text.strip()), hits


def flipping_crowd(before, after, workers=20, per_task=5, bias=10.0, seed=0):
    """Two batches of tasks. Worker w0 has this bias in the first and its negative in the second."""
    chance = np.random.default_rng(seed)
    task, worker = assign(chance, before + after, workers, per_task)
    label = chance.uniform(100, 300, before + after)[task] + chance.normal(0, 2, len(task))
    label += (worker == 0) * np.where(task < before, bias, -bias)
    claims = pl.DataFrame({"task": task, "worker": worker, "label": label})
    claims = claims.with_columns(task=pl.format("t{}", "task"), worker=pl.format("w{}", "worker"))
    return claims[: before * per_task], claims[before * per_task :]
