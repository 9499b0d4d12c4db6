"""What gold, experts and a classifier teach the default for categories."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_tbp
from mr_tbp.errors import InputError
from tests import hard_crowds
from tests.label_crowds import open_crowd, table
from tests.support import mr_tbp_command


def scored(fitted, crowd, gold=0):
    """The accuracy and the mean confidence on the tasks after the gold."""
    rest = fitted.truths_.sort_index()[gold:]
    return np.mean(rest["truth"] == crowd.truth[gold:]), rest["confidence"].mean()


def experts_and_models(seed=0):
    """Two flawless workers, and five models that share most of their mistakes."""
    random = np.random.default_rng(seed)
    crowd = hard_crowds.machines(random, 5, 2, 600, 4, shared_right=0.4, follow=0.85, accuracy=0.6)
    return crowd._replace(label=np.where(crowd.worker >= 5, crowd.truth[crowd.task], crowd.label))


def shifted():
    """The whole crowd takes most tasks of class 2 for class 1, which is rare."""
    random = np.random.default_rng(0)
    truth = random.choice(3, 1000, p=[0.5, 0.05, 0.45])
    seen = np.where((truth == 2) & (random.random(1000) < 0.8), 1, truth)
    return hard_crowds.voters(random, seen, 3, 0.95)._replace(truth=truth)


def with_classifier(skill, tasks=800, sharpness=1.0):
    random = np.random.default_rng(0)
    crowd = hard_crowds.even(random, tasks, 4, 0.65, 20, 2)
    odds = np.exp(
        sharpness * max(skill, 1) * (random.normal(size=(tasks, 4)) + skill * np.eye(4)[crowd.truth])
    )
    return crowd, pd.DataFrame(odds / odds.sum(axis=1, keepdims=True))


def test_gold_shows_who_is_good_and_they_decide():
    crowd = experts_and_models()
    fitted = mr_tbp.Consensus().fit(crowd.claims, crowd.gold(30))
    assert scored(fitted, crowd, 30)[0] > 0.97 > 0.7 > np.mean(crowd.vote() == crowd.truth)
    workers = fitted.workers_.sort_index()
    on_gold = np.bincount(crowd.worker, (crowd.task < 30) & (crowd.label == crowd.truth[crowd.task])) / 30
    np.testing.assert_allclose(workers["gold_accuracy"], on_gold)
    assert workers["accuracy"][5:].min() > 0.9 > 0.7 > workers["accuracy"][:5].max()
    assert workers["flag"].isna().all()


def test_gold_maps_the_crowds_answer_to_a_label_that_nobody_gave():
    crowd = shifted()
    assert scored(mr_tbp.Consensus().fit(crowd.claims), crowd)[0] < 0.7
    fitted = mr_tbp.Consensus().fit(crowd.claims, crowd.gold(50))
    assert scored(fitted, crowd, 50)[0] > 0.92
    assert fitted.predict(pl.DataFrame({"task": 0, "worker": [0, 1, 2], "label": 1}))[0] == 2


def test_the_printed_errors_agree_with_the_gold(tmp_path):
    """The workers agree well, on something that is mostly not the truth."""
    random = np.random.default_rng(0)
    crowd = hard_crowds.even(random, 600, 6, 0.95)
    crowd = crowd._replace(
        truth=np.where(random.random(600) < 0.2, crowd.truth, random.integers(6, size=600))
    )
    crowd.claims.write_csv(tmp_path / "claims.csv")
    pl.DataFrame({"task": range(80), "truth": crowd.truth[:80]}).write_csv(tmp_path / "gold.csv")
    arguments = "fit claims.csv --type categorical --gold gold.csv -o out"
    printed = mr_tbp_command(*arguments.split(), cwd=tmp_path).stderr
    wrong, right = (
        int(re.search(x, printed)[1]) for x in (r"(\d+)%\) (?:may be|are) wrong", r"(\d+)% right on 80")
    )
    assert right < 45
    assert wrong + right == pytest.approx(100, abs=6)
    truths = pl.read_csv(tmp_path / "out/truths.csv").filter(pl.col("task") >= 80)
    assert 100 * truths["confidence"].mean() == pytest.approx(right, abs=6)


def test_gold_does_no_harm_to_a_good_crowd():
    crowd = hard_crowds.CROWDS["plain"](np.random.default_rng(0))
    right, confidence = scored(mr_tbp.Consensus().fit(crowd.claims, crowd.gold(50)), crowd, 50)
    assert right > scored(mr_tbp.Consensus().fit(crowd.claims), crowd, 50)[0] - 0.01
    assert confidence == pytest.approx(right, abs=0.04)


def test_gold_with_open_answers():
    claims, truths = open_crowd()
    rest = mr_tbp.Consensus().fit(claims, truths[:100]).truths_.loc[truths["task"][100:].to_list()]
    right = np.mean(rest["truth"] == truths["truth"][100:].to_numpy())
    assert right > 0.88
    assert rest["confidence"].mean() == pytest.approx(right, abs=0.05)


def test_gold_with_many_classes_gets_a_report(tmp_path):
    rows = [(f"t{n}", worker, f"kind{n:02}") for n in range(17) for worker in "ab"]
    table(*rows).write_csv(tmp_path / "claims.csv")
    (tmp_path / "gold.csv").write_text("task,truth\nt1,kind01\n")
    printed = mr_tbp_command("fit", "claims.csv", "--gold", "gold.csv", "-o", "out", cwd=tmp_path).stderr
    assert "100% right on 1 gold task" in printed
    mr_tbp_command("report", tmp_path / "out")


def test_experts_decide_their_tasks_and_teach_the_rest():
    crowd = shifted()
    expert = pl.DataFrame({"task": range(60), "worker": 900, "label": crowd.truth[:60]})
    fitted = mr_tbp.Consensus(expert="9??").fit(pl.concat([crowd.claims, expert], how="vertical_relaxed"))
    theirs = fitted.truths_.sort_index()[:60]
    assert (theirs["truth"].tolist(), set(theirs["confidence"])) == (crowd.truth[:60].tolist(), {1})
    assert scored(fitted, crowd, 60)[0] > 0.92


def test_where_experts_differ_the_others_tip_the_balance():
    crowd = hard_crowds.even(np.random.default_rng(0), 200, 3, 0.9, 6, 6)
    fitted = mr_tbp.Consensus(expert=[0, 1]).fit(crowd.claims)
    split = pl.DataFrame({"task": 0, "worker": range(6), "label": [0, 1, 1, 1, 1, 2]})
    assert fitted.predict_proba(split).loc[0].tolist() == pytest.approx([0.25, 0.75, 0], abs=0.04)
    with pytest.raises(InputError, match="no worker matches"):
        mr_tbp.Consensus(expert="nobody").fit(crowd.claims)


def test_a_classifier_counts_by_how_good_it_proves_to_be():
    found = {}
    for name, options in {"good": (2, 800, 1), "too sure": (2, 800, 3), "useless": (0, 800, 3)}.items():
        crowd, prior = with_classifier(*options)
        fitted = mr_tbp.Consensus().fit(crowd.claims, prior=prior)
        found[name] = scored(fitted, crowd)[0], fitted.run_["learned"]["prior_weight"]
    alone = scored(mr_tbp.Consensus().fit(crowd.claims), crowd)[0]
    assert min(found["good"][0], found["too sure"][0]) > max(alone + 0.15, 0.85)
    assert found["useless"][0] > alone - 0.02
    assert found["useless"][1] < 0.1 < found["too sure"][1] < found["good"][1]


def test_the_prior_flag_takes_numbers_as_classes_and_may_skip_tasks(tmp_path):
    crowd, prior = with_classifier(2)
    crowd.claims.write_csv(tmp_path / "claims.csv")
    prior[:700].rename(columns="{}.0".format).to_csv(tmp_path / "prior.csv", index_label="task")
    mr_tbp_command("fit", "claims.csv", "--prior", "prior.csv", "-o", "out", cwd=tmp_path)
    arguments = "predict claims.csv --from out --prior prior.csv -o again"
    mr_tbp_command(*arguments.split(), cwd=tmp_path)
    truths, again = (pd.read_csv(tmp_path / name / "truths.csv") for name in ("out", "again"))
    pd.testing.assert_frame_equal(truths, again)
    assert np.mean(truths["truth"][:700] == crowd.truth[:700]) > 0.85
    unclaimed = ~pd.MultiIndex.from_frame(truths[["task", "truth"]]).isin(
        crowd.claims["task", "label"].rows()
    )
    assert unclaimed[:700].any() and not unclaimed[700:].any()
    assert json.loads((tmp_path / "out/run.json").read_text())["model"] == "consensus"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.log, "not logits"),
        (lambda prior: prior.add_prefix("p_"), "no column of the prior is a label"),
        (lambda prior: prior.rename(index="x{}".format), "no task of the prior has a claim"),
        (lambda prior: pd.concat([prior, prior[:1]]), "several rows"),
        (lambda prior: prior.assign(note="fine"), "each column holds a class's probabilities"),
    ],
)
def test_a_wrong_prior_is_refused(spoil, message):
    crowd, prior = with_classifier(2, 50)
    with pytest.raises(InputError, match=message):
        mr_tbp.Consensus().fit(crowd.claims, prior=spoil(prior))


def test_mrjob_gives_the_same_with_groups_gold_experts_and_a_prior():
    crowd = experts_and_models()
    claims = crowd.claims.filter((pl.col("worker") != 6) | (pl.col("task") % 10 == 0))
    prior = pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(4), 600) + np.eye(4)[crowd.truth] / 5)
    one, other = (
        mr_tbp.Consensus(expert=6, **options).fit(claims, crowd.gold(30), prior=prior)
        for options in ({}, {"runner": "inline", "runner_options": {"block_size": 700}})
    )
    assert one.workers_["group"].notna().any()
    pd.testing.assert_frame_equal(one.probas_, other.probas_, atol=1e-6)
    pd.testing.assert_frame_equal(one.workers_, other.workers_, atol=1e-6)


def test_predict_judges_the_workers_by_the_new_claims(tmp_path):
    honest = [(f"t{n}", worker, f"k{n % 3}") for n in range(30) for worker in ("ann", "bo", "cy")]
    table(*honest, ("t0", "left", "k0")).write_csv(tmp_path / "week1.csv")
    table(*((t, w, "k0" if w == "cy" else k) for t, w, k in honest)).write_csv(tmp_path / "week2.csv")
    mr_tbp_command("fit", "week1.csv", "-o", "one", cwd=tmp_path)
    printed = mr_tbp_command("predict", "week2.csv", "--from", "one", "-o", "two", cwd=tmp_path).stderr
    assert "cy (constant)" in printed
    workers = pd.read_csv(tmp_path / "two/workers.csv", index_col="worker")
    assert list(workers.index) == ["ann", "bo", "cy"]
    assert workers.loc["cy", "accuracy"] < 0.45
