"""The Python classes, as users of pandas and scikit-learn handle them."""

import pandas as pd
import pytest

import mr_tbp
from mr_tbp.core.experts import check_experts, is_expert
from mr_tbp.core.names import NameIndex
from mr_tbp.errors import InputError

CLAIMS = pd.DataFrame({"task": [7, 7, 7, 8, 8, 8], "worker": [1, 2, 3] * 2, "label": [1, 1, 0, 0, 0, 1]})


def test_arguments_are_attributes_that_take_effect():
    model = mr_tbp.TBP(levels=2, max_rounds=3, task="task")
    assert (model.levels, model.max_rounds, model.tol, model.task) == (2, 3, None, "task")
    assert repr(mr_tbp.TBP(**model.get_params())) == "TBP(max_rounds=3, task='task', levels=2)"
    model.levels = 1
    run = model.set_params(max_rounds=4, tol=0).fit(CLAIMS).run_
    assert (run["settings"]["levels"], run["rounds"]) == (1, 4)


def test_wrong_arguments_are_refused():
    with pytest.raises(TypeError, match="n_iter"):
        mr_tbp.TBP(n_iter=3)
    with pytest.raises(InputError, match="max_rounds must be 0 or more"):
        mr_tbp.TBP(max_rounds=-1).fit(CLAIMS)


def test_results_are_attributes_only_after_a_fit():
    model = mr_tbp.Mean()
    assert not hasattr(model, "workers_") and not hasattr(model, "truths_")
    assert model.fit(CLAIMS).workers_["claims"].to_dict() == {1: 2, 2: 2, 3: 2}


@pytest.mark.parametrize(
    "claims", [CLAIMS.astype("category"), CLAIMS.astype(object), CLAIMS.set_index(["task", "worker"])]
)
def test_numbers_come_back_as_numbers_however_pandas_holds_them(claims):
    assert mr_tbp.Majority().fit_predict(claims).to_dict() == {7: 1, 8: 0}


@pytest.mark.parametrize(
    "name", ["Consensus", "DawidSkene", "GLAD", "MinimaxEntropy", "AccuCopy", "Majority"]
)
def test_soft_labels_are_a_table_of_tasks_by_classes(name):
    model = getattr(mr_tbp, name)()
    soft = model.fit_predict_proba(CLAIMS)
    assert (list(soft.index), list(soft.columns)) == ([7, 8], [0, 1])
    assert soft.sum(axis=1).tolist() == pytest.approx([1, 1])
    assert soft.max(axis=1).tolist() == pytest.approx(model.truths_["confidence"].tolist())
    pd.testing.assert_frame_equal(model.predict_proba(CLAIMS), soft)
    assert model.fit(CLAIMS, gold={7: 0}).probas_.loc[7].tolist() == [1, 0]


def test_the_votes_soft_labels_are_its_shares():
    assert mr_tbp.Majority().fit_predict_proba(CLAIMS).loc[7].tolist() == pytest.approx([1 / 3, 2 / 3])
    with pytest.raises(InputError, match="mean gives no probabilities"):
        mr_tbp.Mean().fit_predict_proba(CLAIMS)


def test_experts_are_names_or_patterns():
    workers = NameIndex.of(["dr_a", "dr_b", "Dr_c", "x[1]", "x1", "12"])
    assert is_expert(["dr_*", "12"], workers).tolist() == [True, True, False, False, False, True]
    assert is_expert(["x[1]"], workers)[3]
    with pytest.raises(InputError, match="no worker matches the expert 'prof'"):
        check_experts(["dr_a", "prof"], workers)
    with pytest.raises(InputError, match="median takes no experts"):
        mr_tbp.Median(expert="dr_a")
