"""`tbp` on ordinary crowds: never wrong where the median is right, and each rule is needed."""

import numpy as np
import pandas as pd
import pytest

import mr_tbp
from mr_tbp.models.tbp import agreement, exact, scale, splits
from mr_tbp.models.tbp.constants import Constants
from mr_tbp.models.tbp.crowd import sampled
from mr_tbp.models.tbp.settings import Settings
from tests.number_crowds import CROWDS, make, noisy, slips, some_workers
from tests.support import mr_tbp_command


def table_of(*tasks, gold=None, **settings):
    rows = [(j, i, x) for j, claims in enumerate(tasks) for i, x in enumerate(claims)]
    claims = pd.DataFrame(rows, columns=["task", "worker", "label"])
    return mr_tbp.TBP(type="numeric", **settings).fit(claims, gold=gold).truths_


def truths_of(*tasks, **settings):
    return table_of(*tasks, **settings)["truth"].tolist()


@pytest.mark.parametrize("name", CROWDS)
def test_it_does_not_lose_to_the_median_or_flag_honest_workers(name):
    crowds = [make(name, seed) for seed in range(2)]
    assert np.mean([crowd.errors() for crowd in crowds], axis=0).max() < 1.2
    flags = crowds[0].fit().workers_["flag"]
    assert flags[flags.index >= crowds[0].dishonest].notna().mean() < 0.05


@pytest.mark.parametrize("name", ["plain noise", "fine ratings", "coarse ratings", "guesses", "of all sizes"])
def test_where_claims_are_only_noisy_or_coarse_averaging_wins(name):
    assert make(name).errors().max() < 0.9


def test_agreed_values_come_back_exactly():
    assert truths_of([15, 15, 15, 15, 150], [22] * 5, [31] * 5) == [15, 22, 31]
    assert truths_of([1987] * 4 + [87], [1990] * 5, [1954] * 4 + [1945]) == [1987, 1990, 1954]
    assert truths_of([0.1, 0.1, 0.1, 1e30], [2.5, -2.5, 2.5, 2.5], [740, 740, 760, 740]) == [0.1, 2.5, 740]
    for claims in [3, 3, 3, 300], [67.65] * 3 + [67.65e6], [1987] * 4 + [87], [15] * 4 + [150]:
        assert truths_of(claims) == claims[:1]
    photos = [0] * 5, [0, 0, 0, 0, 1], [0, 0, 12, 0, 0], [3, 3, 3, 3, 0], [25, 25, 25, 25, 24], [2] * 5
    assert truths_of(*photos) == [0, 0, 0, 3, 25, 2]


def test_the_same_claims_are_exact_among_counts_and_averaged_among_ratings():
    new = pd.DataFrame({"task": 0, "worker": list("abcde"), "label": [3, 3, 3, 3, 4]})
    assert make("counts off by one").fit().predict(new)[0] == 3
    assert 3.1 < make("fine ratings").fit().predict(new)[0] < 3.3


def test_whole_readings_of_a_fine_amount_are_averaged_once_the_claims_show_it():
    r = np.random.default_rng(0)
    truth = r.uniform(10, 60, 300)
    assert noisy(r, truth, 0.4, each=10).changed(True, np.rint).errors().max() < 0.75


def test_a_long_tail_learns_its_priors_from_the_workers_with_many_claims():
    claims = np.ones(100_000)
    claims[::1000] = 500
    rows = sampled(claims)
    assert set(range(0, 100_000, 1000)) <= set(rows.tolist())
    assert 10_000 < len(rows) <= 20_000


def test_later_rounds_keep_the_sums_that_no_parameter_changes():
    claims = make("counts off by one").claims
    one, many = (mr_tbp.TBP(type="numeric", max_rounds=rounds, tol=0).fit(claims) for rounds in (1, 3))
    assert many.run_["rounds"] == 3
    pd.testing.assert_series_equal(one.workers_["exact"], many.workers_["exact"])
    assert one.workers_["exact"].notna().any()


def constant(**change):
    return Settings, "chosen", Constants(**change)


def error_of_the_last_ten(crowd):
    return np.abs(crowd.fit().truths_["truth"].sort_index() - crowd.truth)[-10:].mean()


def mean_error(crowd):
    return crowd.errors()[0]


