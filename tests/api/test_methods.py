"""Python gives what the command gives, from a fitted model and from a loaded one."""

import io
import json
import pickle
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import mr_tbp
from mr_tbp.cli import cli
from mr_tbp.storage.fit import Fit

DATA = Path(__file__).parents[2] / "data"
CLAIMS, TRUTH = DATA / "claims.csv", DATA / "truth.csv"
LABELS = pd.DataFrame(
    {
        "task": ["=a"] * 3 + ["007"] * 3,
        "property": "size",
        "worker": list("xyz") * 2,
        "label": ["@big", "@big", "NONE.", "NONE.", "NONE.", "@big"],
    }
)


def command(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    command("fit", CLAIMS, "-o", folder := tmp_path_factory.mktemp("out"))
    return folder


@pytest.fixture(scope="module", params=["fitted", "saved", "folder", "written", "pickled"])
def model(request, folder, tmp_path_factory):
    fitted, place = mr_tbp.TBP().fit(CLAIMS), tmp_path_factory.mktemp("model")
    fitted.save(place / "model.npz")
    fitted.write(place / "out")
    return {
        "fitted": fitted,
        "saved": mr_tbp.load(place / "model.npz"),
        "folder": mr_tbp.load(folder),
        "written": mr_tbp.load(place / "out"),
        "pickled": pickle.loads(pickle.dumps(fitted)),
    }[request.param]


def test_truths_and_the_record(model, folder):
    expected = pd.read_csv(folder / "truths.csv", dtype={"task": str}, index_col="task")
    pd.testing.assert_frame_equal(model.truths_, expected, rtol=1e-4)
    assert (model.run_["claims"], model.run_["converged"]) == (8000, True)


def test_evaluate(model, folder):
    expected = json.loads(command("evaluate", folder, TRUTH, "--json"))
    for truth in TRUTH, pd.read_csv(TRUTH).set_index("task")["truth"]:
        scores = model.evaluate(truth)["parts"][0]["scores"]
        assert scores["tbp"]["rmse"] == pytest.approx(expected["parts"][0]["scores"]["tbp"]["rmse"])
    with pytest.raises(mr_tbp.InputError, match="no task in `truth` has an answer in this fit"):
        model.evaluate({"nobody's": 1})


def test_next_claims(model, folder):
    expected = pd.read_csv(io.StringIO(command("next", folder, "--budget", 40)), dtype={"task": str})
    pd.testing.assert_frame_equal(model.next_claims(40).reset_index(), expected, check_dtype=False)
    with pytest.raises(mr_tbp.InputError, match="budget must be"):
        model.next_claims(0)


def test_report_and_summary(model, tmp_path):
    page = Path(model.report(tmp_path, truth=TRUTH)).read_text(encoding="utf-8")
    assert "8,000 claims" in page and "RMSE" in page
    summary = model.summary()
    assert "Workers" in summary and "--" not in summary and "mr-tbp" not in summary
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(mr_tbp.InputError, match="is not a report"):
        model.report(tmp_path / "mine.html")


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl"])
def test_soft_labels_come_back_from_a_folder(form, tmp_path):
    fitted = mr_tbp.Majority().fit(LABELS)
    fitted.write(tmp_path, form)
    assert fitted.probas_.loc[("=a", "size")].to_dict() == pytest.approx(
        {"@big": 2 / 3, "NONE.": 1 / 3}, 1e-3
    )
    pd.testing.assert_frame_equal(mr_tbp.load(tmp_path).probas_, fitted.probas_, atol=1e-4)


def test_a_file_without_truths_names_no_task_and_still_predicts(tmp_path):
    fitted = mr_tbp.Majority().fit(LABELS.assign(task="secret-" + LABELS["task"]))
    fitted.save(tmp_path / "model.npz", truths=False)
    assert b"secret-" not in (tmp_path / "model.npz").read_bytes()
    loaded = mr_tbp.load(tmp_path / "model.npz")
    assert not hasattr(loaded, "truths_")
    assert loaded.predict(LABELS).tolist() == ["@big", "NONE."]


def test_a_saved_file_does_not_say_who_claimed_what(tmp_path):
    mr_tbp.Median().fit(LABELS.assign(label=range(len(LABELS)))).save(tmp_path / "model.npz")
    kept = Fit.read(tmp_path / "model.npz").state["outcome/results"]
    assert "kept_claims" not in kept.columns
    assert set(kept["shown"].drop_nulls()) == {"[]"}
    mr_tbp.load(tmp_path / "model.npz").report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size


def test_another_fits_truths_are_never_shown(tmp_path):
    mr_tbp.Majority().fit(LABELS).write(tmp_path)
    loaded = mr_tbp.load(tmp_path)
    mr_tbp.Majority().fit(LABELS.head(3)).write(tmp_path)
    with pytest.raises(mr_tbp.InputError, match="has changed since it was loaded"):
        loaded.summary()
    mr_tbp.Majority().fit(LABELS.tail(3)).save(tmp_path)
    assert mr_tbp.load(tmp_path).truths_["truth"].tolist() == ["NONE."]


def test_a_saved_fit_learns_on_without_its_old_truths(tmp_path):
    claims = pd.read_csv(CLAIMS)
    first = claims["task"].isin(claims["task"].unique()[:400])
    mr_tbp.TBP().fit(claims[first]).save(tmp_path / "model.npz")
    mr_tbp.load(tmp_path / "model.npz").partial_fit(claims[~first]).save(tmp_path / "model.npz")
    loaded = mr_tbp.load(tmp_path / "model.npz")
    assert set(loaded.truths_.index) == set(claims[~first]["task"])
    with pytest.raises(mr_tbp.NotFitted, match="needs the results of `fit`"):
        loaded.summary()


def test_tasks_to_check(model, folder):
    expected = pd.read_csv(io.StringIO(command("next", folder, "--check", 9, "--seed", 2)), dtype=str)
    assert list(model.tasks_to_check(9, seed=2).index) == list(expected["task"])


def test_a_report_since_a_model_or_a_folder(folder, tmp_path):
    later = mr_tbp.TBP().fit(pd.read_csv(CLAIMS).head(4000))
    alone, *pages = (
        Path(later.report(tmp_path, since=earlier)).read_text(encoding="utf-8")
        for earlier in (None, folder, mr_tbp.load(folder))
    )
    assert all(page.count("changed") > alone.count("changed") for page in pages)


def test_compare_and_the_score_on_gold():
    expected = json.loads(command("compare", CLAIMS, "--gold", TRUTH, "--model", "median", "--json"))
    assert json.loads(json.dumps(mr_tbp.compare(CLAIMS, TRUTH, models="median"))) == expected
    assert mr_tbp.TBP().fit(CLAIMS, gold=pd.read_csv(TRUTH).head(50)).evaluate()["scored"] == 50


PAIRS = {"worker": [1, 1, 2, 2], "left": [1, 2, 3, 1], "right": [2, 3, 1, 2], "label": [1, 2, 1, 1]}
VOTES = {"task": [7, 7, 7, 8, 8, 8], "worker": [1, 2, 3] * 2, "label": [1, 1, 0, 0, 0, 1]}


@pytest.mark.parametrize(
    ("name", "claims"), [("Consensus", VOTES), ("LTM", VOTES), ("CRH", LABELS), ("BradleyTerry", PAIRS)]
)
def test_other_kinds_are_stored_and_judged_too(name, claims, tmp_path):
    fitted = getattr(mr_tbp, name)().fit(claims)
    fitted.save(tmp_path / "model.npz")
    fitted.write(tmp_path / "out")
    for loaded in mr_tbp.load(tmp_path / "model.npz"), mr_tbp.load(tmp_path / "out"):
        pd.testing.assert_frame_equal(loaded.truths_, fitted.truths_)
        assert loaded.summary() == fitted.summary()
        assert set(loaded.next_claims(3).index) <= set(fitted.truths_.index)
