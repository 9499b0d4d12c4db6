"""Several answers in a cell, lists side by side, and nested and keyed JSON."""

import json
import random

import pandas as pd
import pytest

from tests.reading import (
    BY_TASK,
    BY_WORKER,
    FORMATS,
    TREES,
    VOTES,
    WORKERS,
    claims_of,
    json_lines,
    refusal,
    saved,
    source_of,
    table,
)

HEADER = ["task", "worker", "label"]


def per_task(make):
    return [make(task, votes) for task, votes in BY_TASK.items()]


RECORDS = {
    "parallel lists": per_task(
        lambda task, votes: {"item": task, "annotator": WORKERS, "label": VOTES[task]}
    ),
    "plural names beside a summary": per_task(
        lambda task, votes: {"id": task, "label": "oak", "annotators": WORKERS, "labels": VOTES[task]}
    ),
    "a list of objects": per_task(
        lambda task, votes: {
            "id": task,
            "annotations": [{"id": 1, "label": x, "user": w} for w, x in votes.items()],
        }
    ),
    "objects beside a summary": per_task(
        lambda task, votes: {
            "id": task,
            "label": "oak",
            "by": [{"label": x, "annotator_id": w, "target": ["a"]} for w, x in votes.items()],
        }
    ),
    "an object of lists": per_task(
        lambda task, votes: {"id": task, "annotators": {"label": VOTES[task], "annotator_id": WORKERS}}
    ),
    "keyed by worker": per_task(lambda task, votes: {"id": task, "annotations": votes}),
    "a record per worker": [
        {"id": n, "worker": w, "answers": [{"task": t, "label": x} for t, x in BY_WORKER[w].items()]}
        for n, w in enumerate(WORKERS)
    ],
    "keyed by task": [{"worker": worker, "answers": answers} for worker, answers in BY_WORKER.items()],
    "objects": [
        {"task": {"id": t}, "user": {"id": w, "age": 30}, "answer": {"value": x, "seconds": 3}}
        for t, w, x in TREES
    ],
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("layout", RECORDS)
def test_nested_records_give_the_trees_in_any_format(layout, form, tmp_path):
    assert sorted(claims_of(FORMATS[form](tmp_path, RECORDS[layout]))) == TREES


@pytest.mark.parametrize("form", FORMATS)
def test_a_dotted_path_reaches_any_part(form, tmp_path):
    records = per_task(
        lambda task, votes: {
            "meta": {"leaf": task},
            "seen": [{"by": {"name": w}, "as": {"tree": x, "age": 30}} for w, x in votes.items()],
        }
    )
    source = FORMATS[form](tmp_path, records)
    assert "seen.by.name" in refusal(source)
    assert claims_of(source, task="meta.leaf", worker="seen.by.name", label="tree") == TREES
    both = claims_of(source, "categorical", task="leaf", worker="by.name", label="seen.as.*")
    assert {task for task, _, _ in both} == {
        f"{task}\x1fseen.as.{part}" for task in VOTES for part in ("tree", "age")
    }


def test_a_star_in_a_path_stands_for_the_workers(tmp_path):
    records = per_task(
        lambda task, votes: {"id": task, "votes": {w: {"tree": x, "sure": 1} for w, x in votes.items()}}
    )
    assert claims_of(json_lines(tmp_path / "a", records), label="votes.*.tree") == TREES


DOCUMENTS = {
    "by worker": (BY_WORKER, {}),
    "by task": (BY_TASK, {}),
    "by task, as told": (BY_TASK, {"task": "key"}),
    "by worker, as told": (BY_WORKER, {"worker_per": "row"}),
    "objects under both": (
        {w: {t: {"label": x, "ms": 5} for t, x in own.items()} for w, own in BY_WORKER.items()},
        {},
    ),
    "lists by task": (
        {t: [{"worker": w, "label": x} for w, x in own.items()] for t, own in BY_TASK.items()},
        {},
    ),
    "lists by worker": (
        {w: [{"item": t, "label": x} for t, x in own.items()] for w, own in BY_WORKER.items()},
        {},
    ),
    "records by task": (
        {
            t: {"text": "x", "annotators": "wa,wb,wc", "annotations": own, "soft_label": {"oak": 0.5}}
            for t, own in BY_TASK.items()
        },
        {},
    ),
    "joined lists by task": (
        {
            t: {"annotators": "wa,wb,wc", "annotations": ",".join(own), "hard_label": "oak"}
            for t, own in VOTES.items()
        },
        {"split": ","},
    ),
    "pandas' columns": (pd.DataFrame(TREES, columns=HEADER).to_dict(), {}),
    "lists of columns": (pd.DataFrame(TREES, columns=HEADER).to_dict("list"), {}),
    "pandas' index": (pd.DataFrame(TREES, columns=HEADER).to_dict("index"), {}),
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("layout", DOCUMENTS)
def test_one_keyed_object_gives_the_trees(layout, indent, tmp_path):
    document, options = DOCUMENTS[layout]
    assert (
        sorted(claims_of(saved(tmp_path / "a.json", json.dumps(document, indent=indent)), **options)) == TREES
    )


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(("tasks", "workers"), [(8, 40), (40, 4)])
def test_agreement_and_not_size_tells_which_keys_are_tasks(tasks, workers, numeric, tmp_path):
    draw = random.Random(tasks)

    def claim(task):
        return (
            task * 5 + draw.gauss(0, 3)
            if numeric
            else "abc"[task % 3 if draw.random() < 0.7 else draw.randrange(3)]
        )

    document = {f"w{w}": {f"t{t}": claim(t) for t in range(tasks)} for w in range(workers)}
    assert {
        task[0] + worker[0] for task, worker, _ in claims_of(saved(tmp_path / "a", json.dumps(document)))
    } == {"tw"}
    noise = {f"w{w}": {f"t{t}": draw.choice("abc") for t in range(tasks)} for w in range(workers)}
    assert "--task key or --worker key" in refusal(saved(tmp_path / "a", json.dumps(noise)))


@pytest.mark.parametrize(
    "cell",
    [
        '["oak", "elm"]',
        "['oak', 'elm']",
        "['oak' 'elm']",
        "('oak', 'elm')",
        "{'elm', 'oak'}",
        "[np.str_('oak'), np.str_('elm')]",
        '{"oak": true, "ash": false, "elm": true}',
        ' ["oak","elm"]',
    ],
)
def test_a_list_in_a_cell_is_a_claim_for_each(cell, tmp_path):
    path = table(
        tmp_path / "a.csv", HEADER, ["t", "a", cell], ["t", "b", "[sic]"], ["u", "a", "[]"], delimiter="\t"
    )
    assert set(claims_of(path)) == {
        ("t", "a", "oak"),
        ("t", "a", "elm"),
        ("t", "b", "[sic]"),
        ("u", "a", "(none)"),
    }
    assert claims_of(path, split="")[0] == ("t", "a", cell.strip())


def test_split_parts_labels_in_long_and_wide_tables_and_in_gold(tmp_path, caplog):
    long = table(
        tmp_path / "a.csv", HEADER, ["t", "a#1", "oak# elm"], ["t", "b", "elm#oak"], ["u", "b", "oak#"]
    )
    claims_of(long)
    assert "add --split '#'" in caplog.text
    expected = [
        ("t", "a#1", "oak"),
        ("t", "a#1", "elm"),
        ("t", "b", "elm"),
        ("t", "b", "oak"),
        ("u", "b", "oak"),
    ]
    assert claims_of(long, split="#") == expected
    wide = saved(tmp_path / "b.csv", "task,a#1,b\nt,oak#elm,elm#oak\nu,,oak\n")
    assert claims_of(wide, split="#", wide=True) == expected
    assert len(source_of(long, split="#").gold({"t": "oak#elm"}, "categorical", several=True)) == 2


def test_lists_of_unequal_length_are_a_bad_row_and_empty_ones_a_task(tmp_path):
    rows = [
        ("t", ["a", "b"], [["x", "y"], "x"]),
        ("u", ["a", "b"], ["x"]),
        ("v", [], []),
        ("w", ["a", "b"], "x"),
    ]
    path = json_lines(tmp_path / "a", [dict(zip(HEADER, row, strict=True)) for row in rows])
    assert "line 2: the lists of ids and of labels differ in length (1 and 2)" in refusal(path)
    source = source_of(path, skip_bad_rows=True)
    assert claims_of(source) == [("t", "a", "x"), ("t", "a", "y"), ("t", "b", "x"), ("v", "", None)]
    assert source.tally.left_out == {"bad row": 2, "blank label": 1}


@pytest.mark.parametrize("form", ["JSON Lines", "Parquet", "pandas", "CSV"])
@pytest.mark.parametrize(
    ("label", "shape"),
    [
        ([10, 20, 30, 40], "a box"),
        ([10.5, 20.5], "a point"),
        ({"x": 1, "y": 2}, "a point"),
        ([{"left": 1, "top": 2, "width": 3, "height": 4, "label": "oak"}], "a box"),
        ([{"start": 0, "end": 4, "label": "oak"}], "a span"),
        ([[1, 2], [3, 4]], "a point"),
    ],
)
def test_shapes_are_refused_by_name(label, shape, form, tmp_path):
    source = FORMATS[form](tmp_path, [{"task": "t", "worker": worker, "label": label} for worker in WORKERS])
    assert shape in refusal(source) and "not merged" in refusal(source)


def test_spans_are_refused_wherever_they_stand_unless_they_are_the_tasks(tmp_path):
    spans = [{"label": "oak", "start_offset": start, "end_offset": 9, "user": 1} for start in (0, 5)]
    path = json_lines(tmp_path / "a", [{"id": n, "annotations": spans} for n in (1, 2)])
    assert "a span" in refusal(path)
    assert claims_of(path, task=["id", "annotations.start_offset"])[:2] == [
        ("1 | 0", "1", "oak"),
        ("1 | 5", "1", "oak"),
    ]
    json_lines(path, [{"id": n, "text": "x", "label": [[0, 5, "oak"]]} for n in (1, 2)])
    assert "a span" in refusal(path, worker_per="file")
    assert "each row is a point" in refusal(saved(path, "image,worker,x,y,label\np,a,1,2,oak\np,a,8,9,elm\n"))


def test_a_key_of_several_columns_and_several_columns_of_labels(tmp_path):
    text = "doc,system,rater,fluency,accuracy,note\nd|1,x,a,80,20,hm\n,,,,,\nd|1,y,a,81,,\n"
    path = saved(tmp_path / "a.csv", text)
    options = {"task": ["doc", "system"]}
    assert claims_of(path, label="fluency", **options) == [("d\\|1 | x", "a", 80), ("d\\|1 | y", "a", 81)]
    for label in "fluency, accuracy", "*cy", ["fluency", "accuracy"]:
        found = [(task[-9:], value) for task, _, value in claims_of(path, label=label, **options)]
        assert found == [
            ("x\x1ffluency", 80),
            ("\x1faccuracy", 20),
            ("y\x1ffluency", 81),
            ("\x1faccuracy", None),
        ]
    gold = saved(tmp_path / "gold.csv", "system,doc,truth\nx,d|1,79\n")
    assert source_of(path, label="fluency", **options).gold(gold, "numeric").rows() == [("d\\|1 | x", 79)]
    assert "no column 'sys' and no column 'speed'" in refusal(path, task=["doc", "sys"], label="speed")
    wide = saved(tmp_path / "b.csv", "doc,system,a,b\nd,x,80,81\nd,y,70,71\n")
    assert claims_of(wide, **options)[1:3] == [("d | x", "b", 81), ("d | y", "a", 70)]


def test_what_only_looks_like_a_list_or_a_key_is_not_taken_for_one(tmp_path):
    rows = [("(3, 4)", "a", "[0,10]"), ("(3, 4)", "b", "(10,20]")]
    assert claims_of(table(tmp_path / "a.csv", HEADER, *rows)) == rows
    assert "no worker column" in refusal(
        saved(tmp_path / "a.csv", "task,key,value\nt,age,30\nt,height,180\n")
    )
    tallies = [{"id": task, "votes": {x: votes.count(x) for x in votes}} for task, votes in VOTES.items()]
    assert "no worker column" in refusal(json_lines(tmp_path / "a", tallies))


def test_lists_of_several_criteria_with_no_worker(tmp_path):
    records = [{"id": n, "experts": [{"style": 30 + n, "sense": 40}] * 2} for n in range(3)]
    found = claims_of(json_lines(tmp_path / "a", records), label="experts.*")
    assert found[:3] == [
        ("0\x1fexperts.style", "anonymous 1", 30),
        ("0\x1fexperts.style", "anonymous 2", 30),
        ("0\x1fexperts.sense", "anonymous 1", 40),
    ]


def test_keyed_settings_beside_the_claims_are_no_claims(tmp_path):
    table(tmp_path / "claims.csv", HEADER, *TREES)
    saved(tmp_path / "people.json", json.dumps({worker: {"sex": "f", "town": "Rye"} for worker in WORKERS}))
    saved(tmp_path / "settings.json", json.dumps({"fit": {"rounds": 3}}))
    assert claims_of(tmp_path) == TREES


def test_lists_and_boxes_written_with_bare_commas_are_questioned(tmp_path):
    assert "add --split ','" in refusal(table(tmp_path / "a.csv", HEADER, ["t", "a,b", "oak,elm"]))
    assert "a box" in refusal(table(tmp_path / "a.csv", HEADER, ["t", "a", "10,20,30,40"]))
    assert claims_of(table(tmp_path / "a.csv", HEADER, ["t", "a", "1,200,000,000"])) == [("t", "a", 1.2e9)]


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ('["oak","elm, wych"]', ["oak", "elm, wych"]),
        ("""['o"ak', "St John's", 'é']""", ['o"ak', "St John's", "é"]),
        (r'["a\"b", "\u00e9"]', ['a"b', "é"]),
        ('["oak", 7]', ["oak", "7"]),
    ],
)
def test_a_list_of_quoted_words_keeps_its_commas_quotes_and_escapes(cell, labels, tmp_path):
    path = table(tmp_path / "a.csv", ["task", "worker", "label"], ["t", "a", cell], ["t", "b", "ash"])
    assert [label for *_, label in claims_of(path, "categorical")] == [*labels, "ash"]
