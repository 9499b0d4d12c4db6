"""The kind of the labels, their spelling, and gold and truth files."""

import logging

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


@pytest.mark.parametrize("column", ["claims", "extra_claims", "sd", "confidence", "extra_claims,claims"])
def test_a_column_of_our_own_outputs_is_never_the_truth(column, tmp_path):
    path = saved(tmp_path / "g.csv", f"task,{column}\nt{',3' * (1 + column.count(','))}\n")
    with pytest.raises(InputError, match="has no truth column"):
        read_truths(path, "numeric")


def test_the_column_added_to_our_own_is_the_truth(tmp_path):
    for header in "task,claims,truth", "task,claims,expert":
        assert read_truths(saved(tmp_path / "g.csv", f"{header}\nt,3,16\n"), "numeric").rows() == [("t", 16)]


@pytest.mark.parametrize("kind", ["numeric", "categorical", "ordinal", "multilabel", "text"])
def test_gold_that_was_not_filled_in_is_refused(kind, tmp_path):
    with pytest.raises(InputError, match="blank in every row"):
        read_truths(saved(tmp_path / "g.csv", "task,truth,claims\nt,,3\nu,,3\n"), kind)


def test_blank_truths_are_counted(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "mr_tbp"):
        known = read_truths(saved(tmp_path / "g.csv", "task,truth\nt,\nu,16\nv,\n"), "numeric")
    assert known.rows() == [("u", 16)]
    assert "2 (blank truth)" in caplog.text


def by_three(label):
    rows = [(f"t{task}", f"w{worker}", label(task, worker)) for worker in range(3) for task in range(20)]
    return pl.DataFrame(rows, ["task", "worker", "label"], orient="row")


@pytest.mark.parametrize("sentence", ["the boat left pier {} at {}", "船は{}番の桟橋を{}時に出ました"])
def test_sentences_that_nearly_all_differ_are_asked_about(sentence):
    frame = by_three(sentence.format)
    assert "--type text" in refusal(frame)
    assert kind_of(frame, "majority") == kind_of(frame.filter(worker="w0")) == "categorical"


def test_long_options_and_short_open_answers_are_classes(tmp_path):
    quiz = by_three(lambda task, worker: f"the option {worker // 2} of question {task}")
    assert kind_of(quiz) == kind_of(by_three("Name{} Surname{}".format)) == "categorical"
    for (worker,), own in quiz.group_by("worker"):
        own.write_parquet(tmp_path / f"{worker}.parquet")
    assert source_of(tmp_path).kind(ANY_KIND) == "categorical"


@pytest.mark.parametrize(
    "header", ["image,annotator,count", "id,annotator,sentiment", "file,annotator,label"]
)
def test_the_only_column_left_plays_the_last_role(header, tmp_path):
    path = saved(tmp_path / "a.csv", f"{header}\nt,a,15\nt,b,17\nu,a,31\n")
    assert claims_of(path) == [("t", "a", 15), ("t", "b", 17), ("u", "a", 31)]


def test_a_leftover_column_is_not_taken_against_the_evidence(tmp_path):
    assert "no label column" in refusal(saved(tmp_path / "a.csv", "task,worker,seconds\nt,a,15\nt,b,17\n"))
    days = "day,worker,label\n" + "mon,a,15\n" * 5 + "mon,b,17\n" * 5
    assert "no task column" in refusal(saved(tmp_path / "a.csv", days))
    saved(tmp_path / "a.csv", "task,worker,label\nt,a,15\nt,b,17\n")
    saved(tmp_path / "b.csv", "task,worker,pay\nt,a,50\nt,b,60\n")
    assert "b.csv has the columns task, worker, pay" in refusal(tmp_path)
