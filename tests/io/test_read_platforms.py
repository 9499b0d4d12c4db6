"""Exports as projects really have them: other interfaces, several installs and jobs, and stray answers."""

import hashlib
import json

import polars as pl
import pytest

from mr_tbp.io.read.pseudonyms import KEY_VARIABLE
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
from tests.support import mr_tbp_command


def prodigy(number, worker, answer="accept", **more):
    return {
        "text": "x",
        "_input_hash": number,
        "_task_hash": 9,
        "answer": answer,
        "_annotator_id": worker,
        **more,
    }


@pytest.mark.parametrize("form", FORMATS)
def test_prodigy_choices_are_in_accept(form, tmp_path):
    records = [prodigy(int(t[1]), w, id=t, accept=[x], meta={"leaf": t}) for t, w, x in TREES]
    records += [records[0] | {"answer": button, "_annotator_id": "wd"} for button in ("ignore", "reject")]
    for options in {}, {"task": "meta.leaf"}:
        source = source_of(FORMATS[form](tmp_path, records), **options)
        assert [claim for claim in claims_of(source) if claim[2]] == TREES
        assert source.tally.left_out == {"ignored example": 1, "rejected example": 1}


def test_prodigys_other_interfaces(tmp_path):
    path = json_lines(tmp_path / "a", [prodigy(5, "a", label="OAK"), prodigy(5, "a", "reject", label="ELM")])
    assert claims_of(path) == [("5 | OAK", "a", "accept"), ("5 | ELM", "a", "reject")]
    assert claims_of(path, property="label")[0] == ("5\x1fOAK", "a", "accept")
    json_lines(path, [prodigy(5, "a", _view_id="ner_manual", spans=[{"start": 0, "end": 1, "label": "OAK"}])])
    assert "a span" in refusal(path)
    json_lines(path, [prodigy(5, "a", _view_id="blocks", transcript="oak")])
    assert "--label" in refusal(path)
    assert claims_of(path, label="transcript") == [("5", "a", "oak")]
    json_lines(path, [prodigy(5, None, accept=[1, 2])])
    assert claims_of(path, "categorical", worker_per="file") == [("5", "a", "1"), ("5", "a", "2")]


def responses(task):
    given = [{"user_id": w, "value": x, "status": "submitted"} for w, x in BY_TASK[task].items()]
    return [*given, {"user_id": "wd", "value": "yew", "status": "discarded"}]


ARGILLA = {
    "flattened": lambda task: {
        "id": task,
        "status": "completed",
        "tree.suggestion": "yew",
        **{
            f"tree.responses{end}": [one[key] for one in responses(task)]
            for end, key in [("", "value"), (".users", "user_id"), (".status", "status")]
        },
    },
    "nested": lambda task: {"id": task, "fields": {"text": "x"}, "responses": {"tree": responses(task)}},
    "version 1": lambda task: {
        "external_id": task,
        "tree": responses(task),
        "tree-suggestion-metadata": None,
    },
    "version 1, as lists": lambda task: {
        "external_id": task,
        "tree": pl.DataFrame(responses(task)).to_dict(as_series=False),
        "tree-suggestion-metadata": None,
    },
    "version 1, by user": lambda task: {
        "external_id": task,
        "fields": {"text": "x"},
        "responses": [
            {"user_id": one["user_id"], "status": one["status"], "values": {"tree": {"value": one["value"]}}}
            for one in responses(task)
        ],
    },
}


@pytest.mark.parametrize("form", ["JSON", "Parquet", "CSV"])
@pytest.mark.parametrize("layout", ARGILLA)
def test_argilla_counts_submitted_responses(layout, form, tmp_path):
    source = source_of(FORMATS[form](tmp_path, list(map(ARGILLA[layout], VOTES))))
    assert [claim for claim in claims_of(source) if claim[2]] == TREES
    assert source.tally.left_out == {"discarded response": 4}


def test_each_of_argillas_questions_has_its_own_users(tmp_path):
    record = {
        "id": "t",
        "a.responses": [31],
        "a.responses.users": ["x"],
        "b.responses": [42],
        "b.responses.users": ["y"],
    }
    path = json_lines(tmp_path / "a", [record])
    assert "could be the answer: a, b" in refusal(path)
    assert claims_of(path, label="b.responses", worker="b.responses.users") == [("t", "y", 42)]
    assert claims_of(path, label="a,b") == [("t\x1fa", "x", 31), ("t\x1fb", "y", 42)]


def annotation(number, user, choice, **more):
    return {
        "id": number,
        "completed_by": user,
        "result": [{"from_name": "tree", "value": {"choices": [choice]}}],
        **more,
    }


def project(path, own, user, first=1, prefix=""):
    """The tasks are numbered from `first`."""
    tasks = [
        {"id": n, "data": {"image": f"{prefix}{task}.jpg"}, "annotations": [annotation(n, user, label)]}
        for n, (task, label) in enumerate(own, first)
    ]
    if path.suffix == ".json":
        return saved(path, json.dumps(tasks))
    rows = ([n, user, n, f"{prefix}{task}.jpg", 1, label] for n, (task, label) in enumerate(own, first))
    return table(path, ["annotation_id", "annotator", "id", "image", "lead_time", "tree"], *rows)


