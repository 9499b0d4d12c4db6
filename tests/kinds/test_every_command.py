"""Ratings, tags and text go through every command, and every runner gives the same."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

import mr_tbp
from mr_tbp.cli import cli
from tests.answer_crowds import claims_of, rating_crowd, tag_crowd, text_crowd


def invoke(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


KINDS = {
    "ordinal": (mr_tbp.Ratings, rating_crowd, "task,truth,mean,sd,low,high,confidence,claims"),
    "multilabel": (mr_tbp.Tags, tag_crowd, "task,truth,confidence,claims"),
    "text": (mr_tbp.Transcripts, text_crowd, "task,truth,confidence,claims"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_runners_blocks_and_row_order_change_nothing(kind):
    model, crowd, _ = KINDS[kind]
    claims, truth = crowd(80)
    gold, rounds = truth[:20].explode(), {"max_rounds": 2, "tol": 0}
    embedded = model(**rounds).fit(claims, gold)
    inline = model(runner="inline", runner_options={"block_size": 150}, **rounds)
    inline.fit(claims.sample(frac=1, random_state=0), gold)
    ours, theirs = (each.truths_.sort_values(["task", "truth"]) for each in (embedded, inline))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-6)
    pd.testing.assert_frame_equal(embedded.workers_, inline.workers_, rtol=1e-6)


@pytest.mark.parametrize("gold", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_command(kind, gold, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    claims, truth = KINDS[kind][1](60)
    pd.concat([claims, claims_of(("open", None, None))]).to_json("claims.jsonl", orient="records", lines=True)
    for name, part in ("gold", truth[:20]), ("truth", truth):
        part.explode().rename("truth").rename_axis("task").to_csv(f"{name}.csv")

    def run(*arguments):
        result = invoke(*arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    told = ["--type", kind] * (kind != "multilabel") + ["--gold", "gold.csv"] * gold
    run("fit", "claims.jsonl", "-o", "out", *told)
    truths = pd.read_csv("out/truths.csv")
    assert ",".join(truths.columns) == KINDS[kind][2]
    assert json.loads(run("evaluate", "out", "truth.csv", "--json"))["scored"] == 60 - 20 * gold
    run("report", "out")
    run("report", "out", "--truth", "truth.csv")
    assert "open,1," in run("next", "out", "--budget", "1")
    run("predict", "claims.jsonl", "--from", "out", "-o", "again")
    again = pd.read_csv("again/truths.csv")
    pd.testing.assert_frame_equal(
        *(x[~x["task"].isin(truth.index[:20])].reset_index(drop=True) for x in (truths, again))
    )


def test_small_whole_numbers_get_a_question_unless_they_are_0_and_1(tmp_path):
    def fit(*labels):
        claims_of(*(("t", f"w{n}", x) for n, x in enumerate(labels))).to_csv(tmp_path / "c.csv", index=False)
        return invoke("fit", tmp_path / "c.csv", "-o", tmp_path / "out")

    with pytest.raises(mr_tbp.InputError, match=r"--type ordinal \(grades"):
        fit(1, 2, 3)
    assert fit(0, 1, 1).exit_code == 0
    assert json.loads((tmp_path / "out/run.json").read_text())["type"] == "categorical"
