"""The default numeric model, on crowds whose truths are known."""

import numpy as np
import polars as pl
import pytest

import mr_tbp
from tests.number_crowds import with_spammers
from tests.support import crowd, rmse


def panel(truth, bias, noise, seed=0, link=lambda x: x):
    """Every worker answers every task."""
    truth, bias = np.asarray(truth, float), np.asarray(bias, float)
    errors = np.random.default_rng(seed).normal(bias, noise, (len(truth), len(bias)))
    task, worker = np.indices(errors.shape).reshape(2, -1).astype(str)
    claims = pl.DataFrame({"task": task, "worker": worker, "label": link(truth[:, None] + errors).ravel()})
    return claims, pl.DataFrame({"task": np.arange(len(truth)).astype(str), "truth": link(truth)})


def spread_of(count, low=-100, high=100):
    return np.random.default_rng(99).uniform(low, high, count)


def coverage(table, truths):
    rows, truth = table.loc[truths["task"].to_list()], truths["truth"].to_numpy()
    return ((rows["low"] <= truth) & (truth <= rows["high"])).mean()


@pytest.mark.parametrize(("preset", "size"), [("syn1", {}), ("long-tail", {"tasks": 8000, "workers": 8000})])
def test_it_beats_the_median_with_honest_intervals(preset, size):
    claims, truths = crowd(preset, **size)
    fitted = mr_tbp.TBP(shared_error=0).fit(claims)
    assert rmse(fitted.truths_["truth"], truths) < 0.75 * rmse(mr_tbp.Median().fit_predict(claims), truths)
    assert 0.92 < coverage(fitted.truths_, truths) < 0.97
    assert fitted.truths_["low"].min() >= 0
    assert fitted.run_["learned"]["levels"] == 3
    assert np.corrcoef(fitted.truths_["difficulty"], truths["level"])[0, 1] > 0.8


def test_a_large_fit_takes_few_jobs():
    claims, truths = crowd("syn2", tasks=60_000)
    quick, thorough = mr_tbp.TBP().fit(claims), mr_tbp.TBP(tol=1e-4).fit(claims)
    assert quick.run_["jobs"] <= 8 < thorough.run_["jobs"]
    assert rmse(quick.truths_["truth"], truths) < 1.005 * rmse(thorough.truths_["truth"], truths)


def test_the_scale_and_the_levels_follow_the_data():
    plain = mr_tbp.TBP().fit(panel(spread_of(600), np.zeros(8), 3)[0]).run_["learned"]
    assert (plain["scale"], plain["levels"]) == ("plain", 1)
    claims, truths = panel(spread_of(600, 1, 12), np.linspace(-0.2, 0.2, 8), 0.1, link=np.exp)
    fitted = mr_tbp.TBP().fit(claims)
    assert fitted.run_["learned"]["scale"] == "log"
    assert np.abs(np.log(fitted.truths_["truth"].to_numpy() / truths["truth"].to_numpy())).mean() < 0.04
    given = mr_tbp.TBP(scale="plain", levels=6).fit(claims).run_["learned"]
    assert (given["scale"], given["levels"]) == ("plain", 6)


@pytest.mark.parametrize(("factor", "shift"), [(1, 1e9), (1e-6, 0), (1e12, 0), (-1, 0)])
def test_the_unit_and_the_zero_do_not_matter(factor, shift):
    claims, _ = panel(spread_of(300), np.linspace(-4, 5, 7), np.linspace(1, 9, 7))
    moved = mr_tbp.TBP().fit_predict(claims.with_columns(pl.col("label") * factor + shift))
    assert ((moved - shift) / factor).to_numpy() == pytest.approx(mr_tbp.TBP().fit_predict(claims), abs=2e-2)


def test_workers_biases_and_noises_are_recovered_within_their_intervals():
    bias, noise = np.linspace(-6, 6, 40), np.random.default_rng(1).uniform(2, 6, 40)
    workers = mr_tbp.TBP().fit(panel(spread_of(150), bias, noise)[0]).workers_.rename(int).sort_index()
    assert ((workers["bias_low"] < bias) & (bias < workers["bias_high"])).mean() >= 0.9
    assert ((workers["noise_low"] < noise) & (noise < workers["noise_high"])).mean() >= 0.85
    assert (workers["bias_high"] - workers["bias_low"]).max() < 4
    assert workers["flag"].isna().all()


