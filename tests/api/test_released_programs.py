"""The programs in the manual of the first release (f4ac6af) still run. Do not edit them to make them pass."""

import shlex
import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import mr_tbp
from tests.support import mr_tbp_command

DATA = Path(__file__).parents[2] / "data"
CLASSES = """TBP TBPPaper TBPOriginal Mean Median Consensus Majority DawidSkene GLAD MinimaxEntropy
TruthFinder AverageLog Investment CRH CATD LTM AccuCopy Correlated FaitCrowd"""
VOTES = pd.DataFrame({"task": [7, 7, 7, 8, 8, 8], "worker": [1, 2, 3] * 2, "label": [1, 1, 0, 0, 0, 1]})


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    shutil.copytree(DATA, tmp_path / "data")
    monkeypatch.chdir(tmp_path)


def test_the_readmes_commands():
    """All but the one for Hadoop, which tests/cluster has."""
    shutil.copy("data/claims.csv", "claims.csv")
    pd.read_csv("data/truth.csv").head(50).to_csv("known.csv", index=False)
    lines = [
        "fit claims.csv -o out",
        "evaluate out data/truth.csv",
        "fit claims.csv -o out --gold known.csv",
        "report out",
        "next out --budget 500",
    ]
    *_, advice = (mr_tbp_command(*shlex.split(line)).stdout for line in lines)
    assert {"truths.csv", "workers.csv", "run.json", "report.html"} <= {p.name for p in Path("out").iterdir()}
    assert pl.read_csv(advice.encode())["extra_claims"].sum() == 500
    printed = mr_tbp_command("stream", "-", "-o", "state", input=Path("claims.csv").read_text()).stdout
    assert pl.read_ndjson(printed.encode())["task"].n_unique() == len(pd.read_csv("data/truth.csv"))
    for folder in "out", "state":
        assert mr_tbp.load(folder).predict("claims.csv").notna().all()


def test_the_readmes_python():
    model = mr_tbp.TBP()
    truths = model.fit_predict("data/claims.csv")
    assert truths.equals(model.truths_["truth"])
    assert list(model.truths_) == ["truth", "sd", "low", "high", "difficulty", "claims"]
    assert {"bias", "noise", "flag"} <= set(model.workers_)


def test_the_python_page():
    claims = pd.read_csv("data/claims.csv").rename(columns={"label": "count"})
    claims["task"] = "photo-" + (claims["task"].factorize()[0] + 1).astype(str).astype(object)
    new_claims = claims.tail(100).rename(columns={"count": "label"})

    model = mr_tbp.TBP(levels=3, max_rounds=50, label="count")
    truths = model.fit_predict(claims, gold={"photo-1": 15})
    model.save("model.npz")
    later = mr_tbp.load("model.npz")

    assert truths["photo-1"] == 15
    assert later.predict(new_claims).equals(later.predict_table(new_claims)["truth"])
    assert (later.get_params()["levels"], later.label, model.run_["model"]) == (3, None, "tbp")


@pytest.mark.parametrize("name", CLASSES.split())
def test_every_class_takes_the_documented_arguments(name):
    options = {"threads": 1, "block_size": 1000, "memory": 2**20}
    arguments = {"type": None, "max_rounds": 5, "tol": 0.1, "round": False, "half_life": None}
    arguments |= {"runner": "embedded", "runner_options": options, "task": "task", "worker": "worker"}
    arguments |= {"label": "label", "property": None, "wide": False, "sheet": None, "decimal": "."}
    arguments |= {"missing": ["?"], "encoding": "utf-8", "skip_bad_rows": True, "ignore_gold": False}
    assert getattr(mr_tbp, name)(**arguments).set_params(tol=0.1).get_params().items() >= arguments.items()


def test_the_other_pages():
    assert mr_tbp.DawidSkene(prior=0).fit_predict(VOTES, None, None).to_dict() == {7: 1, 8: 0}
    assert "copier" in mr_tbp.AccuCopy(partners=16).fit(VOTES).tables_["copiers"]
    model = mr_tbp.TBP(half_life=500)
    for claims in pl.read_csv("data/claims.csv").iter_slices(4000):
        model.partial_fit(claims)
        assert set(model.truths_.index) == set(claims["task"])
    model.save("model.npz")
    mr_tbp_command("predict", "data/claims.csv", "--from", "model.npz", "-o", "out")
    mr_tbp_command("stream", "data/claims.csv", "--from", "model.npz", "-o", "state")
    assert not hasattr(mr_tbp.load("state"), "truths_")
    with pytest.raises(mr_tbp.InputError):
        model.fit(VOTES.drop(columns="task"))
    assert issubclass(mr_tbp.InputError, ValueError)
