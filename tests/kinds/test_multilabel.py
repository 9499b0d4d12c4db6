"""Sets of tags: how they are read, and workers who tick too few or too many."""

import numpy as np
import pandas as pd
import pytest

import mr_tbp
from tests.answer_crowds import claims_of, tag_crowd
from tests.support import mr_tbp_command

CLAIMS = claims_of(
    *(("c1", worker, ["joy", "love"]) for worker in "abc"),
    *[("c2", "a", ["anger"]), ("c2", "b", []), ("c2", "c", [])],
    *[("c3", "a", ["fear", "anger"]), ("c3", "b", ["fear", "anger"]), ("c3", "c", ["fear"])],
)
EXPECTED = {"c1": {"joy", "love"}, "c2": set(), "c3": {"anger", "fear"}}


def sets(truths):
    return {task: set(tags.dropna()) for task, tags in truths.groupby(level=0)}


def test_none_of_these_is_an_answer():
    model = mr_tbp.Tags().fit(CLAIMS)
    assert sets(model.truths_["truth"]) == EXPECTED
    assert (model.truths_["claims"] == 3).all()
    assert model.probas_.columns.tolist() == ["anger", "fear", "joy", "love"]
    scores = model.evaluate(pd.Series(["joy", None, "fear"], ["c1", "c2", "c3"]))
    assert scores["scored"] == 3
    assert scores["parts"][0]["scores"]["tags"] == {"precision": 0.5, "recall": 1, "f1": 2 / 3}


def test_rows_that_the_expert_did_not_reach_are_not_gold(tmp_path):
    CLAIMS.to_json(claims := tmp_path / "claims.json", orient="records")
    mr_tbp_command("fit", claims, "-o", tmp_path / "out")
    sheet = mr_tbp_command("next", tmp_path / "out", "--check", 3).stdout
    (gold := tmp_path / "gold.csv").write_text(sheet.replace("c1,NA", "c1,joy").replace("c2,NA", "c2,"))
    truths = mr_tbp.Tags().fit(CLAIMS, gold).truths_["truth"]
    assert sets(truths) == {"c1": {"joy"}, "c2": set(), "c3": {"anger", "fear"}}


def test_a_row_per_tag_and_a_column_per_tag_give_the_same():
    expected = mr_tbp.Tags().fit(CLAIMS).truths_
    pd.testing.assert_frame_equal(mr_tbp.Tags().fit(CLAIMS.explode("label")).truths_, expected)
    tags = ["anger", "fear", "joy", "love"]
    columns = CLAIMS.assign(**{tag: [int(tag in given) for given in CLAIMS["label"]] for tag in tags})
    for label in tags, None:
        found = mr_tbp.Tags(label=label).fit(columns.drop(columns="label")).truths_
        pd.testing.assert_frame_equal(found, expected)


def test_a_missing_value_is_no_answer():
    claims = claims_of(("t", "a", "x"), ("t", "b", "NA"), ("t", "c", "NA"), ("u", None, None))
    assert mr_tbp.Tags().fit(claims).truths_["claims"].tolist() == [1, 0]


def test_lone_and_empty_answers_stand():
    claims, _ = tag_crowd(60)
    claims = claims.drop_duplicates("task")
    assert sets(mr_tbp.Tags().fit_predict(claims)) == dict(
        zip(claims["task"], map(set, claims["label"]), strict=True)
    )
    assert sets(mr_tbp.Tags().fit_predict(claims_of(("t", "a", None), ("t", "b", None)))) == {"t": set()}


def test_planted_rates_are_found_and_beat_the_vote():
    claims, truth = tag_crowd()
    model = mr_tbp.Tags().fit(claims)
    assert model.workers_.loc[["w0", "w9"], "recall"].tolist() == pytest.approx([0.4, 0.85], abs=0.08)
    assert model.workers_.loc["w4", "false_positive_rate"] == pytest.approx(0.35, abs=0.06)
    found, votes = sets(model.truths_["truth"]), claims.explode("label").value_counts(["task", "label"])
    ours = sum(len(found[task] ^ set(tags)) for task, tags in truth.items())
    true = set(truth.explode().dropna().items())
    assert ours < 0.85 * min(len(true ^ set(votes.index[votes >= least])) for least in (1, 2, 3))


def test_gold_may_be_empty_or_hold_a_new_tag():
    gold = pd.Series(["calm", "joy", None], ["c1", "c1", "c3"])
    assert sets(mr_tbp.Tags().fit_predict(CLAIMS, gold)) == {"c1": {"calm", "joy"}, "c2": set(), "c3": set()}


def test_a_new_tag_can_be_predicted():
    claims = claims_of(*(("t", worker, ["pride"]) for worker in "abz"))
    assert mr_tbp.Tags().fit(CLAIMS).predict(claims).tolist() == ["pride"]


@pytest.mark.parametrize(("mark", "warned"), [("#", False), ("|", True)])
def test_reading_flags_that_do_nothing_earn_a_warning(mark, warned, tmp_path):
    claims_of(("t", "a", "oak#elm"), ("t", "b", "oak")).to_parquet(path := tmp_path / "claims.parquet")
    flags = ["--split", mark] + ["--encoding", "cp1252"] * warned
    said = mr_tbp_command("fit", path, "-o", tmp_path / "out", *flags).stderr
    assert said.count("does nothing here") == 2 * warned


def test_a_tasks_own_gold_does_not_flatter_its_held_out_tags():
    """Each worker answers once, at random, so only the task's own gold could tell who is right."""
    random = np.random.default_rng(0)
    rows = [(f"t{n // 2}", f"w{n}", [f"g{tag}" for tag in random.choice(40, 20, False)]) for n in range(200)]
    gold = pd.Series({task: tags for task, _, tags in rows})
    model = mr_tbp.Tags().fit(claims_of(*rows), gold)
    # The gold is the second worker's answer. Trusting that worker would give an F1 of 1.
    assert model.evaluate()["parts"][0]["scores"]["tags"]["f1"] < 0.83


def test_gold_tasks_are_scored_by_the_tags_of_their_claims_alone():
    gold = pd.Series(["joy", "anger", "fear", "anger"], ["c1", "c2", "c3", "c3"])
    scores = mr_tbp.Tags().fit(CLAIMS, gold).evaluate()["parts"][0]["scores"]
    assert scores["tags"] == {"precision": 0.75, "recall": 0.75, "f1": 0.75}