NO_EXACT = exact, "IS_EXACT", np.zeros_like(exact.IS_EXACT)
RULES = {
    "exact values": ("counts off by a few", mean_error, 1.2, NO_EXACT),
    "counts are whole": ("a third off by one", mean_error, 1.2, (scale, "_LONGEST_RATING", np.inf)),
    "one kind of task": ("three claims off by one", mean_error, 1.1, constant(one_kind=0.0)),
    "the likelier half": ("two-digit years", mean_error, 0.5, (splits, "_FAR", np.inf)),
    "odd tasks": ("a few tiny", error_of_the_last_ten, 0.2, constant(odd_odds=0.0)),
    "junk": ("a fifth too low", mean_error, 1.2, constant(junk_span=1e6)),
    "guesses are low": ("guesses", mean_error, 0.7, constant(retransformation=0.0)),
    "only guesses are low": ("errors that multiply", mean_error, 1.0, (scale, "_GUESSED", -1.0)),
    "a signed log scale": ("of all sizes", mean_error, 0.85, (scale, "_WIDE", np.inf)),
    "trust": (
        "a third constant",
        mean_error,
        0.21,
        (agreement, "unrelated", lambda table, _: 0 * table[:, 0]),
    ),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_crowd_needs_each_rule(rule, monkeypatch):
    name, measure, limit, without = RULES[rule]
    with_it = measure(make(name))
    monkeypatch.setattr(*without)
    assert with_it < limit < measure(make(name))


def test_truths_leave_their_claims_only_for_biases_that_were_measured():
    r = np.random.default_rng(0)
    few = noisy(r, r.uniform(20, 90, 12), 5, each=2, workers=12)
    ends, truth = few.claims.groupby("task")["label"].agg(["min", "max"]), few.fit().truths_["truth"]
    assert truth.between(ends["min"], ends["max"]).all()

    high = some_workers(r, 2, lambda x: x + 40).fit()
    assert high.predict(pd.DataFrame({"task": 0, "worker": [0, 1], "label": [239, 241]}))[0] < 210


def test_tiny_tasks_among_large_ones_keep_their_size():
    r = np.random.default_rng(0)
    truth = np.r_[r.uniform(-150, 150, 490), r.uniform(0.001, 0.002, 10)]
    crowd = noisy(r, truth, np.r_[np.full(490, 5), np.full(10, 5e-6)], each=2)
    assert crowd.fit().truths_["truth"].sort_index()[-10:].tolist() == pytest.approx(truth[-10:], rel=0.02)


def test_marks_stay_on_their_scale_even_with_gold():
    marks = [20, 20, 20], [20, 20, 19], [18, 17, 19], [12, 14, 13], [15, 15, 14], [20, 19, 20], [9, 11, 10]
    marks += ([5, 6, 4], [7, 7, 8], [11, 12, 11])
    table = table_of(*marks, gold={2: 19.5, 3: 14.5, 4: 16, 6: 11.5, 7: 6.5, 8: 9, 9: 13})
    assert table["truth"][1] == table[["truth", "high"]].max().max() == 20
    table = make("fine ratings").fit().truths_
    assert (table["low"].min(), table["high"].max()) == (1, 5)


def test_intervals_allow_for_a_shared_error_unless_told_not_to():
    r = np.random.default_rng(0)
    truth = r.uniform(20, 300, 1500)

    def cover(crowd, **settings):
        table = crowd.fit(**settings).truths_.sort_index()
        return ((table["low"] <= truth) & (truth <= table["high"])).mean()

    misled = noisy(r, truth + r.normal(0, 8, 1500), 8, each=10)
    assert cover(misled, shared_error=0) < 0.6 < 0.92 < cover(misled)
    assert 0.92 < cover(noisy(r, truth, 8, each=10), shared_error=0) < 0.97


def gold_of(crowd, tasks, **mistyped):
    return {int(j): crowd.truth[j] for j in tasks} | {int(j[1:]): x for j, x in mistyped.items()}


@pytest.mark.parametrize("seed", range(3))
def test_poor_gold_does_no_harm(seed):
    crowd = make("plain noise", seed)
    narrow = np.argsort(np.abs(crowd.truth - 100))[:30]
    for gold in (
        gold_of(crowd, narrow),
        gold_of(crowd, range(5)),
        gold_of(crowd, range(5), t0=crowd.truth[0] * 100),
        gold_of(crowd, range(40), t0=-1e9),
        gold_of(crowd, range(2), t0=0),
    ):
        assert (crowd.errors(gold) < 1.08 * crowd.errors()).all()


def test_gold_that_is_all_zero_says_nothing_of_other_counts():
    empty = [[0, 0, 0]] * 9 + [[0, 0, 1], [0, 1, 0], [1, 0, 0]]
    found = truths_of(*empty, [40, 42, 44], [20, 21, 23], gold=dict.fromkeys(range(12), 0))
    assert found[-2:] == pytest.approx([42, 21.3], abs=0.5)


def test_a_correction_is_not_carried_far_beyond_the_gold():
    """The crowd overcounts small things only, and only those have gold."""
    r = np.random.default_rng(0)
    truth = np.r_[r.uniform(5, 15, 200), r.uniform(200, 300, 200)]
    crowd = noisy(r, truth + 6 * (truth < 20), 1)._replace(truth=truth)
    error = np.abs(crowd.fit(gold_of(crowd, range(30))).truths_["truth"].sort_index() - truth)
    assert error[30:200].mean() < 0.7
    assert error[200:].mean() < 0.7


@pytest.mark.parametrize("distort", [lambda z: 0.5 * z + 60, lambda z: 0.3 * z, lambda z: 2 * z - 30])
def test_gold_does_as_well_as_a_line_from_the_mean(distort):
    r = np.random.default_rng(1)
    truth = r.uniform(50, 300, 500)
    crowd = noisy(r, distort(truth), 6)._replace(truth=truth)
    mean = crowd.claims.groupby("task")["label"].mean().to_numpy()
    line = np.polynomial.Polynomial.fit(mean[:50], truth[:50], 1)(mean)
    found = crowd.fit(gold_of(crowd, range(50))).truths_.sort_index()
    assert np.sqrt(((found["truth"] - truth)[50:] ** 2).mean()) < np.sqrt(((line - truth)[50:] ** 2).mean())
    assert ((found["low"] <= truth) & (truth <= found["high"]))[50:].mean() > 0.88


def test_gold_turns_yes_or_no_into_shares():
    r = np.random.default_rng(0)
    crowd = noisy(r, r.uniform(0, 1, 600), 1, each=9)
    crowd = crowd._replace(label=1.0 * (r.random(len(crowd.task)) < crowd.truth[crowd.task]))
    assert crowd.errors(gold_of(crowd, range(50))).max() < 0.5


def test_gold_leaves_exact_values_exact():
    crowd = make("lost points")
    found, before = (crowd.fit(gold).truths_["truth"] for gold in (gold_of(crowd, range(50)), None))
    assert found[50:].equals(before[50:])


def test_experts_define_the_truth_and_correct_the_crowd():
    r = np.random.default_rng(0)
    truth = r.uniform(100, 300, 400)
    claims = noisy(r, truth + 25, 4).claims.astype({"worker": str})
    theirs = pd.DataFrame({"task": range(60), "worker": "dr_a", "label": truth[:60]})
    fitted = mr_tbp.TBP(expert="dr_*").fit(pd.concat([claims, theirs]))
    error = np.abs(fitted.truths_["truth"].sort_index() - truth)
    assert error[:60].max() == 0
    assert error[60:].mean() < 2.5
    assert fitted.workers_["flag"].isna().all()
    assert fitted.workers_["bias"].median() == pytest.approx(25, abs=2)
    assert fitted.workers_.loc["dr_a", "bias"] == pytest.approx(0, abs=3)


def two_properties():
    """Worker 0 reads lengths high and weights low, and the two differ a thousandfold in size."""
    r = np.random.default_rng(0)
    parts = {}
    for name, size, bias in ("length", 1.0, 15), ("weight", 1000.0, -15):
        crowd = noisy(r, r.uniform(100, 200, 400), 2, each=3, workers=8)
        crowd = crowd.changed(crowd.worker == 0, lambda x, bias=bias: x + bias)
        parts[name] = crowd._replace(label=crowd.label * size, truth=crowd.truth * size)
    claims = pd.concat(crowd.claims.assign(property=name) for name, crowd in parts.items())
    return parts, claims.sort_values("task", kind="stable")


@pytest.mark.parametrize("way", ["embedded", "inline", "stream"])
def test_each_property_has_its_own_biases(way, monkeypatch):
    parts, claims = two_properties()
    if way == "stream":
        monkeypatch.setattr("mr_tbp.engines.online.learner.WARM_UP_CLAIMS", 512)
        fitted = mr_tbp.TBP()
        for first in range(0, len(claims), 300):
            fitted.partial_fit(claims[first : first + 300])
    else:
        fitted = mr_tbp.TBP(runner=way, runner_options={"block_size": 700}).fit(claims)
    assert fitted.workers_.loc[0, "bias"].tolist() == pytest.approx([15, -15_000], rel=0.2)
    assert fitted.workers_["claims"].sum() == len(claims)
    for name, crowd in parts.items():
        found = fitted.predict(claims).xs(name, level="property").sort_index()
        assert np.abs(found - crowd.truth).mean() < 0.8 * np.abs(crowd.median - crowd.truth).mean()
    unseen = pd.DataFrame({"task": 0, "worker": range(3), "label": [7, 1, 2], "property": "age"})
    assert fitted.predict(unseen).tolist() == [2]


@pytest.mark.parametrize(
    ("habit", "flag", "reason"),
    [
        (lambda x: x / 2.54, "scale", "about 0.39"),
        (lambda x: x * 1000, "scale", "times the other workers'"),
        (lambda x: x + 60, "offset", "above them"),
        (lambda x: 400 - x, "reversed", "fall where"),
        (lambda x: 0 * x, "constant", "are 0"),
        (lambda x: 0 * x + 200, "constant", "all near 200"),
        (lambda x: np.random.default_rng(0).permutation(x), "random", "do not follow"),
    ],
)
def test_a_flag_says_what_the_worker_does(habit, flag, reason):
    workers = some_workers(np.random.default_rng(0), 1, habit).fit().workers_
    assert workers["flag"].dropna().to_dict() == {0: flag}
    assert reason in workers.loc[0, "flag_reason"]


def test_one_slip_or_a_timid_range_is_not_flagged():
    r = np.random.default_rng(0)
    crowd = slips(r, r.integers(10, 90, 100), 1, abs)
    crowd.label[0] *= 10
    assert crowd.fit().workers_["flag"].isna().all()
    assert crowd.fit().workers_["exact"].min() > 0.85
    crowd = noisy(r, r.uniform(0, 30, 500), 8)
    assert crowd.changed(crowd.worker == 0, lambda x: 12 + x / 5).fit().workers_["flag"].isna().all()


def test_where_most_would_be_flagged_the_model_does_not_fit():
    """Each worker answers a few tasks with two others who agree, and has a unit of their own."""
    rows = []
    for task, truth in enumerate(np.random.default_rng(0).uniform(100, 200, 300)):
        rows += [(task, "a", truth), (task, "b", truth + 1), (task, f"w{task % 10}", truth * (3 + task % 10))]
    fitted = mr_tbp.TBP().fit(pd.DataFrame(rows, columns=["task", "worker", "label"]))
    assert fitted.workers_["flag"].isna().all()
    assert fitted.run_["learned"]["fits"] is False


@pytest.mark.parametrize("factor", [2.5, 1000, 0.001])
@pytest.mark.parametrize("warm_up", [2048, 2**17])
def test_a_streams_intervals_recover_when_the_scale_changes(factor, warm_up, monkeypatch):
    monkeypatch.setattr("mr_tbp.engines.online.learner.WARM_UP_CLAIMS", warm_up)
    r = np.random.default_rng(0)
    crowd, model, inside, widths = noisy(r, r.uniform(-100, 100, 5000), 3), mr_tbp.TBP(shared_error=0), [], []
    for first in range(0, 5000, 200):
        size, truth = factor if first >= 3400 else 1, crowd.truth[first : first + 200]
        claims = crowd.claims[5 * first : 5 * first + 1000]
        table = model.partial_fit(claims.assign(label=claims["label"] * size)).truths_ / size
        inside.append(((table["low"] <= truth) & (truth <= table["high"])).mean())
        widths.append((table["high"] - table["low"]).median())
    assert np.mean(inside[-6:]) > 0.9
    assert np.mean(widths[-6:]) < 1.6 * np.mean(widths[10:16])


def test_predict_judges_workers_on_the_new_claims(tmp_path):
    r = np.random.default_rng(0)
    some_workers(r, 0, abs).fit().save(tmp_path)
    some_workers(r, 1, lambda x: 0 * x).claims.to_csv(tmp_path / "new.csv", index=False)
    mr_tbp_command("predict", tmp_path / "new.csv", "--from", tmp_path, "-o", tmp_path / "out")
    workers = pd.read_csv(tmp_path / "out" / "workers.csv", index_col="worker")
    assert workers["flag"].dropna().to_dict() == {0: "constant"}
