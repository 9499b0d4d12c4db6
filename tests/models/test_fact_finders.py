"""truthfinder, average-log and investment."""

import math
from collections import defaultdict

import numpy as np
import polars as pl
import pytest

import mr_tbp
from mr_tbp.errors import InputError
from mr_tbp.models.fact_finders.similarity import text_similarity
from tests.label_crowds import label_crowd, table
from tests.support import crowd

MODELS = ["TruthFinder", "AverageLog", "Investment"]


def plain_trust(name, claims, rounds, similarity):
    """The papers' equations, pair by pair."""
    gave, given_by, answers = defaultdict(list), defaultdict(list), defaultdict(set)
    for task, worker, label in claims.iter_rows():
        gave[worker].append((task, label))
        given_by[task, label].append(worker)
        answers[task].add(label)

    def support(vote, similar=True):
        own = {fact: sum(map(vote, workers)) for fact, workers in given_by.items()}
        return {
            (task, x): own[task, x]
            + similar * sum(similarity(x, y) * own[task, y] / 2 for y in answers[task] - {x})
            for task, x in own
        }

    def truthfinder(trust, _):
        score = support(lambda w: -math.log(1 - trust[w]))
        return {w: np.mean([1 / (1 + math.exp(-0.3 * score[f])) for f in gave[w]]) for w in gave}

    def average_log(trust, _):
        belief = support(trust.get)
        return {w: math.log(len(gave[w])) * np.mean([belief[f] for f in gave[w]]) for w in gave}

    def investment(trust, first):
        stake = {w: trust[w] / len(gave[w]) for w in gave}
        belief = {fact: total**1.2 for fact, total in support(stake.get).items()}
        if first:
            votes = support(lambda _: 1)
            belief = {(t, x): votes[t, x] / sum(votes[t, y] for y in answers[t]) for t, x in votes}
        invested = support(stake.get, similar=False)
        return {w: sum(belief[f] * stake[w] / invested[f] for f in gave[w]) for w in gave}

    step = dict(zip(MODELS, [truthfinder, average_log, investment], strict=True))[name]
    trust = {w: {"TruthFinder": 0.9, "AverageLog": math.log(len(gave[w]))}.get(name, 1) for w in gave}
    for done in range(rounds):
        trust = step(trust, not done)
    top = 1 if name == "TruthFinder" else max(trust.values())
    return {worker: value / top for worker, value in trust.items()}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("numeric", [False, True])
def test_trust_follows_the_equations(name, numeric):
    claims = (crowd(tasks=80, workers=12, per_task=4) if numeric else label_crowd(80, 12))[0]
    expected = plain_trust(name, claims, 4, lambda x, y: math.exp(-abs(x - y) / 20) if numeric else 0)
    fitted = getattr(mr_tbp, name)(max_rounds=4, tol=0).fit(claims)
    assert fitted.workers_["trust"].to_dict() == pytest.approx(expected, rel=1e-9)


def test_truthfinder_worked_by_hand():
    claims = table(("q", "a", "x"), ("q", "b", "x"), ("q", "c", "y"))
    trust = mr_tbp.TruthFinder(max_rounds=1, tol=0).fit(claims).workers_["trust"]
    assert trust["a"] == pytest.approx(1 / (1 + 0.01**0.3))
    assert trust["c"] == pytest.approx(1 / (1 + 0.1**0.3))


@pytest.mark.parametrize("name", MODELS)
def test_spellings_of_one_name_beat_a_more_common_other(name):
    names = ["Jennifer Widom", "Widom, Jennifer", "jennifer widom", "J. Widom", "Ann Lee", "Ann Lee"]
    claims = table(*(("book", f"w{n}", text) for n, text in enumerate(names)))
    assert "idom" in getattr(mr_tbp, name)().fit_predict(claims)["book"]
    assert getattr(mr_tbp, name)(similar_text=False).fit_predict(claims)["book"] == "Ann Lee"


@pytest.mark.parametrize("name", MODELS)
def test_near_numbers_beat_a_more_common_far_one(name):
    claims = pl.DataFrame({"task": "t", "worker": list("abcdef"), "label": [100, 101, 102, 104, 900, 900]})
    assert getattr(mr_tbp, name)().fit_predict(claims)["t"] in (101, 102)
    assert getattr(mr_tbp, name)(scale=0.01).fit_predict(claims)["t"] == 900


def test_classes_with_similar_names_do_not_support_each_other():
    votes = ["likely", "likely", "unlikely", "unlikely", "no idea", "no idea", "no idea"]
    claims = table(*((f"t{t}", f"w{t}-{n}", label) for t in range(5) for n, label in enumerate(votes)))
    assert set(mr_tbp.TruthFinder(influence=1).fit_predict(claims)) == {"no idea"}
    assert "no idea" not in set(mr_tbp.TruthFinder(influence=1, similar_text=True).fit_predict(claims))


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("Émile Zola", "ZOLA, Emile", 1),
        ("cat", "cart", 2 * 2 / (4 + 5)),
        ("gate 12", "gate 13", 0),
        ("北京大学", "北京大學", 2 * 3 / (5 + 5)),
        ("?", "!", 0),
    ],
)
def test_text_similarity(one, other, expected):
    assert text_similarity(pl.Series([one, other]), np.array([0]), np.array([1])) == pytest.approx([expected])


@pytest.mark.parametrize("name", MODELS)
def test_tied_numbers_give_their_midpoint(name):
    claims = pl.DataFrame({"task": "t", "worker": ["a", "b"], "label": [10, 14]})
    assert getattr(mr_tbp, name)().fit_predict(claims)["t"] == 12


@pytest.mark.parametrize("name", MODELS)
def test_gold_teaches_whom_to_trust(name):
    claims = table(*((f"t{t}", w, f"{t}{'yes' if w == 'a' else 'no'}") for t in range(10) for w in "ab"))
    gold = pl.DataFrame({"task": [f"t{t}" for t in range(5)], "truth": [f"{t}yes" for t in range(5)]})
    assert getattr(mr_tbp, name)().fit_predict(claims, gold)["t9"] == "9yes"


@pytest.mark.parametrize("setting", [{"influence": 2}, {"scale": 0}, {"dampening": 0}, {"initial_trust": 1}])
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        mr_tbp.TruthFinder(**setting)
