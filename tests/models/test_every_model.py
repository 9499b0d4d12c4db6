"""The checks that every model in the catalog passes, on each kind of label that it takes."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_tbp
from mr_tbp import catalog
from mr_tbp.api.fitting import Plan, fitting
from mr_tbp.core.online import can_stream
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource, ReadOptions
from tests.label_crowds import assign, claims_frame, label_crowd

# The other kinds have their checks in tests/kinds.
KINDS = "numeric", "categorical", "mixed"
CASES = [(name, kind) for name, entry in catalog.MODELS.items() for kind in entry.kinds if kind in KINDS]
every_model = pytest.mark.parametrize(("name", "kind"), CASES)

# The models whose method promises that the objective never falls.
CLIMBERS = ["dawid-skene", "glad", "faitcrowd", "tbp-original"]
# A model must beat the plain vote or median, but for these, whose error may be so many times theirs.
ALLOWANCE = {
    "mean": 1.5,
    # Heuristics, which also pick one of the claims where the others blend them.
    **dict.fromkeys(["truthfinder", "average-log", "investment"], 1.5),
    "catd": 1.2,
    # These are not told that a task has just one truth.
    **dict.fromkeys(["ltm", "correlated"], 1.25),
}
ROUNDS = {"max_rounds": 4, "tol": 0}


def number_crowd(skill):
    random = np.random.default_rng(0)
    truth, noise = random.uniform(100, 300, 300), 20 * 0.1 ** (skill.argsort().argsort() / 19)
    task, worker = assign(random, 300, 20, 7)
    claims = claims_frame(task, worker, worker).with_columns(label=random.normal(truth[task], noise[worker]))
    return claims, pl.DataFrame({"task": claims["task"].unique(maintain_order=True), "truth": truth})


def both(numbers, labels):
    parts = (numbers.cast(pl.String), "size"), (labels, "colour")
    return pl.concat(part.with_columns(property=pl.lit(name)) for part, name in parts)


@cache
def data(kind):
    """Claims and truths."""
    if kind == "mixed":
        return tuple(map(both, data("numeric"), data("categorical")))
    claims, truths, workers = label_crowd(300, 20, per_task=7, skill=(0.35, 0.95))
    return number_crowd(workers["accuracy"].to_numpy()) if kind == "numeric" else (claims, truths)


def text_for(name, claims):
    """Only one model reads the tasks' text."""
    if name != "faitcrowd":
        return None
    tasks = claims["task"].unique().sort()
    words = [("river lake shore", "goal match team")[task[-1] in "13579"] for task in tasks]
    return pl.DataFrame({"task": tasks, "text": words})


def estimator(name, kind, **options):
    return getattr(mr_tbp, catalog.MODELS[name].class_name)(type=kind, round=False, **options)


def fit(name, kind, claims=None, gold=None, **options):
    claims = data(kind)[0] if claims is None else claims
    return estimator(name, kind, **options).fit(claims, gold, text_for(name, claims))


@cache
def after_some_rounds(name, kind):
    return fit(name, kind, **ROUNDS)


def tidy(truths):
    """In order of task. A mixed run's truths are text, so its numbers get a column of their own."""
    frame = truths.reset_index()
    if "property" in frame:
        numeric = frame["property"] == "size"
        frame["number"], frame["truth"] = frame["truth"][numeric].astype(float), frame["truth"][~numeric]
    return frame.sort_values([c for c in ("task", "property", "truth") if c in frame], ignore_index=True)


def assert_same(one, other):
    pd.testing.assert_frame_equal(tidy(one.truths_), tidy(other.truths_), rtol=1e-6, atol=1e-6)
    pd.testing.assert_frame_equal(one.workers_, other.workers_, rtol=1e-5, atol=1e-6)


def error(estimates, truths):
    """Per kind of label: the RMSE, or the share of tasks whose answers are not just the truth."""
    keys = [c for c in ("task", "property") if c in truths.columns]
    frame = truths.to_pandas().merge(estimates.rename("estimate").reset_index(), on=keys, how="left")
    numeric = pd.to_numeric(frame["truth"], errors="coerce").notna()
    numbers, labels = frame[numeric], frame[~numeric]
    misses = numbers["truth"].astype(float) - numbers["estimate"].astype(float)
    wrong = (labels["truth"] != labels["estimate"]).groupby(labels["task"]).any()
    return np.array(
        [np.sqrt(np.mean(misses.to_numpy() ** 2)) if len(misses) else 0, wrong.mean() if len(wrong) else 0]
    )