def test_one_sharp_but_biased_worker_does_not_set_the_zero():
    claims, truths = panel(spread_of(400), [20, 0, 0, 0, 0, 0], [0.3, 3, 3, 3, 3, 3])
    assert rmse(mr_tbp.TBP().fit_predict(claims), truths) < 1.3


def test_a_lone_large_bias_is_not_taken_for_noise():
    workers = mr_tbp.TBP().fit(panel(spread_of(100), [30] + [0] * 29, 1)[0]).workers_
    assert workers.loc["0", ["bias", "noise"]].tolist() == pytest.approx([30, 1], abs=0.5)


def test_a_worker_with_three_lucky_claims_stays_nearly_average():
    claims, truths = panel(spread_of(200), np.zeros(12), np.linspace(4, 6, 12))
    lucky = truths.head(3).select("task", worker=pl.lit("lucky"), label="truth")
    workers = mr_tbp.TBP().fit(pl.concat([claims, lucky])).workers_
    assert workers.loc["lucky", "noise"] > 0.8 * workers["noise"].median()


def test_spammers_are_flagged_and_do_little_harm():
    claims, truths = crowd(tasks=5000)
    spoiled, spammers = with_spammers(claims, 0.3)
    honest = claims.filter(~pl.col("worker").is_in(list(spammers)))
    truths = truths.filter(pl.col("task").is_in(honest["task"].implode()))
    fitted = mr_tbp.TBP(max_rounds=30, tol=0, shared_error=0).fit(spoiled)
    assert rmse(fitted.truths_["truth"], truths) < 1.1 * rmse(mr_tbp.TBP().fit_predict(honest), truths)
    assert 0.9 < coverage(fitted.truths_, truths) < 0.98
    assert fitted.workers_["flag"].dropna().to_dict() == spammers
    assert fitted.workers_["flag_reason"].count() == len(spammers)


@pytest.mark.parametrize("link", [lambda x: x, lambda x: np.exp(x / 40)], ids=["plain", "log"])
def test_slipped_decimal_points_do_not_become_a_hard_level(link):
    claims, truths = panel(spread_of(800, 20, 200), np.zeros(7), 5, link=link)
    claims = claims.with_columns(
        pl.col("label") * np.where(np.random.default_rng(3).random(len(claims)) < 0.04, 10, 1)
    )
    assert rmse(mr_tbp.TBP().fit_predict(claims), truths) < rmse(mr_tbp.Median().fit_predict(claims), truths)


@pytest.mark.filterwarnings("error")
def test_tiny_and_absurd_inputs_stay_finite():
    values = [0, 1, 2, 100, -1, 1e-9, 1e25, -1e99, 0.5, 1e9 + 1, 1e9, 1e-300, 1e100]
    for seed in range(60):
        random = np.random.default_rng(seed)
        pool, ids = (
            random.choice(values, random.integers(1, 5)),
            random.integers(0, 8, (2, random.integers(1, 50))),
        )
        claims = pl.DataFrame({"task": ids[0], "worker": ids[1], "label": random.choice(pool, ids.shape[1])})
        gold = {claims["task"][0]: random.choice(pool)} if seed % 3 == 0 else None
        table = mr_tbp.TBP().fit(claims, gold).truths_
        assert np.isfinite((table if table["claims"].max() > 1 else table["truth"]).to_numpy(float)).all()


def test_nobody_is_flagged_where_all_truths_are_alike():
    assert mr_tbp.TBP().fit(panel(np.full(500, 40), np.zeros(9), 5)[0]).workers_["flag"].isna().all()


@pytest.mark.parametrize("wild", [1e25, -1e25, 1e99])
def test_a_wild_claim_moves_nothing(wild):
    claims = crowd(tasks=1000, workers=30)[0].cast({"label": pl.Float64})
    before = mr_tbp.TBP().fit_predict(claims)
    extra = pl.DataFrame(
        {"task": ["t1", "pair", "pair"], "worker": ["new", "w1", "w2"], "label": [wild, 50, wild]}
    )
    after = mr_tbp.TBP().fit_predict(pl.concat([claims, extra]))
    assert (after[before.index] - before).drop("t1").abs().max() < 0.01 * before.std()
    assert abs(after["t1"] - before["t1"]) < 0.03 * before.std()
    assert 20 < after["pair"] < 80


