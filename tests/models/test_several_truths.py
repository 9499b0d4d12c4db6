"""ltm and correlated."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import mr_tbp
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.engines.start import first_fit
from mr_tbp.models.parts import pairs
from mr_tbp.models.parts.candidates import Candidates
from mr_tbp.models.sources.correlated import Correlated
from tests.label_crowds import table
from tests.source_crowds import complementary_crowd, echoing_crowd, f1, listing_crowd, lists_crowd
from tests.support import block_of

MODELS = ["LTM", "Correlated"]
RECALL, FALSE_RATE = np.linspace(0.3, 0.9, 6), np.linspace(0.02, 0.2, 6)


def test_ltm_recovers_each_workers_rates():
    claims, _ = lists_crowd(*listing_crowd(RECALL, FALSE_RATE, tasks=2000, labels=20))
    workers = mr_tbp.LTM().fit(claims).workers_
    assert workers["recall"].to_numpy() == pytest.approx(RECALL, abs=0.03)
    assert workers["false_positive_rate"].to_numpy() == pytest.approx(FALSE_RATE, abs=0.02)


def test_ltm_worked_by_hand():
    # At the priors a claim multiplies the odds by 0.5 / 0.05, and a denial by 0.5 / 0.95.
    claims = table(("book", "a", "x"), ("book", "a", "y"), ("book", "b", "x"), ("book", "c", "x"))
    truths = mr_tbp.LTM(max_rounds=0).fit(claims).truths_.set_index("truth")["confidence"]
    assert (truths / (1 - truths)).to_dict() == pytest.approx({"x": 1000, "y": 10 / 1.9**2})


def test_coauthors_whom_most_sellers_leave_out_are_kept():
    rows = [(f"b{b}", f"first-only{n}", f"first{b}") for b in range(30) for n in range(4)]
    rows += [
        (f"b{b}", f"full{n}", f"{x}{b}") for b in range(30) for n in range(3) for x in ("first", "second")
    ]
    rows += [(f"b{b}", "careless", f"{x}{b}") for b in range(30) for x in ("first", "editor")]
    assert sorted(mr_tbp.LTM().fit_predict(table(*rows))["b7"]) == ["first7", "second7"]


@pytest.mark.parametrize("name", MODELS)
def test_gold_lists_are_returned_exactly(name):
    claims, _ = lists_crowd(*listing_crowd(RECALL, FALSE_RATE, tasks=50))
    gold = pl.DataFrame({"task": ["t1", "t1", "t2"], "truth": ["c0", "unclaimed", "c3"]})
    truths = getattr(mr_tbp, name)().fit(claims, gold).truths_.loc[["t1", "t2"]]
    assert truths["truth"].tolist() == ["c0", "unclaimed", "c3"]
    assert (truths["confidence"] == 1).all()


def test_a_task_with_nothing_probable_keeps_its_likeliest_fact():
    claims = table(*(("t", f"w{n}", f"answer{n}") for n in range(12)))
    truths = mr_tbp.LTM(max_rounds=0).fit(claims).truths_
    assert truths["tied"].tolist() == [True]
    assert truths["confidence"].item() < 0.5


@pytest.mark.parametrize(
    ("planted", "sign", "found"),
    [
        (echoing_crowd(good=5, echoes=3), "positive", [{"w5", "w6"}, {"w5", "w7"}, {"w6", "w7"}]),
        (complementary_crowd(pairs=2), "negative", [{"w0", "w1"}, {"w2", "w3"}]),
    ],
)
def test_planted_correlation_is_found_and_beats_independence(planted, sign, found):
    claims, truths = planted
    model = mr_tbp.Correlated()
    assert f1(model.fit_predict(claims), truths) > f1(mr_tbp.LTM().fit_predict(claims), truths) + 0.1
    listed = model.tables_["correlations"]
    assert set(listed["correlation"]) == {sign}
    assert set(map(frozenset, zip(listed["worker"], listed["other"], strict=True))) == set(
        map(frozenset, found)
    )


def test_independent_workers_are_left_independent():
    claims, truths = lists_crowd(*listing_crowd(RECALL, FALSE_RATE))
    model = mr_tbp.Correlated()
    assert f1(model.fit_predict(claims), truths) == pytest.approx(
        f1(mr_tbp.LTM().fit_predict(claims), truths), abs=0.01
    )
    assert model.tables_["correlations"].empty


def test_the_linear_sums_equal_plain_sums_over_facts_and_pairs():
    random = np.random.default_rng(1)
    block = block_of(lists_crowd(*listing_crowd(RECALL, FALSE_RATE, tasks=30, presence=0.7))[0])
    model, candidates = Correlated(), Candidates.of(block)
    start = first_fit(model, "categorical", ClaimSummary.of(block), block).parameters
    ties = random.permutation(start.shared["pairs"])
    gains, belief = random.normal(size=(len(ties), 2, 2, 2)), random.random(len(candidates))
    log_odds, counts, met = [], np.zeros_like(gains), np.zeros((len(block), 2))
    for j in range(len(block)):
        present = set(block.worker[block.starts[j] : block.starts[j + 1]])
        shared = [(p, a, b) for p, (a, b) in enumerate(ties) if {a, b} <= present]
        for c in range(*candidates.starts[j : j + 2]):
            said = [int(w in block.worker[slice(*candidates.claim_starts[c : c + 2])]) for w in range(6)]
            logs = np.log([1 - start.shared["share"], start.shared["share"]])
            logs += sum(start.workers["log_chance"][w, said[w]] for w in present)
            logs += sum({a: gains[p, said[b], said[a]] for p, a, b in reversed(shared)}.values())
            log_odds.append(logs[1] - logs[0])
            met[j] += 1 - belief[c], belief[c]
            for p, a, b in shared:
                counts[p, said[b], said[a]] += 1 - belief[c], belief[c]
    tied = replace(start, shared=start.shared | {"ties": ties, "gains": gains})
    assert model.judge(tied, block)[0] == pytest.approx(log_odds)
    assert pairs.counts(pairs.tally(ties, block, belief, met)) == pytest.approx(counts)
