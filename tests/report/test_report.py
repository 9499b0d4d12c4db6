import json
import re
from html import unescape
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from mr_tbp import catalog
from mr_tbp.report.allocation import advise
from mr_tbp.report.evaluation import evaluate
from mr_tbp.report.findings import who_needs_a_look
from mr_tbp.report.folder import Folder
from mr_tbp.report.page import page
from mr_tbp.report.summary import summary
from mr_tbp.results.shown import SHOWN_CLAIMS, SHOWN_TASKS, least_certain
from tests.folders import claims_of, fitted, saved, with_properties
from tests.hard_crowds import CROWDS
from tests.label_crowds import label_crowd
from tests.support import crowd, mr_tbp_command

SMALL_BLOCKS = {"runner_options": {"block_size": 40}}


def plain_alpha(claims, distance):
    units = [labels for labels in claims.group_by("task").agg("label")["label"].to_list() if len(labels) > 1]
    pooled = [label for labels in units for label in labels]

    def disagreement(labels):
        return sum(distance(*pair) for pair in permutations(labels, 2)) / (len(labels) - 1)

    return 1 - sum(map(disagreement, units)) / disagreement(pooled)


def words(html):
    return unescape(re.sub("(?s)<(script|style).*?</\\1>|<[^>]*>", " ", html))


def test_alpha_equals_its_definition(tmp_path):
    numbers = crowd(tasks=80)[0].sample(fraction=0.3, seed=0)
    labels = label_crowd(100)[0].sample(fraction=0.5, seed=0)
    interval, nominal = plain_alpha(numbers, lambda a, b: (a - b) ** 2), plain_alpha(labels, str.__ne__)
    shifted = numbers.with_columns(pl.col("label") + 10**9)
    for claims, model, expected in (shifted, "mean", interval), (labels, "majority", nominal):
        (part,) = fitted(claims, tmp_path, model, **SMALL_BLOCKS).parts
        assert part.agreement().alpha == pytest.approx(expected, abs=1e-8)
    others = labels.filter(pl.col("label") != "c0")
    mixed = with_properties(a=numbers.cast(pl.String), b=labels, c=others)
    parts = fitted(mixed, tmp_path, "crh", **SMALL_BLOCKS).parts
    expected = [interval, nominal, plain_alpha(others, str.__ne__)]
    assert [part.agreement().alpha for part in parts] == pytest.approx(expected)


def test_repeating_a_claim_is_not_agreement(tmp_path):
    claims = claims_of(a="xy", b="yy", c="xx", alone="x")
    repeated = pl.concat([claims, *[claims.filter(worker="w0")] * 3])
    assert fitted(repeated, tmp_path, "majority").parts[0].agreement().alpha == pytest.approx(4 / 9)


@pytest.mark.parametrize("model", ["median", "majority"])
def test_the_least_certain_are_exact_for_any_block_size(tmp_path, model):
    claims = crowd(tasks=300)[0] if model == "median" else label_crowd(300)[0]
    for plan in {}, SMALL_BLOCKS:
        tasks = fitted(claims, tmp_path, model, **plan).tasks.collect()
        kept = least_certain(tasks.drop_nulls("shown"))
        doubt = -pl.col("sd") if model == "median" else pl.col("confidence")
        assert kept["task"].equals(tasks.sort(doubt, "task").head(SHOWN_TASKS)["task"])
        for task, shown in kept["task", "shown"].rows():
            given = claims.filter(task=task)["worker", "label"].rows()
            assert sorted(map(tuple, json.loads(shown))) == sorted(given)


def test_a_huge_task_keeps_few_claims(tmp_path):
    tasks = fitted(claims_of(a=range(5000)), tmp_path, "median").tasks.collect()
    values = [value for _, value in json.loads(tasks["shown"].item())]
    assert (len(values), values[0], values[-1]) == (SHOWN_CLAIMS, 0, 4999)


def test_gold_shows_an_error_that_the_crowd_shares(tmp_path):
    claims, truths = crowd(tasks=300)
    claims = claims.with_columns(pl.col("label") + 50)
    fitted(claims, tmp_path, "tbp-paper")
    assert "Not checked against gold" in summary(tmp_path)
    results = fitted(claims, tmp_path, "tbp-paper", gold=truths["task", "truth"].head(40))
    (part,) = evaluate(results)["parts"]
    tasks, scores = part["tasks"], part["scores"]
    # This model copies the gold, which must not pass for accuracy.
    assert (tasks, list(scores)) == (40, ["mean", "median"])
    assert scores["median"]["bias"] == pytest.approx(50, abs=6)
    assert "on 40 gold tasks, for the plain median" in summary(tmp_path)
    assert "too high on average" in summary(tmp_path)


