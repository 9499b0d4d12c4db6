"""Verdicts, the published figure, `next --check`, `compare` and `--since`."""

import io
import json

import numpy as np
import polars as pl
import pytest

from mr_tbp.api.comparing import compare
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.report import charts
from mr_tbp.report.checks import to_check
from mr_tbp.report.evaluation import as_text, evaluate
from mr_tbp.report.folder import Folder
from mr_tbp.report.intervals import Losses, Slope, powered_mean, share_interval, versus
from mr_tbp.report.page import page
from mr_tbp.report.views import views_of
from mr_tbp.report.words import between, whole
from mr_tbp.results import kept
from tests.folders import claims_of, fitted, with_properties
from tests.label_crowds import label_crowd
from tests.report.test_report import words
from tests.support import crowd, mr_tbp_command


def cards(*arguments):
    return " ".join(words(page(*arguments).partition("</nav>")[0]).split())


def right(*runs):
    """Of right and wrong answers in turn."""
    amount = np.repeat(1.0 - np.arange(len(runs)) % 2, runs)
    return Losses(amount, np.ones(len(amount)))


def test_intervals_and_tests_equal_the_textbook_s():
    assert share_interval(right(8, 2)) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert share_interval(right(10)) == pytest.approx((0.7225, 1), abs=1e-4)
    # The sign test's two-sided p is 0.06 for five wins and no loss, and 0.008 for eight.
    assert versus(right(50), right(45, 5), 1) == "unclear"
    assert (versus(right(50), right(42, 8), 1), versus(right(42, 8), right(50), 1)) == ("better", "worse")
    assert versus(right(50), right(42, 8), 1, rivals=20) == "unclear"
    # The answers run 1 low, and the others' mean is 10.
    assert powered_mean(np.arange(1.0, 5), np.arange(4.0), np.array([9.0, 11]), Slope(1, 5), 0) == (11, 0)


def test_the_measured_error_gives_the_verdict(tmp_path):
    claims, truths, _ = label_crowd(300, classes=2, per_task=9, skill=(0.6, 0.9))
    results = fitted(claims, tmp_path, "consensus")
    assert "Not checked" in cards(results)
    assert "Fit to use" in cards(results, evaluate(results, truths))
    assert "Too few known truths" in cards(results, evaluate(results, truths.head(5)))
    flipped = evaluate(results, truths.with_columns(pl.col("truth").replace({"c0": "c1", "c1": "c0"})))
    text, wrong = (
        cards(results, flipped),
        300 - round(300 * flipped["parts"][0]["scores"]["consensus"]["accuracy"]),
    )
    assert all(part in text for part in ("Do not use", "swapped", f"about {wrong} ("))
    assert "may be wrong" not in text
    assert "expected share of wrong" not in page(results, flipped)


def test_each_property_keeps_its_warning_and_its_workers(tmp_path):
    numbers, known = crowd(tasks=100, workers=20)
    low = numbers.with_columns(pl.col("label") - 200).cast(pl.String)
    results = fitted(with_properties(heat=low, sky=label_crowd(100)[0]), tmp_path, "crh")
    evaluation = evaluate(results, with_properties(heat=known["task", "truth"]))
    text = words(page(results, evaluation))
    assert "too low on average" in cards(results, evaluation)
    assert "cannot flag workers" in text
    assert all(f"Furthest from the answers: {name}" in text for name in ("heat", "sky"))


@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_the_published_figure_covers_and_beats_gold_alone(tmp_path, kind):
    claims, truths = (crowd(tasks=400) if kind == "numeric" else label_crowd(400))[:2]
    if kind == "numeric":
        claims, true = claims.with_columns(pl.col("label") + 30), truths["truth"].mean()
    else:
        true = (truths["truth"] == "c0").mean()
    results, found = fitted(claims, tmp_path, kind=kind), []
    for seed in range(60):
        known = truths.select("task", known="truth").sample(50, seed=seed)
        figures = views_of(results, known)[0].measured["figures"]
        each = next(each for each in figures if each.get("label", "c0") == "c0")
        found.append(
            (each["low"] <= true <= each["high"], (each["high"] - each["low"]) / np.ptp(each["known_alone"]))
        )
        total = sum(each["estimate"] for each in figures)
        assert total == pytest.approx(401 * each["estimate"] if kind == "numeric" else 1)
    covered, width = np.mean(found, axis=0)
    assert covered >= 0.9
    assert width < 0.8
    chosen = truths["task", "truth"].sort("truth").head(50)
    assert "not drawn at random" in as_text(evaluate(results, chosen))


def test_every_task_is_as_likely_to_be_checked_and_the_draws_vary_less(tmp_path):
    claims, truths = crowd(tasks=110)
    results = fitted(claims, tmp_path, "median", gold=truths["task", "truth"].head(10))
    draws = [truths.join(to_check(results, 30, seed), on="task", how="semi") for seed in range(200)]
    assert {draw["task"].n_unique() for draw in draws} == {30}
    times = pl.concat(draws)["task"].value_counts()
    assert set(times["task"]) == set(truths["task"][10:])
    assert np.abs(times["count"].to_numpy() - 60.0).max() < 4 * (200 * 0.3 * 0.7) ** 0.5
    at_random = truths["truth"].std() * (1 / 30 - 1 / 100) ** 0.5
    assert np.std([draw["truth"].mean() for draw in draws]) < at_random / 2


