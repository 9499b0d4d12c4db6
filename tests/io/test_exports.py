"""Platforms' exports. The fixtures are invented, in the shapes that the vendors document."""

import csv
import json

import pandas as pd
import pytest

from tests.reading import claims_of, refusal, saved, source_of, table
from tests.support import mr_tbp_command


def mturk(path, columns, *rows):
    """As downloaded: the rows lack the last two fields."""
    header = ["HITId", "WorkerId", "AssignmentStatus", *columns, "Approve", "Reject"]
    return table(path, header, *rows, quoting=csv.QUOTE_ALL)


def test_mturk_leaves_out_rejected_assignments_and_lists_the_fields(tmp_path):
    rows = [
        ["H1", "A", "Approved", "15", "fun"],
        ["H2", "B", "Rejected", "99", ""],
        ["H1", "C", "Submitted", "16", ""],
    ]
    path = mturk(tmp_path / "batch.csv", ["Answer.count", "Answer.comment"], *rows)
    assert "Answer.count, Answer.comment. Choose one with --label" in refusal(path)
    assert "no answers in 'size'; its fields are Answer.count" in refusal(path, label="size")
    for label in "count", "Answer.count":
        source = source_of(path, label=label)
        assert claims_of(source) == [("H1", "A", 15), ("H2", "B", None), ("H1", "C", 16)]
        assert (source.tally.rows_read, source.tally.left_out) == (3, {"rejected assignment": 1})


def test_mturk_items_and_radio_buttons(tmp_path):
    columns = ["Input.url_1", "Input.url_10", *(f"Answer.x_{n}.option_{k}" for n in (1, 10) for k in (1, 2))]
    rows = [["H", "A", "Approved", "u", "v", "true", "false", "FALSE", "TRUE"]]
    rows += [["H", "B", "Approved", "u", "v", "false", "false", "true", "false"]]
    path = mturk(tmp_path / "batch.csv", columns, *rows)
    labels = [("A", "option_1"), ("A", "option_2"), ("B", None), ("B", "option_1")]
    assert claims_of(path) == [(task, *rest) for task, rest in zip(["H:1", "H:10"] * 2, labels, strict=True)]
    assert [task for task, _, _ in claims_of(path, task="Input.url")] == ["u", "v"] * 2
    assert claims_of(path, label="Answer.x_10") == [("H", "A", "option_2"), ("H", "B", "option_1")]


def test_mturk_answers_in_json(tmp_path):
    answer = json.dumps([{"animal": {"cat": False, "dog": True}, "count": 25}])
    path = mturk(tmp_path / "batch.csv", ["Answer.taskAnswers"], ["H", "A", "Approved", answer])
    assert claims_of(path, label="animal") == [("H", "A", "dog")]
    assert claims_of(path, label="*") == [
        ("H\x1fAnswer.animal", "A", "dog"),
        ("H\x1fAnswer.count", "A", "25"),
    ]


@pytest.fixture
def toloka(tmp_path):
    return table(
        tmp_path / "assignments.tsv",
        [
            "INPUT:query",
            "INPUT:page",
            "OUTPUT:fits",
            "GOLDEN:fits",
            "ASSIGNMENT:worker_id",
            "ASSIGNMENT:status",
        ],
        ['a "b"', "p", "yes", "no", "w1", "APPROVED"],
        ["c", "p", "yes", "", "w1", "APPROVED"],
        [],
        [""] * 6,
        ["c", "p", "no", "", "w2", "REJECTED"],
        ["c", "q", "no", "", "w3", "SUBMITTED"],
        delimiter="\t",
    )


def test_toloka_keys_tasks_by_their_inputs_and_has_gold(toloka):
    source = source_of(toloka)
    assert source.gold(None, "categorical").rows() == [('p | a "b"', "no")]
    claims = [
        ('p | a "b"', "w1", "yes"),
        ("p | c", "w1", "yes"),
        ("p | c", "w2", None),
        ("q | c", "w3", "no"),
    ]
    assert claims_of(source) == claims == claims_of(pd.read_csv(toloka, sep="\t"))
    assert source.tally.left_out == {"rejected assignment": 1}
    assert source_of(toloka).gold({'p | a "b"': "yes"}, "categorical").rows() == [('p | a "b"', "yes")]
    assert source_of(toloka, ignore_gold=True).gold(None, "categorical") is None


@pytest.mark.parametrize("lines", [False, True])
def test_an_export_that_pandas_saved_as_json_is_read(toloka, lines, tmp_path):
    pd.read_csv(toloka, sep="\t").to_json(tmp_path / "a.json", orient="records", lines=lines)
    assert claims_of(tmp_path / "a.json") == claims_of(toloka)


