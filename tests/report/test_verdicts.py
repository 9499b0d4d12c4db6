"""A verdict says only what the known truths show of the model's own answers."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mr_tbp import catalog
from mr_tbp.api.comparing import compare
from mr_tbp.errors import InputError
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.write.encode import encode
from mr_tbp.report.analysis import analysis_of
from mr_tbp.report.checks import to_check
from mr_tbp.report.evaluation import as_text, evaluate
from mr_tbp.report.folder import Folder
from mr_tbp.report.page import page
from mr_tbp.report.summary import summary
from mr_tbp.report.words import between
from mr_tbp.results.tables import worker_results
from tests.folders import claims_of, fitted, saved, with_properties
from tests.label_crowds import label_crowd
from tests.support import crowd


def test_the_sheet_to_check_is_blank_and_is_refused_until_it_is_filled(tmp_path):
    claims = with_properties(size=claims_of(a=[1.5, 2.5]))
    sheet = encode(to_check(fitted(claims, tmp_path, "median"), 5), "csv").decode()
    assert sheet == "task,property,truth\na,size,\n"
    assert "--check 1," in summary(fitted(claims_of(a=[1.5, 2.5]), tmp_path, "median").path)
    with pytest.raises(InputError, match="truth"):
        fitted(claims, tmp_path, "median", gold=saved(tmp_path / "gold.csv", sheet))


def test_known_classes_must_share_a_label_with_the_claims(tmp_path):
    claims, truths, _ = label_crowd(60)
    foreign = truths.with_columns(truth=pl.lit("3"))
    for use in (
        lambda: fitted(claims, tmp_path, "majority", gold=foreign),
        lambda: evaluate(fitted(claims, tmp_path, "majority"), foreign),
        lambda: compare(claims, ReadOptions(), foreign, models=["majority"]),
    ):
        with pytest.raises(InputError, match="is a label of any claim"):
            use()
    open_answers = claims.with_columns(label=pl.col("label") + pl.col("task"))
    assert fitted(open_answers, tmp_path, "majority", gold=foreign.head(3)).run["gold_tasks"] == 3


def test_the_vote_s_score_gives_no_verdict_on_another_model(tmp_path):
    claims, truths, _ = label_crowd(200, classes=2, per_task=9, skill=(0.8, 0.9))
    results = fitted(claims, tmp_path, "truthfinder", gold=truths.head(100))
    assert "No verdict, as the gold cannot score this model." in summary(tmp_path)
    assert "are wrong" not in summary(tmp_path)
    assert "only other known truths can score it" in as_text(evaluate(results))
    assert "Fit to use" in summary(fitted(claims, tmp_path, "majority", gold=truths.head(100)).path)


def test_fifteen_right_answers_bound_the_error_and_leave_the_verdict_open(tmp_path):
    truths = {f"t{n}": "xy"[n % 2] for n in range(115)}
    claims = claims_of(**{task: truth * 3 for task, truth in truths.items()})
    text = summary(fitted(claims, tmp_path, "majority", gold=dict(list(truths.items())[:15])).path)
    assert "Of the 100 without gold, up to 20 (20%) are wrong." in text
    assert "No verdict yet" in text


def test_compare_lists_the_vote_once():
    claims, truths, _ = label_crowd(60)
    (part,) = compare(claims, ReadOptions(), truths, models=["majority", "dawid-skene"])["parts"]
    assert {row["model"] for row in part["models"]} == {"majority", "dawid-skene"}
    assert part["baseline"] == "majority"


@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_the_workers_table_is_read_back_exactly_unless_it_was_edited(tmp_path, kind):
    claims, truths = (crowd(tasks=60) if kind == "numeric" else label_crowd(60))[:2]
    odd = dict(zip(claims["worker"].unique().sort(), ["007", "=1+1", 'a,"b"\nc', "1e3"], strict=False))
    claims = claims.with_columns(pl.col("worker").replace(odd))
    results = fitted(claims, tmp_path, catalog.DEFAULTS[kind], gold=truths["task", "truth"].head(10))
    assert set(odd.values()) <= set(results.workers["worker"])
    assert "fit" not in vars(results)
    assert_frame_equal(results.workers, worker_results(results.fit), check_dtypes=False)
    saved(tmp_path / "workers.csv", "worker,claims\nsomeone,1\n")
    assert_frame_equal(Folder(tmp_path).workers, results.workers, check_dtypes=False)


def test_an_interval_on_a_log_scale_is_given_in_multiples_of_the_answer(tmp_path):
    claims = crowd(tasks=60)[0].with_columns((pl.col("label") / 20).exp())
    results = fitted(claims, tmp_path, "tbp", settings={"scale": "log"})
    ends = results.tasks.select((pl.col("low", "high") / pl.col("truth")).median()).collect().row(0)
    assert f"typically {between(*ends)} times the answer" in summary(tmp_path)


def test_a_ranking_says_why_its_gold_is_not_scored(tmp_path):
    rows = [(f"w{n}", *pair, pair[0]) for n in range(3) for pair in ("ab", "bc", "ac")]
    claims = pl.DataFrame(rows, ["worker", "left", "right", "label"], orient="row")
    results = fitted(claims, tmp_path, gold={"a": 2.0, "b": 1.0})
    assert "3 pairs" in page(results)
    with pytest.raises(InputError, match="was told its gold items' order"):
        analysis_of(results).evaluate()


def test_tags_are_scored_by_the_answers_that_they_would_have_without_gold(tmp_path):
    claims = claims_of(a=['["x", "y"]'] * 3, b=['["x"]'] * 3, c=["[]"] * 3, d=['["y"]'] * 3)
    gold = pl.DataFrame({"task": list("abc"), "truth": ['["x"]', '["x"]', '["y"]']})
    results = fitted(claims, tmp_path, "tags", gold=gold)
    (part,) = evaluate(results)["parts"]
    assert part["scores"]["tags"] == pytest.approx({"precision": 2 / 3, "recall": 2 / 3, "f1": 2 / 3})
    assert "An F1 of 0.667 on 3 gold tasks (" in summary(tmp_path)
    assert "Error against gold" in page(results)
