"""The programs in the manual run, and do what it says."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import mr_tbp

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)


def programs(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def run(*blocks):
    exec("\n".join(blocks), names := {})
    return names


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
