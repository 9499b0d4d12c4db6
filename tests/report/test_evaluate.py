import json

import pytest

from mr_tbp.errors import InputError
from mr_tbp.report.evaluation import evaluate
from tests.folders import claims_of, fitted, saved, with_properties
from tests.support import mr_tbp_command

NUMBERS = claims_of(a=[10, 11, 18], b=[20, 22], blank=[None], unknown=[5.5], given=[30, 40])


def test_numbers_worked_on_paper(tmp_path):
    fitted(NUMBERS, tmp_path, "mean", gold=saved(tmp_path / "gold.csv", "task,truth\ngiven,1\n"))
    truth = saved(tmp_path / "truth.csv", "task,truth\na,1\nb,22\nblank,1\ngiven,1\nabsent,1\nlost,2\n")
    result = json.loads(mr_tbp_command("evaluate", tmp_path, truth, "--json").stdout)
    assert result["left_out"] == {
        "given_as_gold": 1,
        "without_claims": 1,
        "not_in_results": 2,
        "not_in_truth_file": 1,
    }
    # The means miss by 12 and -1, the medians by 10 and -1. Student's intervals are 13 ± 10.8 and 21 ± 12.7.
    scores = result["parts"][0]["scores"]
    mean = {"rmse": 72.5**0.5, "ratio": (145 / 101) ** 0.5, "mae": 6.5, "bias": 5.5, "coverage": 0.5}
    assert scores["mean"] == pytest.approx(mean)
    assert scores["median"] == pytest.approx({"rmse": 50.5**0.5, "ratio": 1, "mae": 5.5, "bias": 4.5})
    text = mr_tbp_command("evaluate", tmp_path, truth).stdout
    assert text.splitlines()[2].split()[:6] == ["mean", "8.515", "1.198", "6.5", "5.5", "50.0%"]
    assert "2 tasks in the truth file but not in the results" in text


def test_ids_are_text(tmp_path):
    results = fitted(claims_of(**{"007": [1.5], "7": [2.5], "NA": [3.5], "=a(1)": [4.5]}), tmp_path, "median")
    result = evaluate(
        results, saved(tmp_path / "truth.csv", "task,truth\n7,2.5\nNA,3.5\n007,1.5\n=a(1),4.5\n")
    )
    assert (result["scored"], result["parts"][0]["scores"]["median"]["rmse"]) == (4, 0)


def test_labels_beside_the_vote(tmp_path):
    results = fitted(claims_of(a="xxy", b="yyyx", c="z", d="xxxx"), tmp_path, "majority")
    result = evaluate(results, saved(tmp_path / "truth.csv", "task,truth\na,y\nb,y\nc,z\n"))
    scores = result["parts"][0]["scores"]
    assert scores["majority"] == pytest.approx({"accuracy": 2 / 3, "confidence": (2 / 3 + 3 / 4 + 1) / 3})
    assert scores["vote"] == pytest.approx({"accuracy": 2 / 3})


@pytest.mark.parametrize(("model", "vote"), [("majority", (1, 1 / 2, 2 / 3)), ("ltm", (3 / 4, 3 / 4, 3 / 4))])
def test_several_truths(tmp_path, model, vote):
    # Half the workers or more claim x and y for a, and x and z for b.
    claims = claims_of(a="xxx", b="xxxx").vstack(claims_of(a="yy", b="zzq"))
    results = fitted(claims, tmp_path, model)
    result = evaluate(results, saved(tmp_path / "truth.csv", "task,truth\na,x\na,y\nb,x\nb,q\n"))
    scores = result["parts"][0]["scores"]
    assert tuple(scores["vote"].values()) == pytest.approx(vote)
    given = {(task, label) for task, label in results.tasks.select("task", "truth").collect().rows()}
    right = len(given & {("a", "x"), ("a", "y"), ("b", "x"), ("b", "q")})
    assert (scores[model]["precision"], scores[model]["recall"]) == (right / len(given), right / 4)


def test_each_property_is_scored_in_its_own_way(tmp_path):
    claims = with_properties(
        heat=claims_of(a=[9, 10, 110], b=[20, 21, 25]), sky=claims_of(a=["sun", "sun", "7"], b=["fog"] * 3)
    )
    results = fitted(claims, tmp_path, "crh")
    rows = "task,property,truth\na,heat,13\nb,heat,25\na,sky,sun\nb,sky,sun\n"
    heat, sky = evaluate(results, saved(tmp_path / "truth.csv", rows))["parts"]
    assert (heat["property"], heat["scores"]["median"]["mae"], heat["scores"]["mean"]["mae"]) == (
        "heat",
        3.5,
        16.5,
    )
    assert (sky["property"], sky["scores"]["crh"]["accuracy"]) == ("sky", 0.5)
    with pytest.raises(InputError, match="'a / heat' is 'warm'"):
        evaluate(results, saved(tmp_path / "truth.csv", rows.replace("13", "warm")))


def test_mistakes_are_named(tmp_path):
    truth = saved(tmp_path / "truth.csv", "task,truth\nA,1\n")
    assert "not the output folder" in mr_tbp_command("evaluate", tmp_path, truth, status=2).stderr
    gold = saved(tmp_path / "gold.csv", "task,truth\na,1\n")
    fitted(NUMBERS, tmp_path, "mean", gold=gold)
    assert "is 'A' spelled" in mr_tbp_command("evaluate", tmp_path, truth, status=2).stderr
    assert "as gold" in mr_tbp_command("evaluate", tmp_path, gold, status=2).stderr
    assert "none.csv" in mr_tbp_command("evaluate", tmp_path, tmp_path / "none.csv", status=2).stderr
    saved(tmp_path / "details.parquet", "cut off")
    assert "damaged" in mr_tbp_command("evaluate", tmp_path, truth, status=2).stderr