def test_the_default_is_scored_without_each_task_s_own_gold(tmp_path):
    claims, truths = crowd(tasks=1000)
    results = fitted(claims, tmp_path, "tbp", gold=truths["task", "truth"].head(200))
    assert 0.4 < evaluate(results)["parts"][0]["scores"]["tbp"]["ratio"] < 1


def test_a_planted_spammer_is_named_in_both(tmp_path):
    claims = crowd(tasks=1000, workers=30)[0]
    guess = pl.Series(np.random.default_rng(0).integers(100, size=len(claims)))
    claims = claims.with_columns(label=pl.when(worker="w7").then(guess).otherwise("label"))
    results = fitted(claims, tmp_path, "tbp")
    for text in summary(tmp_path), words(page(results)):
        assert "1 of 30 workers flagged" in text
        assert "w7 (random)" in text


def test_wild_claims_are_told_from_disagreement(tmp_path):
    claims = crowd(tasks=300)[0]
    fitted(claims.with_columns(pl.col("label").shuffle(0)), tmp_path, "median")
    assert "little more than by chance" in summary(tmp_path)
    fitted(claims.cast(pl.String).vstack(claims_of(typo=[50, 51, 5e9])), tmp_path, "median")
    assert "Wild claims sink alpha to 0.00" in summary(tmp_path)
    typos = pl.when(pl.int_range(pl.len()) % 31 == 0).then(10**6).otherwise("label")
    fitted(claims.with_columns(label=typos), tmp_path, "tbp")
    assert "gives them little weight" in summary(tmp_path)


def test_agreement_on_a_common_answer_is_not_skill(tmp_path):
    fitted(claims_of(a="xxxxx", b="xxxxx", c="xxxxx", d="xxxxy"), tmp_path, "majority")
    assert "90% of pairs agree, but mostly as one answer is so common (alpha 0.00)" in summary(tmp_path)


def test_copiers_are_named(tmp_path):
    claims = label_crowd(400, 8, classes=10, per_task=6, skill=(0.5, 0.8))[0]
    copies = claims.filter(worker="w3").sample(fraction=0.8, seed=0).with_columns(worker=pl.lit("echo"))
    results = fitted(claims.vstack(copies), tmp_path, "accu-copy")
    assert re.search(r"echo \(from w3\)|w3 \(from echo\)", summary(tmp_path))
    assert "Probable copiers" in page(results)


def test_trouble_leads_the_findings(tmp_path):
    claims = crowd(tasks=100)[0].cast(pl.String).vstack(claims_of(blank=[None]))
    results = fitted(claims, tmp_path, "tbp-paper", max_rounds=1)
    for text in summary(tmp_path), words(page(results).partition("</nav>")[0]):
        assert "did not converge in 1 round" in text
        assert "1 task with no claim" in text


AWKWARD = {
    "one claim": claims_of(a=[7.5]),
    "unanimous": claims_of(a=[0, 0], b=[0, 0], blank=[None]),
    "wild": claims_of(a=[1e25, 3, 4], b=[-2, 1e-9, 5], c=[1e9 + 0.5, 1e9]),
}


@pytest.mark.parametrize("model", [name for name, e in catalog.MODELS.items() if "pairwise" not in e.kinds])
def test_every_model_gives_findings_and_advice(tmp_path, model):
    kind = next(kind for kind in catalog.MODELS[model].kinds if kind != "mixed")
    ordinary = crowd(tasks=60)[0] if kind == "numeric" else label_crowd(60)[0]
    for claims in ordinary, *AWKWARD.values():
        if kind == "ordinal":
            claims = claims.with_columns(pl.col("label").rank("dense"))
        text = claims.select("task", text="task").unique() if model == "faitcrowd" else None
        results = fitted(claims, tmp_path, model, kind=kind, task_text=text)
        html = page(results)
        assert not re.search(r"\b(nan|inf|None)\b", html + summary(tmp_path))
        assert "The least certain tasks" in html
        assert advise(results, 11).tasks["extra_claims"].sum() == 11


@pytest.mark.parametrize("model", ["consensus", "ltm", "crh"])
def test_gold_labels(tmp_path, model):
    claims, truths, _ = label_crowd(120)
    if model == "crh":
        numbers, known = (frame.cast(pl.String) for frame in crowd(tasks=120))
        claims = with_properties(a=claims, b=numbers)
        truths = with_properties(a=truths, b=known.drop("level")).sort("task")
    gold, truth = tmp_path / "gold.csv", tmp_path / "truth.csv"
    truths.head(40).write_csv(gold)
    truths.write_csv(truth)
    results = fitted(claims, tmp_path / "out", model, gold=gold)
    evaluation = evaluate(results, truth)
    assert (evaluation["scored"], evaluation["left_out"]["given_as_gold"]) == (len(truths) - 40, 40)
    assert "Not checked" not in summary(results.path) + page(results)
    assert set(advise(results, 500).tasks["task"]).isdisjoint(truths["task"].head(40))


