"""The programs in the manual run, and do what it says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import mr_tbp

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)


def programs(page, language="python"):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def run(*blocks):
    exec("\n".join(blocks), names := {})
    return names


def shell(script):
    """What the script prints, with `mr-tbp` as this checkout's command."""
    start = 'set -eo pipefail; mr-tbp() { "$PYTHON" -m mr_tbp "$@"; }\n'
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(["bash", "-c", start + script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_its_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert not broken


def test_the_readmes_program():
    model = run(*programs("../README.md"))["model"]
    assert list(model.truths_) == ["truth", "sd", "low", "high", "difficulty", "claims"]
    assert {"bias", "noise", "flag"} <= set(model.workers_)


def test_the_tutorial():
    fit, draw, refit, *rest = programs("tutorial.md", "sh")
    assert "Not checked yet" in shell(fit)
    before = pd.read_csv("out/truths.csv", index_col="task")
    assert round(before.loc["t1", "truth"]) == 18

    assert "Fit to use" in shell(draw + refit)
    assert sorted(pd.read_csv("gold.csv")["task"]) == sorted(pd.read_csv("to-check.csv")["task"])
    assert pd.read_csv("out/truths.csv")["sd"].median() < before["sd"].median()

    assert "Over all 800 answered tasks" in shell("".join(rest))
    assert pd.read_csv("to-ask.csv")["extra_claims"].sum() == 500
    assert Path("out/report.html").exists()


def test_the_guide():
    names = run(*programs("python.md"))
    pd.testing.assert_frame_equal(names["later"].truths_, names["model"].truths_)
    assert Path("report.html").exists() and Path("results/truths.csv").exists()


def test_the_script_for_crowd_kit_users():
    names = run(*programs("crowd-kit.md"))
    vote, labels, best = ((names[name] == names["truth"]).mean() for name in ("vote", "labels", "best"))
    assert 0.8 < vote < min(labels, best)
    assert names["probas"].idxmax(axis=1).equals(names["labels"])
    assert names["errors"].groupby("worker").sum().to_numpy() == pytest.approx(1, abs=1e-3)
    assert set(names["skills"].nsmallest(3).index) == {4, 5, 6}


def test_what_that_page_says_of_repeats_and_missing_labels():
    claims = {"task": [1] * 5, "worker": list("aaabc"), "label": ["x", "x", "x", "NA", "NA"]}
    assert mr_tbp.Majority().fit_predict(claims)[1] == "x"
    assert mr_tbp.Majority(missing=[]).fit_predict(claims)[1] == "NA"


@pytest.mark.parametrize("library", ["pandas", "polars", "duckdb", "sqlite3"])
def test_each_route_gives_the_files_truths(library, monkeypatch):
    pytest.importorskip(library)
    expected, fit, found = mr_tbp.TBP().fit_predict("data/claims.csv"), mr_tbp.TBP.fit, []

    def watched(model, *arguments):
        found.append(fit(model, *arguments).truths_["truth"])
        return model

    monkeypatch.setattr(mr_tbp.TBP, "fit", watched)
    run(next(program for program in programs("tables.md") if program.startswith(f"import {library}")))
    assert found
    for truths in found:
        assert truths.to_dict() == pytest.approx(expected.to_dict(), rel=1e-3)
