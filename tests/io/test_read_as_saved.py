"""Gold, priors and streams, as other systems and people save them."""

import json
from contextlib import closing

import polars as pl
import pytest

from mr_tbp.errors import InputError
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.prior import read_prior
from mr_tbp.io.stream.arrivals import Arrivals
from mr_tbp.io.stream.feed import Feed
from tests.reading import book, claims_of, saved, source_of

JOINED, APART = "\u00e9lm", "e\u0301lm"
PRIOR = [{"task": "t1", "oak": 0.75, "elm": 0.25}, {"task": "t2", "oak": 0.5, "elm": 0.5}]


def prior_of(path):
    cells = read_prior(path, ReadOptions()).explode("prior").unnest("prior")
    return cells.pivot("label", index="task").to_dicts()


@pytest.mark.parametrize(("ending", "encoding"), [("\r", "utf-8"), ("\n", "utf-16")])
def test_json_that_is_recoded_and_read_to_its_end_at_once(ending, encoding, tmp_path):
    text = "".join(json.dumps(record) + ending for record in PRIOR)
    assert prior_of(saved(tmp_path / "prior.jsonl", text.encode(encoding))) == PRIOR


def test_a_sheet_of_notes_is_no_prior(tmp_path):
    rows = [list(PRIOR[0]), *(list(record.values()) for record in PRIOR)]
    notes = [["From the classifier"], ["Do not edit"], ["Second run"]]
    assert prior_of(book(tmp_path / "prior.xlsx", Notes=notes, Prior=rows)) == PRIOR


def test_a_prior_with_no_rows_says_so(tmp_path):
    with pytest.raises(InputError, match="has only a header"):
        prior_of(saved(tmp_path / "prior.csv", "task,oak,elm\n"))


@pytest.mark.parametrize(("claimed", "known"), [(JOINED, APART), (APART, JOINED)])
def test_gold_takes_the_accents_of_the_claimed_class(claimed, known, tmp_path):
    source = source_of(saved(tmp_path / "a.csv", f"task,worker,label\nt,a,{claimed}\nt,b,oak\n"))
    gold = source.gold(pl.DataFrame({"task": ["t"], "truth": [known]}), "categorical")
    assert gold.rows() == [("t", claimed)]


@pytest.mark.parametrize("case", ["lower", "keep"])
def test_either_case_joins_accents_to_their_letters(case, tmp_path):
    path = saved(tmp_path / "a.csv", f"task,worker,label\nt,a,{JOINED}\nt,b,{APART}\n")
    assert len({label for _, _, label in claims_of(path, case=case)}) == 1


def test_a_stream_says_how_to_convert_a_json_array(tmp_path):
    path = saved(tmp_path / "a.json", json.dumps([{"task": "t", "worker": "a", "label": 15}]))
    with closing(Feed(str(path), follow=False)) as feed, pytest.raises(InputError, match="is a JSON array"):
        Arrivals(feed, ReadOptions(), lambda: False).wait()
