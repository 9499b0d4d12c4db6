"""crh and catd."""

import numpy as np
import polars as pl
import pytest

import mr_tbp
from mr_tbp.errors import InputError
from tests.label_crowds import accuracy, claims_frame, table

MODELS = ["CRH", "CATD"]


def mixed(*rows):
    return pl.DataFrame(rows, schema=["task", "property", "worker", "label"], orient="row")


def forecasts(tasks=200):
    """Three good workers and four poor ones give a temperature and a sky."""
    random = np.random.default_rng(0)
    heat, sky = random.integers(-10, 30, tasks), random.integers(4, size=tasks)
    rows = []
    for worker, (noise, misses) in enumerate([(1, 0.1)] * 3 + [(8, 0.7)] * 4):
        for t in range(tasks):
            seen = (sky[t] + (random.random() < misses) * random.integers(1, 4)) % 4
            rows.append((f"t{t}", "heat", f"w{worker}", f"{random.normal(heat[t], noise):.1f}"))
            rows.append((f"t{t}", "sky", f"w{worker}", ["sun", "rain", "fog", "snow"][seen]))
    return mixed(*rows), heat, np.array(["sun", "rain", "fog", "snow"])[sky]


@pytest.mark.parametrize("name", MODELS)
def test_numbers_and_categories_together_beat_equal_weights(name):
    claims, heat, sky = forecasts()

    def errors(model):
        truths = model.fit_predict(claims).unstack().loc[[f"t{t}" for t in range(len(heat))]]
        return np.abs(truths["heat"].astype(float) - heat).mean(), (truths["sky"] != sky).mean()

    fitted = getattr(mr_tbp, name)()
    assert np.all(np.array(errors(fitted)) < 0.8 * np.array(errors(mr_tbp.CRH(max_rounds=0))))
    assert fitted.run_["learned"]["properties"] == {"heat": "numeric", "sky": "categorical"}


def test_crh_does_not_let_mirrors_of_a_poor_worker_take_over():
    claims, heat, sky = forecasts()
    poor = claims.filter(worker="w6")
    claims = pl.concat([claims, *(poor.with_columns(worker=pl.lit(f"mirror{n}")) for n in range(4))])
    truths = mr_tbp.CRH().fit_predict(claims).unstack().loc[[f"t{t}" for t in range(len(heat))]]
    assert (truths["sky"] != sky).mean() < 0.08
    assert np.abs(truths["heat"].astype(float) - heat).mean() < 1


@pytest.mark.parametrize("poor", [["w3"], ["w3", "w4", "w5", "w6"]])
def test_crh_still_follows_workers_who_are_alike_because_they_are_right(poor):
    claims, heat, sky = forecasts()
    right = [(f"t{t}", name, str(x[t])) for name, x in (("heat", heat), ("sky", sky)) for t in range(len(x))]
    perfect = mixed(*((task, name, worker, label) for task, name, label in right for worker in "abc"))
    truths = mr_tbp.CRH().fit_predict(pl.concat([claims.filter(pl.col("worker").is_in(poor)), perfect]))
    assert np.mean([truths[task, name] == label for task, name, label in right]) > 0.99


def test_crh_weights_worked_by_hand():
    # c is wrong twice in four, so an average claim loses 1/6, and c's losses count 12.
    rows = [(f"t{t}", w, "no" if w == "c" and t < 2 else "yes") for t in range(4) for w in "abc"]
    weight = mr_tbp.CRH().fit(table(*rows)).workers_["weight"]
    assert weight.to_dict() == pytest.approx({"a": 0.1 + np.log(14 / 2), "b": 0.1 + np.log(14 / 2), "c": 0.1})


def test_catd_weights_worked_by_hand():
    # Without a loss, each claim counts 1. The 2.5% points of χ² are from a printed table.
    rows = [(f"t{t}", w, "yes") for w, count in (("a", 10), ("b", 2)) for t in range(count)]
    weight = mr_tbp.CATD().fit(table(*rows)).workers_["weight"]
    assert weight.to_dict() == pytest.approx({"a": 3.247 / 10.5, "b": 0.0506 / 2.5}, rel=1e-3)


def test_catd_trusts_the_few_who_claim_much_over_a_long_tail():
    random = np.random.default_rng(0)
    task = np.repeat(np.arange(300), 9)
    regular = np.arange(len(task)) % 9 < 3
    worker = np.where(regular, np.arange(len(task)) % 9, 3 + np.arange(len(task)))
    claims = claims_frame(task, worker, 1 * (random.random(len(task)) > np.where(regular, 0.9, 0.5)))
    truths = claims.select("task", truth=pl.lit("c0")).unique()
    assert accuracy(mr_tbp.CATD().fit_predict(claims), truths) > 0.94
    assert accuracy(mr_tbp.Majority().fit_predict(claims), truths) < 0.9


@pytest.mark.parametrize("name", MODELS)
def test_numbers_are_ordered_as_numbers_and_codes_can_be_voted_on(name):
    claims = mixed(*(("t", "p", f"w{n}", x) for n, x in enumerate(["2", "9", "10", "100", "100"])))
    claims = pl.concat([claims, mixed(("t", "colour", "w0", "red"))])
    assert 9 <= float(getattr(mr_tbp, name)(max_rounds=0).fit_predict(claims)["t", "p"]) < 50
    assert getattr(mr_tbp, name)(max_rounds=0, categories="p").fit_predict(claims)["t", "p"] == "100"
    assert getattr(mr_tbp, name)(max_rounds=0, type="categorical").fit_predict(claims)["t", "p"] == "100"
    with pytest.raises(InputError, match="'q'"):
        getattr(mr_tbp, name)(categories="q").fit(claims)


@pytest.mark.parametrize("name", MODELS)
def test_stray_text_in_a_numeric_property_loses(name):
    extra = [("x", "heat", f"w{n}", label) for n, label in enumerate(["warm", "warm", "21"])]
    truths = getattr(mr_tbp, name)().fit_predict(
        pl.concat([forecasts(20)[0], mixed(*extra, ("y", "heat", "w0", "warm"))])
    )
    assert (truths["x", "heat"], truths["y", "heat"]) == ("21", "warm")


@pytest.mark.parametrize("name", MODELS)
def test_a_wild_claim_moves_nothing_far(name):
    claims = pl.DataFrame({"task": "t", "worker": list("abcd"), "label": [99.0, 100, 101, 1e25]})
    assert 99 <= getattr(mr_tbp, name)().fit_predict(claims)["t"] <= 101


@pytest.mark.parametrize("name", MODELS)
def test_gold_on_numbers_teaches_whom_to_trust_on_categories(name):
    rows = [(f"t{t}", "heat", w, "20" if w == "a" else "30") for t in range(10) for w in "ab"]
    claims = mixed(*rows, ("t0", "sky", "a", "sun"), ("t0", "sky", "b", "fog"))
    gold = pl.DataFrame({"task": [f"t{t}" for t in range(5)], "property": "heat", "truth": "20"})
    assert getattr(mr_tbp, name)().fit_predict(claims, gold)["t0", "sky"] == "sun"
