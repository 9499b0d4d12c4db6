"""The kind of the labels, their spelling, and gold and truth files."""

import pandas as pd
import polars as pl
import pytest

from mr_tbp.catalog import entry
from mr_tbp.errors import InputError
from mr_tbp.io.read import claims
from mr_tbp.io.read.claims import read_task_text, read_truths
from mr_tbp.io.read.formats import files
from tests.reading import ANY_KIND, claims_of, refusal, saved, source_of

MEASURED = [str(n * 1.25) for n in range(30)]


def labelled(labels, properties=None):
    columns = {"task": [f"t{n}" for n in range(len(labels))], "worker": "w", "label": labels}
    return pl.DataFrame(columns | ({"property": properties} if properties else {}))


def kind_of(frame, model=None):
    return source_of(frame).kind(entry(model).kinds if model else ANY_KIND, model)


@pytest.mark.parametrize(
    ("labels", "model", "kind"),
    [
        (["cat", "dog", "3"], None, "categorical"),
        (["15", "24", "NA"], None, "numeric"),
        (["1.5", "2", "3"], None, "numeric"),
        (["1", "2", "5"], "tbp", "numeric"),
        (["1", "2", "5"], "majority", "categorical"),
        (["1", "2", "5"], "catd", "categorical"),
        (["0.5", "1", "1", "0.5"], "majority", "categorical"),
        (MEASURED, "catd", "numeric"),
    ],
)
def test_the_labels_and_the_model_give_the_kind(labels, model, kind):
    assert kind_of(labelled(labels), model) == kind


@pytest.mark.parametrize(
    ("labels", "model", "message"),
    [
        (["0", "3", "1.0"], None, "from 0 to 3.*--type ordinal.*--type categorical.*--type numeric"),
        ([str(n) for n in range(20)], None, "from 0 to 19"),
        (["cat", "dog"], "tbp", "row 1: the label 'cat' is text, and tbp takes numbers.*--model consensus"),
        (MEASURED, "dawid-skene", "dawid-skene takes categories; for numbers use --model tbp"),
        ([f"{n} kg" for n in range(30)], None, "'0 kg' is a number with 'kg'"),
    ],
)
def test_a_doubtful_or_wrong_kind_is_refused(labels, model, message):
    with pytest.raises(InputError, match=message):
        kind_of(labelled(labels), model)


@pytest.mark.parametrize("held", [10, 10**6])
def test_a_short_run_is_judged_on_all_the_data(held, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 100)
    monkeypatch.setattr(files, "HEAD_BYTES", 100)
    monkeypatch.setattr(claims, "_HELD_ROWS", held)
    start = "task,worker,label\n" + "".join(f"t{n},w,{n % 4}\n" for n in range(200))
    assert "from 0 to 3" in refusal(saved(tmp_path / "a.csv", start))
    source = source_of(saved(tmp_path / "a.csv", start + "z,w,57\n"))
    assert [label for _, _, label in claims_of(source)] == [n % 4 for n in range(200)] + [57]
    assert source.tally.rows_read == 201


def test_equal_numbers_are_one_class_and_codes_stay():
    given = ["1", "1.0", "1 ", "2.50", "10", "007", "None", "Na", "NA", ""]
    classes = [label for _, _, label in claims_of(labelled(given), "categorical")]
    assert classes == ["1", "1", "1", "2.5", "10", "007", "None", "Na", None, None]
    assert claims_of(labelled(["NA", "EU", ""]), missing=[""])[0] == ("t0", "w", "NA")


def test_properties_of_numbers_and_of_text_are_mixed():
    frame = labelled(["45%", "1,200", "rain", "7.0"], ["cover", "cover", "sky", "cover"])
    assert kind_of(frame) == "mixed"
    assert [(task, label) for task, _, label in claims_of(frame)] == [
        ("t0\x1fcover", "45"),
        ("t1\x1fcover", "1200"),
        ("t2\x1fsky", "rain"),
        ("t3\x1fcover", "7"),
    ]
    with pytest.raises(InputError, match="--model crh"):
        kind_of(frame, "truthfinder")
    assert kind_of(labelled(["45", "1200"], ["low", "high"])) == "numeric"
    assert "the labels of 'code'" in refusal(labelled(["45", "1", "2"], ["low", "code", "code"]))
    assert "beyond the limit" in refusal(labelled(["1e200", "rain"], ["low", "sky"]))


def test_truths_are_read_as_claims_are(tmp_path):
    text = "\ufeffGold\r\n;Item;Property;Gold\r\n"
    text += "0; 007;high;1,5\r\n1;7;high;NA\r\n2;'=A1;low;2\r\n3;007;high;1,50\r\n"
    assert read_truths(saved(tmp_path / "g.csv", text), "numeric").rows() == [
        ("007\x1fhigh", 1.5),
        ("=A1\x1flow", 2),
    ]


@pytest.mark.parametrize(
    "gold",
    [
        {7: 1.0, 8: 2},
        pd.Series({7: 1.0, 8: 2.0, 9: None}),
        pd.DataFrame({"truth": [1, 2]}, pd.Index([7, 8], name="task")),
        pl.DataFrame({"task": [7, 8], "label": ["1.0", "2"]}),
    ],
)
def test_truths_come_from_mappings_and_tables(gold):
    assert read_truths(gold, "categorical").rows() == [("7", "1"), ("8", "2")]


def test_two_truths_for_a_task_need_a_model_that_takes_them(tmp_path):
    path = saved(tmp_path / "g.csv", "task,truth\nbook,knuth\nother,aho\nbook,graham\n")
    with pytest.raises(
        InputError, match="lines 2 and 4: the task 'book' has two truths, 'knuth' and 'graham'"
    ):
        read_truths(path, "categorical")
    assert len(read_truths(path, "categorical", several=True)) == 3
    with pytest.raises(InputError, match=r"g.csv, line 2: the truth 'knuth' is not a number$"):
        read_truths(path, "numeric")


def test_gold_follows_the_claims_columns_and_spelling(tmp_path):
    path = saved(tmp_path / "a.csv", "photo,worker,label\nt,w,true\nu,w,false\n")
    gold = saved(tmp_path / "g.csv", "photo,truth\nt,TRUE\nu,Maybe\n")
    assert source_of(path, task="photo").gold(gold, "categorical").rows() == [("t", "true"), ("u", "Maybe")]


def test_task_text_stays_as_written(tmp_path):
    path = saved(tmp_path / "t.csv", "task,text,A,B\n1,NA,x,y\n2,1.0,x,y\n")
    assert read_task_text(path).rows() == [("1", "NA"), ("2", "1.0")]


def test_marks_out_of_a_total_are_numbers_and_dates_are_not():
    assert [label for _, _, label in claims_of(labelled(["15/20", "9.5 / 20", "17"]))] == [15, 9.5, 17]
    assert kind_of(labelled(["12/01", "12/02"])) == kind_of(labelled(["1/2", "1/3"])) == "categorical"


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("45%", "0.45", "stands among percentages"),
        ("0.45", "45%", "others may be shares"),
        ("$12", "12 €", "is in €, and others are in $"),
        ("15/20", "8/10", "is out of 10, and others are out of 20"),
    ],
)
def test_other_units_are_questioned_across_files_but_not_across_properties(first, second, message, tmp_path):
    assert message in refusal(labelled([first, second]), "numeric")
    paths = [
        saved(tmp_path / name, f"task,worker,label\nt,{name},{label}\n")
        for name, label in (("a", first), ("b", second))
    ]
    assert message in refusal(paths, "numeric")
    assert len(claims_of(labelled([first, second], ["x", "y"]), "numeric")) == 2