@pytest.mark.parametrize("model", ["tbp", "consensus"])
def test_a_job_runner_gives_the_same_findings(tmp_path, model):
    (crowd(tasks=200) if model == "tbp" else label_crowd(200))[0].write_csv(claims := tmp_path / "claims.csv")
    texts = []
    for runner in "embedded", "inline":
        results = fitted([claims], tmp_path / "out", model, runner=runner, runner_options={"block_size": 300})
        texts.append(summary(results.path) + words(page(results)).partition("The least certain")[2][:1000])
    assert texts[0] == texts[1]


def test_the_page_does_not_grow_with_workers_or_their_names(tmp_path):
    claims = crowd(tasks=3000, workers=20_000)[0].with_columns(pl.col("task", "worker") + "&" * 300)
    assert len(page(fitted(claims, tmp_path, "tbp", max_rounds=2)).encode()) < 5_000_000


def test_the_summary_holds_no_terminal_codes(tmp_path):
    fitted(with_properties(**{"a\x1b[2Jb": claims_of(a=[1.5, 2])}), tmp_path, "mean")
    assert "a [2Jb: 1 answer" in summary(tmp_path)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_the_commands_need_only_the_folder(tmp_path, form):
    claims, truths = crowd(tasks=200)
    claims.write_csv(source := tmp_path / "claims.csv")
    truths.write_csv(truth := tmp_path / "truth.csv")
    done = mr_tbp_command("fit", source, "-o", tmp_path / "out", "--format", form)
    assert summary(tmp_path / "out") in done.stderr
    mr_tbp_command("predict", source, "--from", tmp_path / "out", "-o", tmp_path / "again")
    source.unlink()
    for folder in tmp_path / "out", tmp_path / "again":
        assert mr_tbp_command("report", folder, "--truth", truth).stdout == f"{folder / 'report.html'}\n"
        assert "(RMSE) on 200 known tasks" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_stream_has_workers_but_no_truths(tmp_path):
    crowd(tasks=200)[0].write_csv(tmp_path / "claims.csv")
    mr_tbp_command("stream", tmp_path / "claims.csv", "-o", tmp_path / "out")
    text = words(page(Folder(tmp_path / "out")))
    assert "Noise against bias" in text
    assert "mr-tbp predict" in text
    assert "mr-tbp predict" in mr_tbp_command("next", tmp_path / "out", "--budget", 5, status=2).stderr


def test_only_an_earlier_report_is_replaced(tmp_path):
    fitted(claims_of(a=[1.5, 2]), tmp_path, "mean")
    for _ in range(2):
        mr_tbp_command("report", tmp_path)
    own = saved(tmp_path / "report.html", "my notes")
    assert "not a report" in mr_tbp_command("report", tmp_path, status=2).stderr
    assert own.read_text() == "my notes"


def test_groups_and_accuracy_on_gold_are_shown(tmp_path):
    alike = CROWDS["four_models_five_people"](np.random.default_rng(0))
    folder = fitted(alike.claims, tmp_path, "consensus", gold=alike.gold(40))
    assert "4 workers in 1 group share their mistakes" in summary(tmp_path)
    shown = " ".join(words(page(folder)).split())
    right = np.mean((alike.label == alike.truth[alike.task])[(alike.task < 40) & (alike.worker == 8)])
    assert f" 8 40 {right:.0%} " in shown
    assert "1 4 0 , 1 , 2 , 3" in shown


def test_a_worker_with_a_row_per_property_is_one_worker():
    workers = {"worker": list("aab"), "property": list("xyx"), "claims": [30, 30, 40]}
    workers = pl.DataFrame(workers | {"flag": ["random", "noisy", None]})
    finding = who_needs_a_look(SimpleNamespace(lazy_workers=workers.lazy(), run={}))
    assert finding.headline == "1 of 2 workers flagged, with 60% of the claims."
    assert finding.notes == ["Look at the work of a on x (random), a on y (noisy)."]
    misfit = SimpleNamespace(
        lazy_workers=workers[2:].lazy(), run={"learned": {"by_property": {"x": {"fits": False}}}}
    )
    assert "does not fit" in who_needs_a_look(misfit).headline
