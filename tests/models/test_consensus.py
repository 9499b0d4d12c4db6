"""The default for categories, without gold: a test per rule."""

import numpy as np
import polars as pl
import pytest

import mr_tbp
from mr_tbp.core.summary import MAX_LABELS
from tests import hard_crowds
from tests.hard_crowds import CROWDS, shortfalls
from tests.label_crowds import accuracy, assign, claims_frame, label_crowd, open_crowd, table


def crowd_of(name):
    return CROWDS[name](np.random.default_rng(0))


def share_right(fitted, crowd):
    return np.mean(fitted.truths_["truth"].sort_index() == crowd.truth)


@pytest.mark.parametrize("name", CROWDS)
def test_it_does_not_lose_to_the_vote(name):
    assert not shortfalls(mr_tbp.Consensus(), CROWDS[name])


@pytest.mark.parametrize(
    ("name", "members", "gain"),
    [
        ("three_of_nine_in_league", 3, 0.08),
        ("sparse_league", 30, 0.08),
        ("four_models_five_people", 4, 0.04),
        ("identical_models", 5, 0.15),
    ],
)
def test_workers_who_err_together_are_found_and_count_as_fewer(name, members, gain):
    crowd = crowd_of(name)
    fitted = mr_tbp.Consensus().fit(crowd.claims)
    in_first = fitted.workers_["group"].sort_index() == 1
    assert in_first[:members].all() and in_first[members:].mean() < 0.05
    assert share_right(fitted, crowd) > np.mean(crowd.vote() == crowd.truth) + gain


@pytest.mark.parametrize("name", ["plain", "two_flawless", "two_teams"])
def test_agreeing_on_the_truth_makes_no_group(name):
    assert mr_tbp.Consensus().fit(crowd_of(name).claims).workers_["group"].isna().all()


def test_the_only_workers_who_try_are_no_league():
    crowd = hard_crowds.guessers(np.random.default_rng(0), 6, 600, 3, 0.99, 9, 9)
    assert share_right(mr_tbp.Consensus().fit(crowd.claims), crowd) > 0.98


def test_a_team_that_sees_one_class_is_not_taken_for_biased():
    matrices = mr_tbp.Consensus().fit(crowd_of("two_teams").claims).tables_["confusion"]
    assert matrices.query("truth == label")["probability"].between(0.75, 0.97).all()  # All are 90% right.


def test_an_even_split_is_a_toss_up_in_a_small_file():
    ratings = [[1, 1, 5, 5], [1, 2, 4, 5], [3, 3, 3, 4], [2, 2, 2, 1], [5, 5, 4, 5], [4, 4, 5, 4]]
    claims = claims_frame(np.repeat(np.arange(6), 4), np.tile(np.arange(4), 6), np.ravel(ratings))
    soft = mr_tbp.Consensus().fit_predict_proba(claims).loc["t0"]
    assert soft[["c1", "c5"]].between(0.35, 0.6).all()


def test_an_even_split_is_never_near_certain():
    fitted = mr_tbp.Consensus().fit(crowd_of("two_flawless").claims)
    split = pl.DataFrame({"task": 0, "worker": [0, 1, 2, 3], "label": [1, 1, 2, 2]})
    truth, confidence = fitted.predict_table(split).iloc[0][["truth", "confidence"]]
    assert truth == 1
    assert 0.85 < confidence < 0.95


def test_a_second_plausible_answer_lowers_the_confidence():
    crowd = crowd_of("two_plausible")
    fitted = mr_tbp.Consensus().fit(crowd.claims)
    assert fitted.truths_["confidence"].mean() == pytest.approx(share_right(fitted, crowd), abs=0.08)
    assert fitted.run_["learned"]["lure_share"] > 0.15


def test_a_late_label_in_a_stream_becomes_a_class():
    online = mr_tbp.Consensus()
    online._outcome = mr_tbp.Consensus().fit(label_crowd(classes=2)[0])._outcome
    claims, truths, _ = label_crowd(1500, classes=3, seed=1)
    online.partial_fit(claims)
    assert set(online.tables_["confusion"]["truth"]) == {"c0", "c1", "c2"}
    batch = accuracy(mr_tbp.Consensus().fit_predict(claims), truths)
    assert accuracy(online.predict(claims), truths) > batch - 0.02


def test_a_stream_finds_a_league():
    crowd, online = crowd_of("three_of_nine_in_league"), mr_tbp.Consensus()
    for part in crowd.claims.iter_slices(9 * 50):
        online.partial_fit(part)
    assert online.workers_["group"].dropna().to_dict() == dict.fromkeys(range(3), 1)
    assert np.mean(online.predict(crowd.claims).sort_index() == crowd.truth) > 0.84


