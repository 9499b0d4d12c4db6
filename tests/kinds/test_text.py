"""Transcripts: the alignment, the vote, and what the answer keeps."""

import polars as pl
import pytest

import mr_tbp
from mr_tbp.kinds.text import MAX_CHARACTERS
from mr_tbp.kinds.words import word_errors
from tests.answer_crowds import claims_of, text_crowd

CASES = [
    ("The cat sat down.", ["The cat sat town.", "A cat sat down.", "The bat sat down."]),
    ("a b c d e f", ["b c d e f", "a b d e f", "a b c d e"]),
    ("a b c d", ["x a b c d", "a b y z c d", "a b c d w"]),
    ("a b c d e f g h", ["a b c d g h", "p b c d e f g q", "a r s d e f g h"]),
    (
        'She said, "Don\'t!"',
        ["she said don’t", 'She said, "Don\'t!"', 'She sad, "Don\'t!"', 'He said, "Don\'t!"'],
    ),
    ("今天天气很好。", ["今天天汽很好。", "今天天气狠好。", "金天天气很好。"]),
    ("Мы идём домой", ["Мы идём домом", "Вы идём домой", "Мы едем домой"]),
    ("मैं घर जा रहा हूँ", ["मैं घर जा रही हूँ", "मैं घर आ रहा हूँ", "में घर जा रहा हूँ"]),
    ("[1, 2]", ["[1, 2]", "[1, 2]", "[1, 3]"]),
    ("007.50", ["007.50"]),
    ("?", ["?", "?"]),
]


@pytest.mark.parametrize(("expected", "texts"), CASES)
def test_the_vote_on_each_word(expected, texts):
    claims = claims_of(*(("t", f"w{n}", text) for n, text in enumerate(texts)))
    assert mr_tbp.Transcripts().fit_predict(claims).tolist() == [expected]


def test_tasks_do_not_disturb_each_other():
    rows = [(str(k), f"w{k}-{n}", text) for k, (_, texts) in enumerate(CASES) for n, text in enumerate(texts)]
    assert mr_tbp.Transcripts().fit_predict(claims_of(*rows)).tolist() == [expected for expected, _ in CASES]


def test_word_errors_ignore_case_and_punctuation():
    answers, truths = (
        pl.Series(["Hello, world!", "a c d e", None]),
        pl.Series(["hello world", "a b c d", "a"]),
    )
    assert word_errors(answers, truths).tolist() == [0, 0.5, 1]


def test_a_good_record_outweighs_a_bad_one():
    claims, truth = text_crowd()
    model = mr_tbp.Transcripts().fit(claims)
    accuracy = model.workers_["accuracy"]
    assert accuracy[:4].min() > 0.88 > 0.72 > accuracy[4:].max()
    assert model.evaluate(truth)["parts"][0]["scores"]["transcripts"]["wer"] < 0.02
    for right, wrong in ("a b", "a z"), ("a z", "a b"):
        assert model.predict(claims_of(("t", "w0", right), ("t", "w7", wrong))).tolist() == [right]


def test_gold_teaches_whom_to_trust():
    rows = [(f"t{n}", who, f"take {n} {end}") for n in range(40) for who, end in (("a", "x x"), ("b", "y y"))]
    gold = {f"t{n}": f"take {n} y y" for n in range(20)}
    assert mr_tbp.Transcripts().fit_predict(claims_of(*rows), gold).str.endswith("y y").all()


def test_a_text_past_the_limit_is_refused_with_its_row():
    claims = claims_of(("t", "a", "short"), ("t", "b", "x" * (MAX_CHARACTERS + 1)))
    with pytest.raises(mr_tbp.InputError, match=r"row 2.*longer than 20,000 characters"):
        mr_tbp.Transcripts().fit(claims)
