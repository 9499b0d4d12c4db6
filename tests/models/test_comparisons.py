"""The Bradley-Terry models, against a general optimiser and against what was planted."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_tbp
from mr_tbp.core.contract import Keyed
from mr_tbp.errors import InputError
from mr_tbp.models.comparisons import graph
from tests.comparisons import contest, covered, maximum_likelihood

both = pytest.mark.parametrize("name", ["NoisyBradleyTerry", "BradleyTerry"])


def fit(claims, name="NoisyBradleyTerry", gold=None, **options):
    model = getattr(mr_tbp, name)(**options).fit(claims, gold)
    assert model.run_["converged"]
    return model


def table(*rows):
    """From rows such as "wabb": a judge, the left item, the right one and the winner, with - for a tie."""
    rows = [(*row[:3], row[3].replace("-", "tie")) for row in rows]
    return pl.DataFrame(rows, ["worker", "left", "right", "label"], orient="row")


def assert_same(one, other, tolerance=1e-6):
    pd.testing.assert_frame_equal(one.sort_index(), other.sort_index(), rtol=tolerance, atol=tolerance)


def error(truths, scores):
    return np.sqrt(np.mean((truths["truth"] - truths.index.map(scores)) ** 2))


@pytest.mark.parametrize("tie", [0, 0.5])
def test_with_many_claims_the_plain_model_is_the_maximum_likelihood(tie):
    claims = contest(items=8, claims=20_000, tie=tie).claims
    model, (scores, sd) = fit(claims, "BradleyTerry"), maximum_likelihood(claims)
    assert model.truths_["truth"].to_dict() == pytest.approx(scores, abs=0.005)
    assert model.truths_["sd"].to_dict() == pytest.approx(sd, rel=0.05)


@both
def test_three_wins_in_four_are_a_gap_of_log_three_and_every_row_counts(name):
    truths = fit(table(*["waba", "wbaa", "waba", "wbaa", "waba", "wbaa", "wabb", "wbab"] * 500), name).truths_
    assert truths["truth"]["a"] - truths["truth"]["b"] == pytest.approx(np.log(3), abs=0.005)
    assert truths["sd"]["a"] == pytest.approx((4000 * 3 / 16) ** -0.5 / 2, rel=0.01)
    assert truths[["rank", "claims"]].to_numpy().tolist() == [[1, 4000], [2, 4000]]


@pytest.mark.parametrize(
    "crowd", [{}, {"spread": 0.4, "side": 0.5}, {"tie": 1}, {"odd": [0] * 5}, {"claims": 400}], ids=str
)
def test_intervals_cover(crowd):
    contests = [contest(seed, **crowd) for seed in range(20)]
    assert 0.92 <= np.mean([covered(fit(each.claims).truths_, each.scores) for each in contests]) <= 0.97


def test_a_planted_bias_for_a_side_is_found_for_each_judge():
    side = np.linspace(-0.5, 1.5, 10)
    model = fit(contest(judges=10, claims=10_000, side=side, tie=0.3).claims)
    assert model.workers_["side_bias"].to_numpy() == pytest.approx(side, abs=0.25)
    assert model.run_["learned"]["side_bias"] == pytest.approx(0.5, abs=0.06)
    assert model.workers_["flag"].fillna("").tolist()[2::7] == ["", "one-sided"]


def test_an_item_that_is_mostly_shown_on_the_favoured_side_gains_nothing():
    claims, scores, _ = contest(items=6, claims=20_000, side=1.0)
    claims = claims.filter((pl.col("right") != "i0") | (pl.int_range(pl.len()) % 20 == 0))
    assert fit(claims).truths_["truth"]["i0"] == pytest.approx(scores["i0"], abs=0.1)
    assert fit(claims, sides=False).truths_["truth"]["i0"] > scores["i0"] + 0.4


def test_a_file_that_lists_each_winner_first_has_no_side_bias():
    claims = contest().claims
    loser = pl.when(pl.col("label") == pl.col("left")).then("right").otherwise("left")
    assert_same(fit(claims.with_columns(left="label", right=loser)).truths_, fit(claims, sides=False).truths_)


def test_judges_who_guess_or_oppose_are_flagged_and_do_no_harm():
    claims, scores, reliability = contest(claims=6000, odd=[0, 0, 0, -1, -1, -1])
    model = fit(claims)
    flags = {f"w{n}": "random" if n < 3 else "contrary" for n in range(6)}
    assert model.workers_["flag"].dropna().to_dict() == flags
    assert model.workers_["reliability"].to_dict() == pytest.approx(reliability, abs=0.4)
    assert error(model.truths_, scores) < 0.5 * error(fit(claims, "BradleyTerry").truths_, scores)


@both
@pytest.mark.parametrize("judges", [1, 20])
def test_judges_who_never_disagree_give_finite_scores_in_order(name, judges):
    pairs = itertools.product("abcdefghijklmnopqrst"[:judges], itertools.permutations("abcdefgh", 2))
    truths = fit(table(*(who + a + b + min(a, b) for who, (a, b) in pairs)), name).truths_
    assert list(truths.index) == list("abcdefgh")
    assert np.isfinite(truths.to_numpy(float)).all()


@both
def test_ties_alone_rank_nothing_above_another(name):
    truths = fit(table("wab-", "vbc-", "wca-"), name).truths_
    assert truths[["truth", "rank"]].to_numpy().tolist() == [[0, 1]] * 3


@both
def test_groups_that_were_never_compared_are_ranked_apart(name):
    truths = fit(table("waba", "wcbb", "waca", "wxyy", "vyxy", ("w", "a", "q", "")), name).truths_
    assert list(truths.index) == list("abcyxq")
    assert truths[["group", "rank"]].fillna(0).to_numpy().T.tolist() == [
        [1, 1, 1, 2, 2, 0],
        [1, 2, 3, 1, 2, 0],
    ]
    assert truths.groupby("group")["truth"].sum().tolist() == pytest.approx([0, 0], abs=1e-6)


def test_claims_that_repeat_each_other_on_a_question_do_not_narrow_the_intervals():
    claims = contest(items=10).claims.with_row_index("question_id")
    echoed = pl.concat(claims.with_columns(worker=pl.lit(f"w{n}")) for n in range(4))
    assert_same(fit(echoed).truths_[["sd"]], fit(claims).truths_[["sd"]], 0.01)


def test_sampled_variances_match_the_inverse(monkeypatch):
    random = np.random.default_rng(0)
    first = np.append(random.integers(0, 199, 1500), np.arange(200, 300, 2))
    second = np.append(random.integers(first[:1500] + 1, 200), np.arange(201, 300, 2))
    keys = np.unique(first * 300 + second)
    links = graph.Graph(Keyed(keys, random.uniform(0.1, 0.5, len(keys))), 300, 1.5)
    exact = links.variances()
    monkeypatch.setattr(graph, "EXACT_ITEMS", 0)
    ratio = np.sqrt(links.variances() / exact)
    assert np.abs(ratio - 1).max() < 0.2
    assert ratio.mean() == pytest.approx(1, abs=0.01)


@both
def test_gold_items_stand_in_their_order_and_help_the_ranking(name):
    claims, scores, _ = contest(items=60, claims=400)
    gold = {item: np.exp(score) for item, score in list(scores.items())[:40]}
    truths = fit(claims, name, gold).truths_
    assert (truths["truth"][sorted(gold, key=gold.get)].diff().dropna() > -1e-3).all()
    told, untold = (each["truth"].corr(pd.Series(scores)) for each in (truths, fit(claims, name).truths_))
    assert told > untold + 0.05
    with pytest.raises(InputError, match="negate the gold"):
        fit(claims, name, {item: -value for item, value in gold.items()})


def test_predict_scores_new_items_under_the_saved_judges(tmp_path):
    claims = contest(claims=4000, odd=[-1]).claims
    (model := fit(claims)).save(tmp_path / "model.npz")
    loaded = mr_tbp.load(tmp_path / "model.npz")
    assert_same(loaded.predict_table(claims), model.truths_, 0.01)
    new = table(("w0", "x", "y", "y"), ("w0", "y", "x", "y"), ("newcomer", "y", "z", "y"))
    assert list(loaded.predict(new).index) == ["x", "y", "z"]


def test_a_fitted_or_loaded_model_evaluates_advises_and_reports(tmp_path):
    claims, scores, _ = contest()
    (fitted := fit(claims)).save(tmp_path / "model.npz")
    for model in fitted, mr_tbp.load(tmp_path / "model.npz"):
        assert_same(model.truths_, fitted.truths_)
        assert model.evaluate(scores)["parts"][0]["scores"]["noisy-bradley-terry"]["spearman"] > 0.9
        assert model.next_claims(9)["extra_claims"].sum() == 9
        assert "30 items ranked" in model.summary()
        model.report(tmp_path / "report.html")
        assert "Pairs to ask next" in (tmp_path / "report.html").read_text()


@both
@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_any_runner_block_size_and_row_order_give_one_result(name, runner):
    claims, rounds = contest(spread=0.4, side=0.3, tie=0.3).claims, {"max_rounds": 4, "tol": 0}
    model = getattr(mr_tbp, name)
    one = model(**rounds).fit(claims)
    other = model(**rounds, runner=runner, runner_options={"block_size": 300}).fit(claims.reverse())
    assert_same(one.truths_, other.truths_)
    assert_same(one.workers_, other.workers_)


def test_a_stream_is_refused():
    with pytest.raises(InputError, match="stream"):
        mr_tbp.NoisyBradleyTerry().partial_fit(contest().claims)
