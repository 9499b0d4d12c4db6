"""Labels that can be read in two ways stop a run until the user says which."""

from contextlib import closing

import polars as pl
import pytest

import mr_tbp
from mr_tbp.api.fitting import fitting
from mr_tbp.api.plan import Plan
from mr_tbp.errors import InputError
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.stream.arrivals import Arrivals
from mr_tbp.io.stream.feed import Feed
from tests.reading import saved, source_of


def votes(**tasks):
    rows = [(task, f"w{n}", label) for task, labels in tasks.items() for n, label in enumerate(labels)]
    return pl.DataFrame(rows, ["task", "worker", "label"], orient="row")


def kind_fitted(claims, **plan):
    with fitting(source_of(claims), Plan(**plan)) as run:
        return run.fit.kind


PETS = votes(a=["Cat", "cat ", "cat"], b=["dog", "Dog", "cat"], c=["dog"] * 3)


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_labels_that_differ_in_case_are_asked_about_and_merged(runner):
    with pytest.raises(InputError, match=r"'Cat' and 'cat' differ only in case; add case='lower'"):
        mr_tbp.Consensus(runner=runner).fit(PETS)
    truths = mr_tbp.Consensus(runner=runner, case="lower").fit_predict(PETS)
    assert dict(truths) == {"a": "cat", "b": "dog", "c": "dog"}


def test_accents_encoded_in_two_ways_are_asked_about():
    with pytest.raises(InputError, match="how their accents are encoded"):
        kind_fitted(votes(a=["caf\u00e9", "cafe\u0301"]))


def test_a_fit_that_keeps_case_goes_on_predicting():
    units = votes(a=["mm", "mm", "Mm"], b=["Mm"] * 3, c=["mm"] * 3)
    model = mr_tbp.Consensus(case="keep").fit(units).set_params(case=None)
    assert dict(model.predict(units)) == {"a": "mm", "b": "Mm", "c": "mm"}
    for method in model.predict, model.partial_fit:
        with pytest.raises(InputError, match="'MM' and 'Mm'"):
            method(votes(d=["MM"] * 3))


def test_a_stream_asks_about_the_case_of_its_first_labels(tmp_path):
    with closing(Feed(str(saved(tmp_path / "a.csv", PETS.write_csv())), follow=False)) as feed:
        arrivals = Arrivals(feed, ReadOptions(), lambda: False)
        arrivals.wait()
        with pytest.raises(InputError, match="--case lower"):
            arrivals.read("categorical", 1)


def test_a_row_per_tag_is_asked_about_and_a_few_corrections_are_not():
    first = votes(**{f"t{n}": ["oak", "oak", "ash"] for n in range(20)})
    second = first.with_columns(label=pl.lit("elm"))
    tags = pl.concat([first, second.head(15)])
    with pytest.raises(InputError, match=r"15 more labels than the 60 pairs.*--type multilabel"):
        kind_fitted(tags)
    assert kind_fitted(tags, kind="categorical") == "categorical"
    assert kind_fitted(pl.concat([first, first, second.head(4)])) == "categorical"


@pytest.mark.parametrize("kind", ["categorical", "multilabel"])
def test_gold_must_share_a_label_with_the_claims(kind):
    claims = votes(a=["oak", "oak", "elm"], b=["elm"] * 3)
    with pytest.raises(InputError, match="it has 3, and the labels are elm, oak"):
        kind_fitted(claims, kind=kind, gold={"a": 3, "b": 3})
    assert kind_fitted(claims, kind=kind, gold={"a": "ash", "b": "elm"}) == kind


def test_one_stray_spelling_does_not_stop_a_large_fit(caplog):
    labels = ["Cat"] + ["cat"] * 599
    claims = pl.DataFrame({"task": [i // 3 for i in range(600)], "worker": [0, 1, 2] * 200, "label": labels})
    assert set(mr_tbp.Majority().fit_predict(claims)) == {"cat"}
    assert "differ only in case" in caplog.text
