"""Whole fits of a table in memory, beside other packages' fits by the same method and rounds."""

import math
import warnings
from functools import partial

import numpy as np
import polars as pl

import mr_tbp
from benchmarks.measure import best_seconds, show
from tests.label_crowds import label_crowd

FACT_FINDERS = "TruthFinder", "AverageLog", "Investment"


def near(_, one, other):
    return math.exp(-abs(one - other) / 20)


def truthdiscovery_run(name, claims, implication, rounds):
    import truthdiscovery

    triples = claims.select("worker", "task", "label").iter_rows()
    data = truthdiscovery.Dataset(triples, implication_function=implication)
    return getattr(truthdiscovery, name)(iterator=truthdiscovery.FixedIterator(rounds)).run(data)


def _race(what, frame, ours, theirs, target=30, repeats=5):
    ours.fit_predict(frame)  # Compiles.
    fast, slow = (best_seconds(partial(fit, frame), repeats) for fit in (ours.fit_predict, theirs))
    show(f"{what}: {fast:.3f} s, the peer {slow:.2f} s; ratio", slow / fast, at_least=target)


def speed(folder, options):
    from crowdkit import aggregation

    warnings.filterwarnings("ignore", module="crowdkit")
    text = label_crowd(options.claims // 50, 1000, classes=5)[0]
    print(f"On {len(text):,} claims:")
    for ids, frame in ("text", text), ("integer", text.select(pl.all().str.slice(1).cast(pl.Int64))):
        _race(
            f"majority, {ids} ids",
            frame.to_pandas(),
            mr_tbp.Majority(),
            aggregation.MajorityVote().fit_predict,
            target=None,
        )
        ours, theirs = mr_tbp.DawidSkene(max_rounds=20, tol=0), aggregation.DawidSkene(n_iter=20, tol=-np.inf)
        _race(f"dawid-skene, 20 rounds, {ids} ids", frame.to_pandas(), ours, theirs.fit_predict)
        # What merely counting the votes costs, with no care for repeats, ties, order or bad input.
        counting = best_seconds(frame.group_by("task", "label").len, 7)
        show("  Polars' count of each task's labels, s", counting)
    # At the full size crowd-kit takes minutes an iteration. The smaller one counts against us.
    tenth = label_crowd(options.claims // 500, 1000, classes=5)[0].to_pandas()
    ours, theirs = mr_tbp.GLAD(max_rounds=1, tol=0), aggregation.GLAD(n_iter=1, tol=-np.inf)
    _race("glad, 1 round, a tenth of the claims", tenth, ours, theirs.fit_predict, 100, 1)
    for tasks, target in (options.claims // 500, None), (options.claims // 50, 30):
        claims = label_crowd(tasks, 100)[0]
        for name in FACT_FINDERS:
            ours = getattr(mr_tbp, name)(max_rounds=10, tol=0, type="categorical")
            theirs = partial(truthdiscovery_run, name, implication=None, rounds=10)
            _race(f"{ours.name}, 10 rounds, {len(claims):,} claims", claims, ours, theirs, target)