@pytest.mark.parametrize("labels", [[5.0] * 6, [0.0] * 6, [2.5, 2.5, 1e7, 1e7, -3, -3]])
@pytest.mark.parametrize("tasks", ["aabbcc", "abcdef"])
def test_claims_that_never_disagree_are_the_truths(tasks, labels):
    claims = pl.DataFrame({"task": list(tasks), "worker": list("xyxyxy"), "label": labels})
    table = mr_tbp.TBP().fit(claims).truths_
    assert table["truth"].to_dict() == pytest.approx(dict(zip(tasks, labels, strict=True)), abs=1e-6)
    assert np.isfinite(table[["sd", "low", "high"]].to_numpy()).all() == (tasks == "aabbcc")


def test_tiny_files_give_what_one_would_say_by_eye():
    def truths(*tasks):
        rows = [(str(j), str(i), float(x)) for j, claims in enumerate(tasks) for i, x in enumerate(claims)]
        return (
            mr_tbp.TBP().fit_predict(pl.DataFrame(rows, ["task", "worker", "label"], orient="row")).tolist()
        )

    assert truths([0.1, 0.1, 0.1], [10, 12, 14], [80, 85, 83])[0] == 0.1
    assert truths([0, 50], [100, 100]) == pytest.approx([25, 100], abs=0.1)
    assert truths([10, 20], [30]) == pytest.approx([15, 30], abs=2)
    assert all(50 < truth < 500 for truth in truths([10.5, 100, 1000], [11.5, 110, 1100]))


def test_truths_keep_to_natural_and_given_bounds():
    claims, _ = panel(spread_of(400, -10, 110), np.linspace(-8, 8, 5), 4, link=lambda x: x.clip(0, 100))
    table = mr_tbp.TBP().fit(claims).truths_
    assert (table["low"].min(), table["high"].max()) == (0, 100)
    assert mr_tbp.TBP(lower=20, upper=70).fit_predict(claims).agg(["min", "max"]).tolist() == [20, 70]


@pytest.mark.parametrize("scale", ["plain", "bounded", "log"])
def test_a_guessed_bound_does_not_clip_new_claims(scale):
    fitted = mr_tbp.TBP(scale=scale).fit(
        panel(spread_of(200, 5, 98), np.zeros(5), 1, link=lambda x: x.clip(0, 100))[0]
    )
    found = fitted.predict(panel([-40, 5000], np.zeros(5), 1)[0])
    assert found.tolist() == pytest.approx([-40, 5000], rel=0.05)


def test_gold_is_returned_and_corrects_a_bias_that_all_share():
    claims, truths = panel(spread_of(400), np.full(6, 15), 4)
    gold, rest = truths.head(20), truths.tail(380)
    fitted = mr_tbp.TBP().fit(claims, gold=gold)
    assert rmse(fitted.truths_["truth"], gold) == 0
    assert rmse(fitted.truths_["truth"], rest) < 2 < 14 < rmse(mr_tbp.TBP().fit_predict(claims), rest)
    assert fitted.workers_["bias"].to_numpy() == pytest.approx(15, abs=1.5)


def test_gold_tells_which_of_two_workers_is_the_precise_one():
    claims, truths = panel(spread_of(600), [0, 0], [1, 8])
    fitted = mr_tbp.TBP().fit(claims, gold=truths.head(150))
    assert fitted.workers_.loc["1", "noise"] > 2 * fitted.workers_.loc["0", "noise"]
    assert rmse(fitted.truths_["truth"], truths.tail(450)) < 0.6 * np.hypot(1, 8) / 2


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_little_gold_does_an_unbiased_crowd_no_harm(count):
    harm = []
    for seed in range(6):
        claims, truths = panel(spread_of(200), np.zeros(6), 4, seed)
        errors = (
            rmse(mr_tbp.TBP().fit_predict(claims, gold), truths.tail(190))
            for gold in (truths.head(count), None)
        )
        harm.append(next(errors) / next(errors))
    assert np.mean(harm) < 1.05


def test_gold_widens_intervals_for_errors_that_a_task_s_claims_share():
    truth = spread_of(1000)
    claims, truths = panel(truth + np.random.default_rng(5).normal(0, 10, 1000), np.zeros(8), 3)
    truths = truths.with_columns(truth=truth)
    assert coverage(mr_tbp.TBP().fit(claims).truths_, truths) < 0.5
    assert 0.9 < coverage(mr_tbp.TBP().fit(claims, gold=truths.head(100)).truths_, truths.tail(900)) < 0.99


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"levels": 0}, "from 1 to 16"),
        ({"scale": "bounded"}, "`lower`"),
        ({"lower": 3, "upper": 1}, "below the upper"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(mr_tbp.InputError, match=message):
        mr_tbp.TBP(**settings).fit(panel(spread_of(20), np.zeros(3), 1)[0])