@pytest.mark.parametrize("options", [{}, {"task": "image"}, {"worker_per": "file"}])
@pytest.mark.parametrize("suffix", ["json", "csv"])
def test_label_studio_installs_share_neither_task_ids_nor_users(suffix, options, tmp_path):
    for n, (worker, own) in enumerate(BY_WORKER.items()):
        order = list(own.items())[n:] + list(own.items())[:n]
        project(tmp_path / f"{worker}.{suffix}", order, 1, prefix=f"/data/upload/{n}/{n}bcdef12-")
    assert sorted(claims_of(tmp_path, label="tree", **options)) == [(f"{t}.jpg", w, x) for t, w, x in TREES]


def test_label_studio_projects_of_one_install_share_their_users(tmp_path):
    for n, own in enumerate(BY_WORKER.values()):
        project(tmp_path / f"{n}.json", own.items(), n + 1, first=10 * n)
    assert sorted(claims_of(tmp_path)) == [(f"{t}.jpg", str(WORKERS.index(w) + 1), x) for t, w, x in TREES]


def test_label_studio_installs_with_the_same_task_ids_keep_them(tmp_path):
    for worker, own in BY_WORKER.items():
        project(tmp_path / f"{worker}.json", own.items(), 1)
    assert sorted(claims_of(tmp_path)) == [(t[1], w, x) for t, w, x in TREES]


def test_label_studios_storage_has_a_file_per_annotation(tmp_path):
    for n, (task, worker, label) in enumerate(TREES):
        user, about = {"id": worker, "email": "a@example.org"}, {"id": task, "data": {"image": task}}
        saved(tmp_path / str(n), json.dumps(annotation(n, user, label, task=about)))
    assert sorted(claims_of(tmp_path)) == TREES
    assert "it lacks 'team'" in refusal(tmp_path, worker="team")


@pytest.mark.parametrize(
    ("value", "shape"),
    [
        ({"start": 0, "end": 2, "labels": ["oak"]}, "a span"),
        ({"x": 1, "y": 2, "width": 3, "height": 4, "rectanglelabels": ["oak"]}, "a box"),
    ],
)
def test_label_studios_regions_are_refused(value, shape, tmp_path):
    marked = annotation(1, 1, "") | {"result": [{"from_name": "tree", "value": value}]}
    assert shape in refusal(
        saved(tmp_path / "a", json.dumps([{"id": 1, "data": {}, "annotations": [marked]}]))
    )


def test_pseudonyms_need_the_users_key_and_predict_knows_them(tmp_path, monkeypatch, caplog):
    def names(known=()):
        source = source_of(tmp_path / "a.json")
        source.pseudonyms.recognise(pl.Series(known, dtype=pl.String))
        return {worker for _, worker, _ in claims_of(source)}

    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "ours"))
    project(tmp_path / "a.json", BY_WORKER["wa"].items(), {"email": "ann@example.org"})
    mr_tbp_command("fit", tmp_path / "a.json", "-o", tmp_path / "out", "--model", "majority")
    ours = set(pl.read_csv(tmp_path / "out" / "workers.csv")["worker"])
    key = tmp_path / "ours" / "mr_tbp" / "pseudonym-key"
    assert names() == ours and key.stat().st_mode & 0o077 == 0
    assert not any(key.read_bytes().strip() in path.read_bytes() for path in (tmp_path / "out").iterdir())

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "theirs"))
    unkeyed = "annotator-" + hashlib.sha256(b"ann@example.org").hexdigest()[:12]
    assert len(names(list(ours)) | ours | {unkeyed}) == 3 and KEY_VARIABLE in caplog.text
    assert names([unkeyed]) == {unkeyed}
    done = mr_tbp_command(
        "predict", tmp_path / "a.json", "--from", tmp_path / "out", "-o", tmp_path / "later"
    )
    assert KEY_VARIABLE in done.stderr
    monkeypatch.setenv(KEY_VARIABLE, key.read_text())
    assert names() == ours


def mturk(path, columns, *rows):
    return table(path, ["HITId", "WorkerId", *columns], *rows)


def test_mturk_parts_ticked_boxes_and_refuses_drawn_ones(tmp_path):
    path = mturk(tmp_path / "a.csv", ["Answer.trees"], ["h", "a", "oak|elm"])
    assert claims_of(path) == [("h", "a", "oak"), ("h", "a", "elm")]
    assert claims_of(path, split="") == [("h", "a", "oak|elm")]
    box = json.dumps([{"label": "oak", "left": 1, "top": 2, "width": 3, "height": 4}])
    assert "a box" in refusal(mturk(path, ["Answer.boxes"], ["h", "a", box]))
    assert "not merged" in refusal(path, label="boxes.left")


