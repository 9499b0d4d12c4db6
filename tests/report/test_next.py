import heapq
import io
from itertools import product

import numpy as np
import polars as pl
import pytest

from benchmarks.decisions import Market
from mr_tbp.errors import InputError
from mr_tbp.report.allocation import advise
from mr_tbp.report.outlook import _walk
from tests.folders import claims_of, fitted, saved, with_properties
from tests.label_crowds import label_crowd
from tests.support import crowd, mr_tbp_command


def extra(folder, budget):
    return dict(advise(folder, budget).tasks["task", "extra_claims"].rows())


def test_numbers_equal_buying_one_claim_at_a_time(tmp_path):
    results = fitted(crowd(tasks=200)[0].sample(fraction=0.6, seed=1), tmp_path, "tbp")
    tasks = {
        task: (sd**2 * n, n)
        for task, sd, n in results.tasks.select("task", "own_sd", "claims").collect().rows()
    }
    queue, bought = [(noise / (n + 1) - noise / n, task) for task, (noise, n) in tasks.items()], {}
    heapq.heapify(queue)
    for _ in range(333):
        task = heapq.heappop(queue)[1]
        bought[task] = bought.get(task, 0) + 1
        noise, n = tasks[task][0], tasks[task][1] + bought[task]
        if bought[task] < max(tasks[task][1], 3) + 3 * 333 // len(tasks):
            heapq.heappush(queue, (noise / (n + 1) - noise / n, task))
    assert extra(results, 333) == bought


def test_the_outlook_for_a_label_equals_every_sequence_of_claims():
    errors = _walk(np.log([1, 19]), 0.8, 0.2)

    def by_enumeration(leader, claims):
        chances = (np.prod(sequence) for sequence in product([0.8, 0.2], repeat=claims))
        return sum(min(leader * chance, (1 - leader) * 0.16**claims / chance) for chance in chances)

    assert errors[0, [0, 1, 3, 5]] == pytest.approx([by_enumeration(0.5, n) for n in (0, 1, 3, 5)])
    # One claim cannot overturn odds of 19, but it is a step towards several that can.
    assert by_enumeration(0.95, 1) == pytest.approx(0.05)
    assert 0.05 > errors[1, 1] > errors[1, 9] == pytest.approx(by_enumeration(0.95, 9))
    assert (np.diff(errors, 2) > -1e-12).all()


@pytest.mark.parametrize(
    ("model", "tasks"),
    [
        ("median", {"split": [10, 90, 45], "close": [70, 71, 70], "given": [0, 900], "blank": [None]}),
        ("majority", {"split": "xyxy", "close": "xxxx", "given": "xy", "blank": [None]}),
    ],
)
def test_order_of_need(tmp_path, model, tasks):
    gold = saved(tmp_path / "gold.csv", f"task,truth\ngiven,{tasks['given'][0]}\n")
    results = fitted(claims_of(**tasks), tmp_path, model, gold=gold)
    assert extra(results, 1) == {"blank": 1}
    assert list(extra(results, 4)) == ["blank", "split"]
    for budget in 2, 7, 1000, 10**12:
        bought = extra(results, budget)
        assert sum(bought.values()) == budget
        assert "given" not in bought


@pytest.mark.parametrize(
    ("model", "label"), [("mean", 7.5), ("tbp", 7.5), ("majority", "x"), ("consensus", "x")]
)
@pytest.mark.parametrize("claims", [1, 3])
def test_like_tasks_share_alike(tmp_path, model, label, claims):
    results = fitted(claims_of(**dict.fromkeys("abc", [label] * claims)), tmp_path, model)
    assert sorted(extra(results, 7).values()) == [2, 2, 3]


def test_one_wild_task_does_not_take_the_budget(tmp_path):
    claims = crowd(tasks=300)[0].cast(pl.String).vstack(claims_of(typo=[50, 5e9]))
    bought = extra(fitted(claims, tmp_path, "median"), 100)
    assert next(iter(bought.items())) == ("typo", 3)


def test_the_unit_of_a_property_does_not_matter(tmp_path):
    claims = crowd(tasks=40)[0].cast({"label": pl.Float64})
    both = with_properties(metres=claims, microns=claims.with_columns(pl.col("label") * 1e6))
    fitted(both, tmp_path, "mean")
    done = mr_tbp_command("next", tmp_path, "--budget", 60)
    advice = pl.read_csv(io.StringIO(done.stdout))
    assert advice.columns == ["task", "property", "extra_claims", "claims", "expected_fall"]
    assert advice.group_by("property").agg(pl.sum("extra_claims"))["extra_claims"].to_list() == [30, 30]
    assert "30 more claims on metres" in done.stderr


def test_ids_stay_text(tmp_path):
    fitted(claims_of(**{"=SUM(A1)": [1, 50], "-x7": [2, 60], "007": [3, 55]}), tmp_path, "mean")
    printed = mr_tbp_command("next", tmp_path, "--budget", 3).stdout.splitlines()
    assert {line.split(",")[0] for line in printed[1:]} == {"'=SUM(A1)", "-x7", "007"}


def test_all_gold_needs_nothing(tmp_path):
    results = fitted(
        claims_of(a="xy"), tmp_path, "majority", gold=saved(tmp_path / "g.csv", "task,truth\na,x\n")
    )
    with pytest.raises(InputError, match="gold"):
        advise(results, 5)


def test_following_the_advice_saves_claims(tmp_path):
    assert Market(*crowd(tasks=2000, per_task=24), tmp_path, model="tbp").saving(7, 4) > 0.1
    claims, truths, _ = label_crowd(2000, 60, per_task=20)
    assert Market(claims, truths, tmp_path, model="consensus").saving(5, 2) > 0.25