def test_rows_with_the_same_answers_keep_their_own_ids_lines_and_counts(tmp_path):
    kinds = [
        ["Approved", '[{"x": 15}]'],
        ["Rejected", '[{"x": 15}]'],
        ["Approved", "[{"],
        ["Approved", '[{"x": 16}]'],
    ]
    rows = [[f"H{n}", f"W{n % 3}", *kinds[n % 4]] for n in range(400)]
    source = source_of(mturk(tmp_path / "batch.csv", ["Answer.taskAnswers"], *rows), skip_bad_rows=True)
    labels = {0: 15, 1: None, 3: 16}
    assert claims_of(source) == [(f"H{n}", f"W{n % 3}", labels[n % 4]) for n in range(400) if n % 4 != 2]
    assert source.tally.left_out == {"rejected assignment": 100, "bad row": 100}
    assert source.tables()["rejected"]["line"].to_list() == list(range(4, 402, 4))


def test_inline_gold_reaches_the_truths(toloka, tmp_path):
    mr_tbp_command("fit", toloka, "-o", tmp_path / "out", "--model", "majority")
    assert pd.read_csv(tmp_path / "out" / "truths.csv")["truth"].to_list() == ["no", "yes", "no"]


def test_appen_finds_the_answer_and_keeps_addresses_out(tmp_path):
    path = table(
        tmp_path / "f1.csv",
        ["_unit_id", "_golden", "_tainted", "_worker_id", "_ip", "mood", "mood_gold", "tweet"],
        [1, "true", "false", 11, "192.0.2.1", "glad", "glad", "hooray"],
        [1, "true", "TRUE", 12, "192.0.2.2", "sad", "glad", "hooray"],
        [2, "true", "false", 11, "192.0.2.1", "sad", "sad\ncross", "oh"],
        [2, "true", "false", "", "192.0.2.3", "sad", "sad\ncross", "oh"],
    )
    source = source_of(path, skip_bad_rows=True)
    assert source.gold(None, "categorical").rows() == [("1", "glad")]
    assert claims_of(source) == [("1", "11", "glad"), ("1", "12", None), ("2", "11", "sad")]
    assert source.tally.left_out == {"tainted judgment": 1, "bad row": 1}
    assert source.tables()["rejected"]["line"].to_list() == [6]
    mr_tbp_command("fit", path, "-o", tmp_path / "out", "--model", "majority", "--skip-bad-rows")
    assert not any(b"192.0.2" in file.read_bytes() for file in (tmp_path / "out").iterdir())


def annotation(number, user, choice, **more):
    result = [{"from_name": "pet", "type": "choices", "value": {"choices": [choice]}}] if choice else []
    return {"id": number, "completed_by": user, "result": result, "updated_at": "2024-01-01", **more}


def test_label_studio_json_across_files(tmp_path):
    annotations = [
        annotation(1, {"id": 5, "email": "a@example.com"}, "cat"),
        annotation(2, 6, "dog", was_cancelled=True),
        annotation(3, 7, None),
    ]
    first = [{"id": 1, "data": {}, "annotations": annotations}, {"id": 2, "data": {}, "annotations": []}]
    changed = annotation(1, 5, "dog", updated_at="2024-02-01", ground_truth=True)
    paths = [
        saved(tmp_path / "old.json", json.dumps(first)),
        saved(tmp_path / "new.json", json.dumps({"id": 1, "data": {}, "annotations": [changed]}, indent=2)),
    ]
    for order in paths, paths[::-1]:
        source = source_of(order)
        assert source.gold(None, "categorical").rows() == [("1", "dog")]
        assert set(claims_of(source)) == {
            ("1", "5", "dog"),
            ("1", "6", None),
            ("1", "7", None),
            ("2", "", None),
        }
        assert source.tally.left_out == {
            "repeated annotation": 1,
            "cancelled annotation": 1,
            "blank label": 2,
        }


def test_label_studio_csv_and_json_min(tmp_path):
    names = ["annotation_id", "annotator", "id", "image", "lead_time", "stars"]
    rows = [[1, "a@example.com", 9, "x.jpg", 2.5, [{"rating": 4}]], [2, 6, 9, "x.jpg", 3.5, [{"rating": 5}]]]
    flat = saved(tmp_path / "a.json", json.dumps([dict(zip(names, row, strict=True)) for row in rows]))
    for path in flat, table(tmp_path / "a.csv", names, *([*row[:-1], json.dumps(row[-1])] for row in rows)):
        (task, hidden, stars), second = claims_of(path, "numeric")
        assert (task, stars, second) == ("9", 4, ("9", "6", 5)) and "@" not in hidden
        assert claims_of(path, "numeric", worker="annotator")[0][1] == "a@example.com"


