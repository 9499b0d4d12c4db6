import numpy as np
import pytest

import mr_tbp
from tests.label_crowds import accuracy, claims_frame, label_crowd, table
from tests.source_crowds import copying_crowd
from tests.support import mr_tbp_command


@pytest.mark.parametrize("crowd", [{}, {"rate": 0.5}, {"copiers": 8}, {"classes": 200}, {"workers": 100}])
def test_planted_copiers_are_listed_with_their_source(crowd):
    claims, truths = copying_crowd(**crowd)
    model = mr_tbp.AccuCopy()
    assert accuracy(model.fit_predict(claims), truths) > 0.93
    assert accuracy(mr_tbp.Majority().fit_predict(claims), truths) < 0.87
    listed = model.tables_["copiers"]
    planted = {f"copier{n}" for n in range(crowd.get("copiers", 4))}
    assert set(listed["copier"]) == planted == set(listed["copier"][listed["source"] == "source"])


def test_a_group_larger_than_the_partner_limit_keeps_one_voice():
    claims, truths = copying_crowd(copiers=30, rate=1)
    model = mr_tbp.AccuCopy(partners=4)
    assert accuracy(model.fit_predict(claims), truths) > 0.93
    assert model.run_["learned"]["pairs_watched"] <= 4 * 36


@pytest.mark.parametrize("crowd", [{}, {"classes": 2, "skill": (0.9, 0.99)}, {"hard": 0.3, "slip": 0.7}])
def test_independent_workers_are_not_accused(crowd):
    assert mr_tbp.AccuCopy().fit(label_crowd(workers=10, **crowd)[0]).tables_["copiers"].empty


def test_three_who_share_mistakes_lose_to_one_who_does_not():
    answers = ["a b a a c", "d d e e e", "f f f f f", "g h i i i", "j j k k k"]
    claims = table(
        *((f"t{t}", f"s{s}", x) for t, row in enumerate(answers) for s, x in enumerate(row.split()))
    )
    model = mr_tbp.AccuCopy()
    assert "".join(model.fit_predict(claims)) == "adfgj"
    assert set(model.tables_["copiers"][["copier", "source"]].stack()) == {"s2", "s3", "s4"}


def test_gold_tells_experts_from_copiers():
    # Six experts, and a crowd that guesses and is drawn to a decoy.
    random = np.random.default_rng(0)
    truth = random.integers(6, size=(100, 1))
    guess = np.where(random.random((100, 50)) < 0.1, (truth + 1) % 6, random.integers(6, size=(100, 50)))
    label = np.where(random.random((100, 50)) < [0.95] * 6 + [0.03] * 44, truth, guess)
    claims = claims_frame(*np.indices(label.shape).reshape(2, -1), label.ravel())
    truths = claims_frame(np.arange(100), np.arange(100), truth[:, 0]).select("task", truth="label")
    assert accuracy(mr_tbp.AccuCopy().fit(claims, gold=truths[:5]).truths_["truth"], truths) > 0.95

    claims, truths = copying_crowd(copiers=8)
    assert accuracy(mr_tbp.AccuCopy().fit(claims, gold=truths[:5]).truths_["truth"], truths) > 0.93


def test_saved_pairs_discount_copies_on_new_tasks(tmp_path):
    mr_tbp.AccuCopy().fit(copying_crowd()[0]).save(tmp_path)
    copies = [("new", worker, "c1") for worker in ("source", "copier0", "copier1", "copier2")]
    claims = table(*copies, ("new", "w0", "c2"), ("new", "stranger", "c2"))
    assert mr_tbp.load(tmp_path).predict(claims)["new"] == "c2"


def test_the_command_writes_who_copies_whom(tmp_path):
    copying_crowd(copiers=1)[0].write_csv(tmp_path / "claims.csv")
    mr_tbp_command("fit", tmp_path / "claims.csv", "--model", "accu-copy", "-o", tmp_path / "out")
    header, row = (tmp_path / "out" / "copiers.csv").read_text().splitlines()
    assert header.startswith("copier,source,probability")
    assert set(row.split(",")[:2]) == {"copier0", "source"}