def test_mturk_finds_an_items_number_within_a_name(tmp_path):
    columns = ["Input.clip1_url", "Input.clip2_url", "Answer.Q1Answer", "Answer.Q2Answer", "Answer.comment"]
    path = mturk(tmp_path / "a.csv", columns, ["h", "a", "c1", "c2", "oak", "elm", "fun"])
    assert claims_of(path, label="Q*", task="Input.clip_url") == [("c1", "a", "oak"), ("c2", "a", "elm")]
    assert "not numbered by item" in refusal(path, label="comment", task="clip_url")


def zooniverse(path, *values, first=1, name="v{}"):
    """All on one subject."""
    rows = (
        [n, name.format(n), 7, json.dumps([{"task": "T0", "value": value}]), 1]
        for n, value in enumerate(values, first)
    )
    return table(path, ["classification_id", "user_name", "workflow_id", "annotations", "subject_ids"], *rows)


def seen(species, count=None):
    return [{"choice": species, "answers": {"HOWMANY": count} if count else {}}]


@pytest.mark.parametrize(
    ("codes", "labels"),
    [
        ("2 10 1150 51", "2 10 11-50 51+"),
        ("2 51", "2 51+"),
        ("1 2 35 610 11", "1 2 3-5 6-10 11+"),
        ("1 1120 2150 51100 100", "1 11-20 21-50 51-100 100+"),
    ],
)
def test_zooniverse_ranges_stay_labels(codes, labels, tmp_path):
    path = zooniverse(tmp_path / "a.csv", *(seen("GNU", code) for code in codes.split()))
    assert [label for _, _, label in claims_of(path, label="HOWMANY")] == labels.split()
    assert "is not a number" in refusal(path, "numeric", label="HOWMANY")


def test_zooniverse_counts_what_a_volunteer_did_not_see_as_zero(tmp_path):
    values = (
        seen("NOTHINGHERE"),
        ["Nothing Here"],
        seen("LION", "12"),
        seen("LN", "14") + seen("GNU", "25"),
        seen("GNU"),
    )
    path = zooniverse(tmp_path / "a.csv", *values)
    assert [label for _, _, label in claims_of(path, label="HOWMANY")] == [0, 0, 12, 14, 25, None]
    by_species = claims_of(path, label="HOWMANY", property="choice")
    assert [label for task, _, label in by_species if task == "1\x1fLION"] == [0, 0, 12, 14, 0]
    assert [label for task, _, label in by_species if task == "1\x1fGNU"] == [0, 0, 0, 25, None]
    assert [label for _, _, label in claims_of(path, label="choice")][:4] == ["NOTHINGHERE"] * 2 + [
        "LION"
    ] * 2


def test_zooniverse_leaves_out_error_texts_strays_and_repeated_rows(tmp_path):
    values = "oak", "oak", "unknown answer label", [{"error": "task cannot be exported"}], [{"x": 1, "y": 2}]
    zooniverse(tmp_path / "old.csv", *values, name="not-logged-in-a{}")
    zooniverse(tmp_path / "new.csv", *values, "elm", name="not-logged-in-b{}")
    source = source_of(tmp_path)
    assert [label for _, _, label in claims_of(source) if label] == ["oak", "oak", "elm"]
    assert source.tally.left_out == {
        "repeated classification": 5,
        "the exporter's error text": 2,
        "no label, but a point": 1,
    }
    assert "2 (the exporter's error text)" in refusal(zooniverse(tmp_path / "a.csv", *values[2:4]))


def test_each_of_zooniverses_dropdowns_has_a_truth(tmp_path):
    menus = [
        {"select_label": "Month", "option": True, "value": "f3", "label": "March"},
        {"select_label": "Place", "option": False, "value": "Rye"},
    ]
    assert claims_of(zooniverse(tmp_path / "a.csv", menus)) == [
        ("1\x1fMonth", "v1", "March"),
        ("1\x1fPlace", "v1", "Rye"),
    ]
    assert claims_of(zooniverse(tmp_path / "a.csv", menus[:1])) == [("1", "v1", "March")]


def test_sagemaker_jobs_keep_their_objects_apart(tmp_path):
    for job in "oak", "elm":
        response = {"answers": [{"workerId": "w", "answerContent": {"label": job}}]}
        saved(
            tmp_path / "jobs" / job / "annotations/worker-response/iteration-1/0/a.json", json.dumps(response)
        )
        given = [{"workerId": "w", "annotationData": {"content": json.dumps({"label": job})}}]
        request = [{"datasetObjectId": "0", "dataObject": {"s3Uri": f"s3://b/{job}"}, "annotations": given}]
        saved(tmp_path / "requests" / f"{job}.json", json.dumps(request))
    assert claims_of(tmp_path / "jobs") == [("elm/0", "w", "elm"), ("oak/0", "w", "oak")]
    assert claims_of(tmp_path / "requests") == [("s3://b/elm", "w", "elm"), ("s3://b/oak", "w", "oak")]
    given[0]["annotationData"] = {"content": None, "s3Uri": "s3://b/answer.json"}
    assert "annotationData.s3Uri" in refusal(saved(tmp_path / "a.json", json.dumps(request)))