def test_a_task_with_more_rare_answers_than_columns():
    claims = open_crowd()[0]
    odd = table(*(("odd", f"new{n}", f"answer {max(n, 2)}") for n in range(80)))
    assert mr_tbp.Consensus().fit_predict(pl.concat([claims, odd]))["odd"] == "answer 2"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"classes": 2, "per_task": 3, "skill": (0.5, 0.9)},
        {"workers": 1500},
        {"classes": 10, "slip": 0.5},
        {"classes": 50},
    ],
)
def test_it_is_accurate_and_calibrated_on_plain_crowds(options):
    claims, truths, _ = label_crowd(2000, **options)
    fitted = mr_tbp.Consensus().fit(claims)
    score = accuracy(fitted.truths_["truth"], truths)
    rivals = (accuracy(model().fit_predict(claims), truths) for model in (mr_tbp.Majority, mr_tbp.DawidSkene))
    assert score >= max(rivals) - 0.01
    assert fitted.truths_["confidence"].mean() == pytest.approx(score, abs=0.07)
    assert fitted.run_["rounds"] <= 2  # It converged on the sample, which costs no job.


def test_it_is_calibrated_on_open_answers():
    claims, truths = open_crowd()
    results = mr_tbp.Consensus().fit(claims).truths_
    assert results["confidence"].mean() == pytest.approx(accuracy(results["truth"], truths), abs=0.07)


def test_workers_who_err_together_give_less_confidence():
    """Each task looks more or less like the other class, to all workers alike."""
    random = np.random.default_rng(0)
    truth = random.integers(2, size=1500)
    looks = 2 * truth - 1 + random.normal(0, 1, 1500)
    task, worker = assign(random, 1500, 40, 15)
    claims = claims_frame(task, worker, (random.normal(looks[task], 1) > 0).astype(int))

    def overconfidence(model):
        results = model().fit(claims).truths_
        return results["confidence"].mean() - np.mean(results["truth"] == [f"c{n}" for n in truth])

    assert abs(overconfidence(mr_tbp.Consensus)) < 0.08 < overconfidence(mr_tbp.DawidSkene)


def test_an_only_claim_of_a_rare_class_stands():
    random = np.random.default_rng(0)
    task, worker = assign(random, 2000, 20, 5)
    truth = random.random(2000) < 0.03
    claims = claims_frame(task, worker, (truth[task] ^ (random.random(len(task)) < 0.15)).astype(int))
    lone = table(("by a newcomer", "new", "c1"), ("by a regular", "w3", "c1"))
    claims = pl.concat([claims, lone])
    results = mr_tbp.Consensus().fit(claims).truths_.loc[lone["task"].to_list()]
    assert results["truth"].tolist() == ["c1", "c1"]
    assert (results["confidence"] < 0.55).all()  # It stands, but as a toss-up.
    assert mr_tbp.DawidSkene().fit_predict(claims)["by a regular"] == "c0"


@pytest.mark.parametrize("rare", [0, 0.01, 0.05])
def test_a_rare_class_does_not_grow_out_of_noise(rare):
    random = np.random.default_rng(0)
    task, worker = assign(random, 3000, 100, 5)
    truth = random.random(3000) < rare
    label = truth[task] ^ (random.random(len(task)) < 0.2)
    fitted = mr_tbp.Consensus().fit(claims_frame(task, worker, label.astype(int)))
    assert np.mean((fitted.truths_["truth"] == "c1") == truth) > 0.965  # The vote gets 0.95.
    assert fitted.workers_["flag"].notna().sum() <= 2


def test_spellings_of_a_number_are_one_class():
    claims = table(
        *(("t", worker, x) for worker, x in zip("abcde", ["1", "1.0", "1 ", "2", "2"], strict=True))
    )
    assert mr_tbp.Consensus(type="categorical").fit_predict(claims)["t"] == "1"


def test_more_answers_than_the_fit_can_list():
    claims, truths = open_crowd(45_000)
    assert claims["label"].n_unique() > MAX_LABELS
    fitted = mr_tbp.Consensus().fit(claims)
    assert accuracy(fitted.truths_["truth"], truths) > 0.89
    assert fitted.predict(table(("new", "w1", "anything")))["new"] == "anything"


def test_a_large_crowd_needs_few_full_rounds():
    claims, truths, _ = label_crowd(60_000, 3000, slip=0.5)
    fitted = mr_tbp.Consensus().fit(claims)
    assert fitted.run_["converged"]
    assert fitted.run_["rounds"] <= 10
    rival = mr_tbp.DawidSkene().fit_predict(claims)
    assert accuracy(fitted.truths_["truth"], truths) > accuracy(rival, truths)


