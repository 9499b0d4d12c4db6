"""In Python, messages name arguments and classes."""

import ast
import logging
from pathlib import Path

import pytest

import mr_tbp
from mr_tbp.api.messages import for_python

CLAIMS = {"task": [1, 1, 2, 2], "worker": list("abab"), "label": [1.5, 2.5, 3.5, 7.5]}


@pytest.mark.parametrize(
    ("command", "python"),
    [
        ("Name them with --task, --worker and --label.", "Name them with `task`, `worker` and `label`."),
        ("use --model dawid-skene, or --type categorical", "use mr_tbp.DawidSkene, or type='categorical'"),
        (". --skip-bad-rows leaves such rows out", ". skip_bad_rows=True leaves such rows out"),
        ("say --decimal . or --decimal ,", "say decimal='.' or decimal=','"),
        ("--wide --label '*' takes all", "wide=True label='*' takes all"),
        ("as in --task 1 --worker 2", "as in task=1 worker=2"),
        ("is --task the right column?", "is `task` the right column?"),
        ("apart with --property batch.id, or", "apart with property='batch.id', or"),
        ("--runner emr needs an s3:// --work-dir", "runner='emr' needs an s3:// runner_options['work_dir']"),
        ("the task '--wide' in a--task.csv", "the task '--wide' in a--task.csv"),
    ],
)
def test_flags_become_arguments(command, python):
    assert for_python(command) == python


def test_no_message_of_the_reader_or_a_model_keeps_a_flag():
    root = Path(mr_tbp.__file__).parent
    paths = [path for folder in ("io/read", "kinds", "models") for path in (root / folder).rglob("*.py")]
    texts = [
        node.value
        for path in paths
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and " --" in node.value
    ]
    # Where a text ends in these, the flag or the model is filled in later.
    whole = [text for text in texts if not text.endswith(("--", "--model "))]
    assert len(whole) > 30
    assert [text for text in whole if " --" in for_python(text)] == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mr_tbp.Mean(decimal=";"), "`decimal` takes"),
        (lambda: mr_tbp.Mean().fit({"a": [1], "b": [2]}), "Name them with `task`"),
        (lambda: mr_tbp.Mean(type="categorical").fit(CLAIMS), "use mr_tbp.Consensus"),
        (lambda: mr_tbp.Mean().fit(CLAIMS, task_text={1: "x"}), "use mr_tbp.FaitCrowd, or drop `task_text`"),
        (lambda: mr_tbp.Mean(runner_options={"reducers": 2}).fit(CLAIMS), "to runner='embedded'"),
    ],
)
def test_errors(call, message):
    with pytest.raises(mr_tbp.InputError, match=message):
        call()


def test_warnings_too_and_only_during_a_call(caplog):
    mr_tbp.TBPPaper(max_rounds=1).fit(CLAIMS)
    assert "Fit again with a larger `max_rounds`" in caplog.text
    logging.getLogger("mr_tbp").warning("add --wide")
    assert "add --wide" in caplog.text