def test_zooniverse_answers_are_found_in_the_json(tmp_path):
    def seen(**counts):
        survey = [
            {"choice": name, "answers": {"HOWMANY": count}, "filters": {}} for name, count in counts.items()
        ]
        return json.dumps(
            [{"task": "T0", "value": survey}, {"task": "T1", "task_label": "When?", "value": "Day"}]
        )

    path = table(
        tmp_path / "classifications.csv",
        [
            "classification_id",
            "user_name",
            "user_ip",
            "workflow_id",
            "gold_standard",
            "annotations",
            "subject_ids",
        ],
        [1, "ann", "f00d", 3, "true", seen(GNU="25"), 70],
        [2, "not-logged-in-beef", "beef", 3, "", seen(GNU="30", ZEBRA="42"), 70],
        [3, "not-logged-in-beef", "beef", 3, "", seen(), 71],
        [4, "bo", "cafe", 3, "", "[{", 71],
    )
    assert "3.T0.choice, 3.T0.answers.HOWMANY, 3.T1" in refusal(path)
    assert "line 5: in annotations, this is not valid JSON" in refusal(path, label="HOWMANY")
    source = source_of(path, label="T0.answers.HOWMANY", skip_bad_rows=True)
    assert source.gold(None, "numeric").rows() == [("70", 25)]
    tasks, workers, labels = zip(*claims_of(source), strict=True)
    assert (tasks, labels) == (("70", "70", "70", "71"), (25, 30, 42, None))
    assert len(set(workers)) == 2 and "beef" not in "".join(workers)
    species = claims_of(path, label="HOWMANY", property="choice", skip_bad_rows=True)
    assert [(task, label) for task, _, label in species] == [
        ("70\x1fGNU", 25),
        ("70\x1fZEBRA", 0),
        ("70\x1fGNU", 30),
        ("70\x1fZEBRA", 42),
    ]


def test_sagemaker_requests_and_worker_responses(tmp_path):
    contents = {"w1": {"crowd-classifier": {"label": "cat"}}, "w2": {"crowd-classifier": {"label": "dog"}}}
    annotations = [{"workerId": w, "annotationData": {"content": json.dumps(c)}} for w, c in contents.items()]
    request = [{"datasetObjectId": "3", "dataObject": {"s3Uri": "s3://b/x.jpg"}, "annotations": annotations}]
    response = {"answers": [{"workerId": w, "answerContent": c} for w, c in contents.items()]}
    saved(tmp_path / "worker-response" / "iteration-1" / "3" / "2024-01-01.json", json.dumps(response))
    for path in saved(tmp_path / "request.json", json.dumps(request)), tmp_path / "worker-response":
        assert claims_of(path) == [("3", "w1", "cat"), ("3", "w2", "dog")]
    del annotations[0]["workerId"]
    assert "it lacks 'workerId'" in refusal(saved(tmp_path / "request.json", json.dumps(request)))


def test_worker_responses_gathered_in_one_folder_stay_apart(tmp_path):
    for name in "cat", "dog":
        response = {"answers": [{"workerId": "w", "answerContent": {"label": name}}]}
        saved(tmp_path / "job" / f"{name}.json", json.dumps(response))
    assert claims_of(tmp_path / "job") == [("job/cat", "w", "cat"), ("job/dog", "w", "dog")]


def test_inline_gold_is_found_beside_a_plain_file(tmp_path):
    plain = saved(tmp_path / "plain.csv", "task,worker,label\ny,w,dog\n")
    header = ["INPUT:text", "OUTPUT:kind", "GOLDEN:kind", "ASSIGNMENT:worker_id"]
    export = table(tmp_path / "pool.tsv", header, ["x", "dog", "cat", "w"], delimiter="\t")
    source = source_of([plain, export])
    assert source.gold(None, "categorical").rows() == [("x", "cat")]
    assert claims_of(source) == [("y", "w", "dog"), ("x", "w", "dog")]


def test_mturk_empty_braces_are_no_answer(tmp_path):
    rows = ["H", "A", "Approved", "cat"], ["H", "B", "Approved", "{}"]
    source = source_of(mturk(tmp_path / "batch.csv", ["Answer.kind"], *rows))
    assert [label for _, _, label in claims_of(source) if label] == ["cat"]
    assert source.tally.left_out == {"blank label": 1}