def test_one_task_with_many_claims():
    claims = claims_frame(np.zeros(30_000, int), np.arange(30_000), np.arange(30_000) % 5 % 3 // 2)
    results = mr_tbp.Consensus().fit(claims).truths_
    assert results["truth"].tolist() == ["c0"]
    assert 0.5 < results["confidence"].iloc[0] <= 1


def test_workers_get_an_accuracy_and_spammers_a_flag():
    claims, _, planted = label_crowd(3000, 40, skill=(0.55, 0.95))
    guesses = pl.Series([f"c{n}" for n in np.random.default_rng(0).integers(4, size=len(claims))])
    who = pl.col("worker")
    spam = pl.when(who == "w0").then(guesses).when(who == "w1").then(pl.lit("c2")).otherwise("label")
    workers = mr_tbp.Consensus().fit(claims.with_columns(label=spam)).workers_
    assert workers["flag"].dropna().to_dict() == {"w0": "random", "w1": "constant"}
    assert "'c2'" in workers.loc["w1", "flag_reason"]
    honest, true = workers.loc[planted["worker"][2:].to_list()], planted["accuracy"][2:].to_numpy()
    assert np.mean((honest["accuracy_low"] < true) & (true < honest["accuracy_high"])) > 0.85


def test_only_those_at_or_below_chance_are_flagged():
    """Guessing gives a third. The second worker is poor, and far above that."""
    accuracies = np.r_[0.05, 0.45, 1 / 3, np.full(7, 0.9)]
    crowd = hard_crowds.even(np.random.default_rng(0), 3000, 3, accuracies, 10, 6)
    workers = mr_tbp.Consensus().fit(crowd.claims).workers_
    assert workers["flag"].dropna().to_dict() == {0: "contrary", 2: "random"}
    assert "where guessing gives 33%" in workers.loc[2, "flag_reason"]


def test_abilities_differ_only_as_far_as_the_claims_prove():
    def spread(accuracies):
        crowd = hard_crowds.even(np.random.default_rng(0), 400, 2, accuracies, 100, 5)
        matrices = mr_tbp.Consensus().fit(crowd.claims).tables_["confusion"]
        return matrices.query("truth == label").groupby("worker")["probability"].mean().std()

    assert 1.5 * spread(0.75) < spread(np.linspace(0.5, 1, 100))


def test_between_two_camps_the_vote_decides():
    """Either camp could be the right one, so the people are neither outweighed nor flagged."""
    crowd = hard_crowds.two_camps(np.random.default_rng(0), 1000, 5)
    fitted, vote = mr_tbp.Consensus().fit(crowd.claims), mr_tbp.Majority(type="categorical").fit(crowd.claims)
    clear = vote.truths_.query("not tied")["truth"]
    assert (fitted.truths_["truth"][clear.index] == clear).all()
    assert fitted.workers_["flag"].isna().all()


def test_between_two_camps_a_tie_is_not_settled_for_the_larger():
    crowd = hard_crowds.two_camps(np.random.default_rng(0), 1000, 5)
    fitted, vote = mr_tbp.Consensus().fit(crowd.claims), mr_tbp.Majority(type="categorical").fit(crowd.claims)
    assert (fitted.truths_["tied"] == vote.truths_["tied"]).all()
    assert share_right(fitted, crowd) > np.mean(crowd.vote() == crowd.truth) - 0.015


def test_a_sparse_league_in_a_small_file_does_not_capture_the_truths():
    crowds = [hard_crowds.league(np.random.default_rng(seed), 7, 60, 2, 0.7, 20, 7) for seed in range(20)]
    gains = [
        share_right(mr_tbp.Consensus().fit(crowd.claims), crowd) - np.mean(crowd.vote() == crowd.truth)
        for crowd in crowds
    ]
    assert np.mean(gains) > 0.03


def test_workers_who_guess_add_no_shared_error():
    """Five workers share some mistakes. Twenty more who guess must not make the answers seem less sure."""
    random = np.random.default_rng(0)
    crowd = hard_crowds.even(random, 1000, 2, 0.5, 25, 25)
    looks = 2 * crowd.truth - 1 + random.normal(0, 0.7, 1000)
    crowd = hard_crowds.replaced(crowd, 5, 1 * (random.normal(looks[crowd.task], 0.7) > 0))
    fitted = mr_tbp.Consensus().fit(crowd.claims)
    assert fitted.truths_["confidence"].mean() == pytest.approx(share_right(fitted, crowd), abs=0.02)
