"""Ratings: scales, raters' habits, gold and ordinal alpha."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_tbp
from mr_tbp.core.contract import Parameters
from mr_tbp.kinds import agreement
from mr_tbp.kinds.grades import Grades
from mr_tbp.models.ratings.likelihood import Chunk, Likelihood, Sums
from tests.answer_crowds import claims_of, rating_crowd


def rated(**tasks):
    return claims_of(*((task, f"w{n}", x) for task, grades in tasks.items() for n, x in enumerate(grades)))


@pytest.mark.parametrize(
    "scale",
    [
        ["1", "2", "3", "10", "11-50", "51+"],
        ["<5", "5", "5 to 1,000", "over 1,000"],
        ["-1", "-0.5", "0", "2"],
        ["2 - Poor", "10 - Fine"],
    ],
)
def test_numbers_and_bins_order_themselves(scale):
    assert list(Grades.found(sorted(scale, reverse=True)).names) == scale


def test_an_unused_grade_is_on_the_scale():
    assert Grades.found(["1", "2", "4", "5"]).names == ("1", "2", "3", "4", "5")
    assert Grades.found(["0", "50", "100"]).names == ("0", "50", "100")


def test_bins():
    claims = rated(
        a=["3", "3", "11-50"], b=["11-50", "11-50", "10"], c=["1", "1", "2"], d=["51+", "51+", "11-50"]
    )
    assert mr_tbp.Ratings().fit_predict(claims).tolist() == ["3", "11-50", "1", "51+"]


def test_a_word_scale_follows_its_order_in_any_case():
    claims = rated(a=["low", "Mid", "high"], b=["high"] * 3, c=["low"] * 3)
    model = mr_tbp.Ratings(order=["low", "mid", "high"]).fit(claims)
    assert model.truths_["truth"].tolist() == ["mid", "high", "low"]
    assert model.truths_["mean"].round().tolist() == [2, 3, 1]
    assert model.probas_.sum(axis=1).to_numpy() == pytest.approx(1)
    with pytest.raises(mr_tbp.InputError, match=r"row 2.*'top' is not on the scale"):
        model.predict(rated(a=["low", "top"]))
    with pytest.raises(mr_tbp.InputError, match="neither a number nor a range"):
        mr_tbp.Ratings().fit(claims)
    with pytest.raises(mr_tbp.InputError, match="'best', which is not on the scale"):
        model.fit(claims, {"a": "best"})


@pytest.mark.parametrize("workers", [1, 3])
def test_unanimous_and_single_ratings_are_the_truths(workers):
    grades = [1, 2, 3, 4, 5, 5, 5, 5]
    claims = rated(**{f"t{n}": [grade] * workers for n, grade in enumerate(grades)})
    assert mr_tbp.Ratings().fit_predict(claims).tolist() == grades
    assert mr_tbp.Ratings().fit_predict(rated(t=[7] * workers)).tolist() == [7]


def test_a_few_wild_grades_in_a_tiny_file_do_not_blur_the_other_tasks():
    found = mr_tbp.Ratings().fit(rated(a=[5, 5, 4], b=[1, 2, 1], c=[3, 3, 5], d=[5, 5, 1], e=[1, 5])).truths_
    assert found["truth"].tolist() == [5, 1, 3, 5, 3]
    assert found.loc[["a", "b", "c"], "mean"].tolist() == pytest.approx([14 / 3, 4 / 3, 11 / 3], abs=0.35)
    assert found.loc["a", "sd"] < found.loc["e", "sd"] < 2


@pytest.mark.parametrize("grades", [3, 5, 11])
@pytest.mark.parametrize("tasks", [5, 200])
def test_sd_is_at_most_half_the_scale(grades, tasks):
    ends = np.random.default_rng(0).choice([1, grades], (tasks, 2))
    model = mr_tbp.Ratings(order=[str(grade + 1) for grade in range(grades)])
    found = model.fit(rated(**{f"t{n}": pair for n, pair in enumerate(ends)})).truths_
    assert found["sd"].max() <= (grades - 1) / 2


def test_planted_habits_are_found_and_corrected():
    claims, truth = rating_crowd()
    model = mr_tbp.Ratings(shared_error=0).fit(claims)
    workers, found = model.workers_, model.truths_.loc[truth.index]
    assert workers.loc[["w0", "w1"], "bias"].tolist() == pytest.approx([-1, 1], abs=0.2)
    assert workers.loc["w2", "spread"] == pytest.approx(0.45, abs=0.12)
    assert workers["flag"].dropna().to_dict() == {"w3": "random", "w4": "constant"}
    right, median = found["truth"] == truth, claims.groupby("task")["label"].median()[truth.index] == truth
    assert right.mean() > median.mean() + 0.05
    assert found["confidence"].mean() == pytest.approx(right.mean(), abs=0.06)


def test_many_ratings_give_their_mean():
    random = np.random.default_rng(0)
    grades = {
        f"t{n}": np.rint(random.normal(x, 0.8, 600)).clip(1, 5)
        for n, x in enumerate(np.linspace(1.5, 4.5, 12))
    }
    found = mr_tbp.Ratings().fit(rated(**grades)).truths_["mean"]
    assert found.tolist() == pytest.approx([x.mean() for x in grades.values()], abs=0.1)


def test_gold_corrects_a_crowd_that_is_lenient_as_a_whole():
    claims, truth = rating_crowd()
    claims["label"] = (claims["label"] + 1).clip(upper=6)
    plain, told = (mr_tbp.Ratings().fit_predict(claims, gold)[truth.index] for gold in (None, truth[:50]))
    assert (told[:50] == truth[:50]).all()
    assert (plain == truth).mean() < 0.2 < 0.7 < (told == truth)[50:].mean()


def test_gold_from_one_end_does_not_flatten_the_rest():
    claims, truth = rating_crowd()
    told = mr_tbp.Ratings().fit_predict(claims, truth[truth == 1])
    assert told[truth.index[truth == 5]].mean() > 4.6


def test_the_gradient_is_that_of_the_likelihood():
    part, traits = Chunk(slice(0), None, np.arange(4), np.arange(4)), np.array([[0.3, -0.2, -0.7, -2]])

    def at(traits):
        return Likelihood(Parameters({"traits": traits.repeat(4, 0)}, {"habits": np.full(4, 0.25)}))

    assert np.exp(at(traits).log_chances(part)).sum(axis=0) == pytest.approx(1)
    slopes = [
        (at(traits + h).log_chances(part) - at(traits - h).log_chances(part)).sum(axis=1) / 2e-6
        for h in np.eye(4) * 1e-6
    ]
    at(traits).add_derivatives(part, np.ones_like(at(traits).log_chances(part)), sums := Sums.zeros(4))
    assert sums.gradient == pytest.approx(np.transpose(slopes), abs=1e-5)


def test_ordinal_alpha_follows_its_definition():
    counts = np.random.default_rng(0).integers(0, 3, (30, 4)) * 1.0
    counts = counts[counts.sum(axis=1) > 1]
    pairs = sum((np.outer(row, row) - np.diag(row)) / (row.sum() - 1) for row in counts)
    n = pairs.sum(axis=0)
    distance = np.array(
        [[n[min(c, k) : max(c, k) + 1].sum() - (n[c] + n[k]) / 2 for k in range(4)] for c in range(4)]
    )
    alpha = 1 - (n.sum() - 1) * (pairs * distance**2).sum() / (np.outer(n, n) * distance**2).sum()
    tasks = pl.LazyFrame({"counts": counts, "claims": counts.sum(axis=1)})
    assert agreement.ordinal(tasks).alpha == pytest.approx(alpha)


def test_evaluate_scores_the_plain_mean_and_median():
    model = mr_tbp.Ratings().fit(rated(a=[1, 2, 2, 5], b=[3, 4, 5, 5]))
    scores = model.evaluate(pd.Series({"a": 2, "b": 4.5}))["parts"][0]["scores"]
    assert (scores["mean"]["mae"], scores["median"]["mae"]) == (0.375, 0)


def test_minus_zero_is_zero():
    assert mr_tbp.Ratings().fit_predict(rated(a=[-0.0, 0.0], b=[1.0, 1.0])).tolist() == [0, 1]