def small(kind, *rows):
    """Claims from rows of task, worker and a number, which for labels is a class."""
    frame = pl.DataFrame(rows, {"task": pl.String, "worker": pl.String, "label": pl.Float64}, orient="row")
    labels = frame.with_columns(label=pl.format("c{}", pl.col("label").cast(pl.Int64)))
    return {"numeric": frame, "categorical": labels, "mixed": both(frame, labels)}[kind]


def assert_truths(truths, kind, expected, within=1e-6):
    wanted = small(kind, *((task, "", x) for task, x in expected.items())).rename({"label": "truth"})
    numbers, labels = error(truths, wanted.drop("worker"))
    assert numbers <= within
    assert labels == 0


@every_model
def test_row_order_block_size_and_threads_change_nothing(name, kind):
    shuffled = data(kind)[0].sample(fraction=1, shuffle=True, seed=1)
    assert_same(fit(name, kind, shuffled, **ROUNDS), after_some_rounds(name, kind))
    for options in {"block_size": 150, "threads": 3}, {"block_size": 700, "threads": 1}:
        assert_same(fit(name, kind, runner_options=options, **ROUNDS), after_some_rounds(name, kind))


@every_model
def test_mrjob_gives_the_same(name, kind):
    inline = fit(name, kind, runner="inline", runner_options={"block_size": 700}, **ROUNDS)
    assert_same(inline, after_some_rounds(name, kind))


@every_model
def test_a_resumed_run_ends_as_an_unbroken_one(name, kind, tmp_path):
    claims = data(kind)[0]
    for rounds, resume in (2, False), (ROUNDS["max_rounds"], True):
        plan = Plan(name, kind, task_text=text_for(name, claims), max_rounds=rounds, tol=0, round=False)
        with fitting(ClaimSource(claims, ReadOptions()), plan, tmp_path, resume) as run:
            jobs = run.engine.jobs
            run.write(tmp_path)
    assert jobs <= 3  # Grouping, and only the two rounds that were left.
    resumed = mr_tbp.load(tmp_path).predict_table(claims, text_for(name, claims))
    pd.testing.assert_frame_equal(tidy(resumed), tidy(after_some_rounds(name, kind).truths_), rtol=1e-9)


@every_model
def test_a_saved_model_predicts_with_new_workers_and_labels(name, kind, tmp_path):
    fitted, claims = after_some_rounds(name, kind), data(kind)[0]
    fitted.save(tmp_path / "saved.npz")
    loaded = mr_tbp.load(tmp_path / "saved.npz")
    pd.testing.assert_frame_equal(loaded.predict_table(claims, text_for(name, claims)), fitted.truths_)
    pd.testing.assert_frame_equal(loaded.workers_, fitted.workers_)

    strangers = [("a", f"new{n}", 2) for n in range(4)]
    unseen = [("b", worker, 250) for worker in ("w0", "w1", "w2", "w3", "w4", "new0")]
    if kind == "numeric":
        strangers = [(task, worker, 150) for task, worker, _ in strangers]
    truths = loaded.predict(small(kind, *strangers, *unseen))
    assert_truths(truths, kind, {"a": strangers[0][2], "b": 250}, within=10)


@every_model
def test_simulated_truths_are_recovered(name, kind):
    claims, truths = data(kind)
    plain = {"numeric": "median", "categorical": "majority"}
    parts = plain if kind == "mixed" else [kind]
    baseline = sum(error(fit(plain[part], part).truths_["truth"], data(part)[1]) for part in parts)
    fitted = fit(name, kind, claims)
    assert fitted.run_["converged"]
    assert (error(fitted.truths_["truth"], truths) <= baseline * ALLOWANCE.get(name, 1)).all()
    assert (baseline < [5, 0.12]).all()
    if kind == "categorical":
        assert fitted.truths_["confidence"].between(0, 1 + 1e-9).all()