def test_checked_tasks_become_gold(tmp_path):
    claims, truths, _ = label_crowd(200)
    fitted(claims, tmp_path, "consensus")
    asked = pl.read_csv(io.StringIO(mr_tbp_command("next", tmp_path, "--check", 20).stdout))
    asked.update(truths, on="task").write_csv(gold := tmp_path / "gold.csv")
    assert evaluate(fitted(claims, tmp_path, "consensus", gold=gold))["scored"] == 20


def test_compare_hides_the_gold(tmp_path):
    claims, truths, _ = label_crowd(200, classes=2)
    # Truths that the claims say nothing of: a fit that saw them would get them all right.
    gold = truths.with_columns(pl.col("truth").shuffle(1))
    (part,) = compare(claims, ReadOptions(), gold, models=["consensus", "dawid-skene"])["parts"]
    assert {row["model"] for row in part["models"]} == {
        "consensus",
        "consensus --gold",
        "dawid-skene",
        "vote",
    }
    assert all(0.35 < row["score"] < 0.65 for row in part["models"])


def test_compare_finds_what_gold_corrects(tmp_path):
    claims, truths = crowd(tasks=100)
    claims.with_columns(pl.col("label") + 30).write_csv(source := tmp_path / "claims.csv")
    truths.write_csv(gold := tmp_path / "gold.csv")
    done = mr_tbp_command("compare", source, "--gold", gold, "--model", "tbp", "--model", "mean", "--json")
    (part,) = json.loads(done.stdout)["parts"]
    assert (part["recommended"], part["models"][0]["versus_baseline"]) == ("tbp --gold", "better")
    means = claims.group_by("task").agg(pl.mean("label") + 30).join(truths, on="task")
    rmse = ((means["label"] - means["truth"]) ** 2).mean() ** 0.5
    assert next(row["score"] for row in part["models"] if row["model"] == "mean") == pytest.approx(rmse)


def test_since_names_the_changed_answers_and_workers(tmp_path):
    claims = label_crowd(400, 10)[0]
    lazy = claims.with_columns(label=pl.when(worker="w3").then(pl.lit("c0")).otherwise("label"))
    old, new = (fitted(each, tmp_path / name, "consensus") for name, each in (("a", claims), ("b", lazy)))
    both = old.tasks.join(new.tasks, on="task").collect()
    text = cards(new, None, old)
    assert f"{(both['truth'] != both['truth_right']).sum()} of the 400 answers in both runs changed" in text
    assert "1 of the 10 workers in both runs clearly changed: w3." in text
    before = fitted(claims_of(a=[1.0, 1.2], b=[5.0, 5.2], gone=[1.5]), tmp_path / "c", "mean")
    after = fitted(claims_of(a=[1.0, 1.21], b=[9.0, 9.2]), tmp_path / "d", "mean")
    assert "1 of the 2 answers in both runs changed" in cards(after, None, before)
    assert "0 tasks new, and 1 gone" in cards(after, None, before)


def test_votes_and_confusion_are_exact(tmp_path):
    results = fitted(claims_of(a="x" * 51 + "y" * 50, b="zzzx"), tmp_path, "majority")
    text = " ".join(words(page(results)).split())
    assert "x 51 votes y 50 votes" in text
    assert "x with y (98%); x with z (2%)" in text


def test_a_large_run_keeps_one_sample_of_claims_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(kept, "KEPT_CLAIMS", 500)
    claims, samples = label_crowd(400)[0], []
    for plan in {}, {"runner_options": {"block_size": 40}}:
        results = fitted(claims, tmp_path, "majority", **plan)
        samples.append(views_of(results)[0].claims["task", "worker", "label"].sort("*"))
    assert samples[0].equals(samples[1])
    assert samples[0].equals(claims.join(samples[0], on="task", how="semi").sort("*"))
    assert 350 < len(samples[0]) < 650
    assert "Only the least certain tasks have their claims" in page(results)


def test_a_folder_without_kept_claims_gives_a_report(tmp_path):
    fitted(claims_of(a="x" * 51 + "y" * 50), tmp_path, "majority")
    pl.read_parquet(details := tmp_path / "details.parquet").drop(kept.KEPT).write_parquet(details)
    assert "about 50%" in page(Folder(tmp_path))


def test_numbers_and_ids_are_shown_truly():
    assert between(51.50712, 51.50748) == "51.50712 to 51.50748"
    values = np.append(np.linspace(0, 10, 99), 5000)
    assert "Off the chart: 1 task up to 5000" in charts.histogram(values, charts.Axis.around("", values))
    assert len({whole("a" * 2000 + middle + "z" * 2000) for middle in "xy"}) == 2
    assert whole("👩\u200d🔬 می\u200cخواهم\u202e\n") == "👩\u200d🔬 می\u200cخواهم  "


@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_with_every_truth_known_or_gold_the_figure_is_exact(tmp_path, kind):
    claims, truths = (crowd(tasks=60) if kind == "numeric" else label_crowd(60))[:2]
    truths = truths["task", "truth"].sort("truth")
    each = evaluate(fitted(claims, tmp_path, kind=kind, gold=truths.head(20)), truths)["parts"][0]["figures"][
        0
    ]
    true = (truths["truth"] == each["label"] if "label" in each else truths["truth"]).mean()
    assert [each["low"], each["high"], *each["known_alone"]] == pytest.approx([true] * 4)


def test_one_right_answer_does_not_replace_the_model_s_estimate(tmp_path):
    results = fitted(label_crowd(200)[0], tmp_path, "consensus")
    assert "may be wrong" in cards(
        results, evaluate(results, results.tasks.select("task", "truth").head(1).collect())
    )
