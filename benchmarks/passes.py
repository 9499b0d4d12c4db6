"""One pass over claims that are already grouped: against NumPy, on two threads, and for every model."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl

from benchmarks import inputs
from benchmarks.measure import best_seconds, show
from mr_tbp import catalog
from mr_tbp.core import loop
from mr_tbp.core.block import Block, join, leading
from mr_tbp.core.contract import Parameters
from mr_tbp.engines.embedded import Embedded
from mr_tbp.engines.start import first_fit
from mr_tbp.storage.fit import Fit


@contextmanager
def prepared(name: str, claims: pl.DataFrame, threads: int) -> Iterator[tuple[Embedded, Fit]]:
    """An engine that holds the claims, and a fit two rounds in."""
    numeric = claims["label"].dtype.is_numeric()
    kind, claims = ("numeric", claims.cast({"label": pl.Float64})) if numeric else ("categorical", claims)
    model, facts = catalog.create(name, {}), inputs.task_text(claims) if name == "faitcrowd" else None
    with Embedded(threads) as engine:
        summary = engine.group(
            SimpleNamespace(batches=lambda _, whole: claims.iter_slices(400_000)), kind, facts
        )
        fit = first_fit(model, kind, summary, leading(engine.blocks(), model.sample_claims))
        steps = loop.rounds(model, lambda now: engine.round(fit.at(now)), loop.Progress(fit.parameters), 2, 0)
        yield engine, fit.at(list(steps)[-1].parameters)


def numpy_pass(block: Block, task: np.ndarray, mu: np.ndarray, nu: np.ndarray, at: Parameters) -> np.ndarray:
    """Equations (5), (6) and (10) in plain vectorised NumPy. Gives s1, s2 and s3."""
    x, h, lam = block.value[:, None], at.workers["bias"][block.worker], at.workers["precision"][block.worker]
    g = np.add.reduceat(lam, block.starts[:-1])
    f = np.add.reduceat(lam * (x - h), block.starts[:-1]) / g
    variance = 1 / nu + 1 / g
    alpha = at.shared["share"] * np.exp(-((f - mu) ** 2) / variance / 2) / np.sqrt(variance)
    alpha /= alpha.sum(axis=1, keepdims=True)
    phi = (nu * mu + f * g) / (nu + g)
    alpha, beta, zeta = alpha[task], (alpha * phi)[task], (alpha * (phi**2 + 1 / (nu + g)))[task]
    terms = alpha, alpha * x - beta, alpha * x**2 - 2 * beta * x + zeta
    return np.array([[np.bincount(block.worker, level) for level in term.T] for term in terms])


def against_numpy(folder: Path, options: Namespace) -> None:
    claims = inputs.numbers(1_000_000)
    with prepared("tbp-paper", claims, 2) as (engine, fit):
        block = join(list(engine.blocks()))
        task, mu = block.task, block.medians()
        nu = block.sizes**2 / np.maximum(block.sum_by_task((block.value - mu[task]) ** 2), 1e-10)
        plain = partial(numpy_pass, block, task, mu[:, None], nu[:, None], fit.bind(block))
        np.testing.assert_allclose(fit.e_step(block).workers["s3"], plain()[2].T, rtol=1e-6)
        theirs = best_seconds(plain, 5)
        one, two = best_seconds(lambda: fit.e_step(block), 20), best_seconds(lambda: engine.round(fit), 20)
    show("a plain NumPy pass of tbp-paper over 1M claims, ms", 1e3 * theirs)
    show("  ours on one thread, times as fast", theirs / one)
    show("  the embedded runner's round on two, times as fast", theirs / two, at_least=30)


def threads_and_bandwidth(folder: Path, options: Namespace) -> None:
    source = np.ones(100_000_000)
    bandwidth = source.nbytes / best_seconds(source.max)
    show("memory read by one thread, GB/s", bandwidth / 1e9)
    claims = inputs.numbers(options.claims)
    for name in "tbp", "tbp-paper":
        seconds = []
        for threads in 1, 2:
            with prepared(name, claims, threads) as (engine, fit):
                seconds.append(best_seconds(partial(engine.round, fit), 9))
                read = sum(b.value.nbytes + b.worker.nbytes + b.starts.nbytes for b in engine.blocks())
        show(f"{name}: a round on one thread, ns a claim", 1e9 * seconds[0] / len(claims))
        show("  two threads, times as fast", seconds[0] / seconds[1], at_least=1.7)
        show("  one thread's time over the time to read its blocks once", seconds[0] * bandwidth / read)


def every_round(folder: Path, options: Namespace) -> None:
    def seconds(name: str, claims: pl.DataFrame) -> float:
        with prepared(name, claims, 2) as (engine, fit):
            return best_seconds(
                lambda: next(
                    loop.rounds(fit.model, lambda _: engine.round(fit), loop.Progress(fit.parameters), 1, 0)
                )
            )

    for shape in options.shapes or ("sorted", "50-classes", "long-tail", "one-task"):
        base = seconds("tbp", inputs.SHAPES[shape](options.claims // 5))
        show(f"tbp, {shape}: a round over {options.claims // 5:,} claims, ms", 1e3 * base)
        for kind, claims in inputs.by_kind(shape, options.claims // 5).items():
            for name in options.models or catalog.MODELS:
                if catalog.create(name, {}).max_rounds and kind in catalog.entry(name).kinds:
                    show(f"  {name}, {kind}: times tbp's", seconds(name, claims) / base, at_most=10)