@every_model
def test_unanimous_and_single_claims_are_the_truths(name, kind):
    expected = {f"t{n}": 10 + n % 3 for n in range(9)}
    unanimous = [(task, worker, x) for task, x in expected.items() for worker in "abc"]
    own_workers = [(task, task, x) for task, x in expected.items()]
    one_worker = [(task, "a", x) for task, x in expected.items()]
    for rows in unanimous, own_workers, one_worker:
        assert_truths(fit(name, kind, small(kind, *rows)).truths_["truth"], kind, expected, within=0.05)
    for rows in [("t", "a", 7)], [("t", worker, 7) for worker in "abc"]:
        assert_truths(fit(name, kind, small(kind, *rows)).truths_["truth"], kind, {"t": 7})


@every_model
def test_blank_labels_never_win(name, kind):
    rows = ("t", "a", 7), ("t", "b", None), ("t", "c", None), ("empty", "a", None)
    truths = fit(name, kind, small(kind, *rows)).truths_
    assert_truths(truths["truth"], kind, {"t": 7})
    assert truths.loc[["empty"], "truth"].isna().all()
    assert (truths.loc[["empty"], "claims"] == 0).all()
    for nothing in small(kind, *rows[1:]), small(kind):
        with pytest.raises(InputError):
            estimator(name, kind).fit(nothing)


@every_model
def test_gold_is_returned_exactly(name, kind):
    gold = (
        small(kind, ("t0", "", 1), ("t1", "", 2), ("t2", "", 123)).drop("worker").rename({"label": "truth"})
    )
    truths = fit(name, kind, gold=gold, **ROUNDS).truths_["truth"]
    assert_truths(truths, kind, {"t0": 1, "t1": 2, "t2": 123}, within=0)
    assert truths.notna().all()


@pytest.mark.parametrize(
    ("name", "kind"), [case for case in CASES if case[1] == "categorical" and case[0] != "majority"]
)
def test_gold_teaches_whom_to_trust(name, kind):
    """Two workers always differ, so only the gold can say which is right."""
    expected = {f"t{n}": n % 3 for n in range(120)}
    rows = [(task, "right", x) for task, x in expected.items()]
    rows += [(task, "wrong", (x + 1 + n % 2) % 3) for n, (task, x) in enumerate(expected.items())]
    gold = small(kind, *rows[:90]).drop("worker").rename({"label": "truth"})
    assert_truths(fit(name, kind, small(kind, *rows), gold).truths_["truth"], kind, expected)


@pytest.mark.parametrize(("name", "kind"), [case for case in CASES if case[1] == "categorical"])
def test_a_tie_is_flagged_and_ignores_row_order(name, kind):
    rows = [("t", "a", 1), ("t", "b", 2), ("t", "c", 1), ("t", "d", 2)]
    one, other = (fit(name, kind, small(kind, *order)).truths_ for order in (rows, rows[::-1]))
    pd.testing.assert_frame_equal(one, other)
    # A model that allows several truths may return both.
    assert one["tied"].all() or len(one) == 2


@pytest.mark.parametrize("name", CLIMBERS)
def test_the_objective_never_falls(name):
    run = fit(name, catalog.MODELS[name].kinds[0], max_rounds=25, tol=0).run_
    objective = np.array([value for value in run["objective"] if value is not None])
    assert len(objective) >= 24
    assert objective[-1] > objective[0]
    assert (np.diff(objective) >= -1e-9 * np.abs(objective[1:])).all()


@every_model
def test_a_stream_is_nearly_as_good_or_is_refused(name, kind):
    claims, truths = data(kind)
    online = estimator(name, kind)
    if not can_stream(catalog.create(name, {})) and name != "tbp-paper":
        with pytest.raises(InputError):
            online.partial_fit(claims)
        return
    for part in claims.iter_slices(7 * 50):
        online.partial_fit(part)
    batch = error(fit(name, kind).truths_["truth"], truths)
    assert (error(online.predict(claims), truths) <= batch * 1.25 + 0.01).all()


@pytest.mark.parametrize("name", [name for name, entry in catalog.MODELS.items() if len(entry.kinds) == 1])
def test_the_wrong_kind_of_label_names_a_model_that_fits(name):
    other = "numeric" if catalog.MODELS[name].kinds == ("categorical",) else "categorical"
    with pytest.raises(InputError, match=catalog.MODELS[catalog.DEFAULTS[other]].class_name):
        fit(name, other)
