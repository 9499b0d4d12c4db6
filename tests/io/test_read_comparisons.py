"""Tables that compare two items."""

import json

import pandas as pd
import polars as pl
import pytest

import mr_tbp
from mr_tbp.api.fitting import Plan, fitting
from mr_tbp.errors import InputError
from mr_tbp.io.read.chunks import parse_chunk
from mr_tbp.io.read.claims import ClaimSource, ReadOptions
from mr_tbp.io.read.layouts.detect import detect_layout
from mr_tbp.io.read.layouts.layout import Layout
from tests.aws import BUCKET, serving
from tests.comparisons import contest
from tests.jobs import assert_same_table, embedded
from tests.support import mr_tbp_command

PLAIN = "worker,left,right,label\nu,A,B,A\nv,B,A,A\nu,C,B,B\nv,B,C,tie\nu,A,C,A\n"
ARENA = """question_id,model_a,model_b,winner,judge
1,A,B,model_a,u
1,B,A,model_b,v
2,C,B,model_b,u
2,B,C,tie (bothbad),v
3,A,C,model_a,u
"""


def run(tmp_path, text, plan=Plan(), name="claims.csv", **options):  # noqa: B008
    (tmp_path / name).write_text(text)
    with fitting(ClaimSource([tmp_path / name], ReadOptions(**options)), plan) as done:
        return pl.concat(done.results()), done.record()


def wins(results):
    return {item: (won, claims) for item, won, claims in results["item", "wins", "claims"].rows()}


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        ARENA,
        "A title\n\n" + PLAIN.replace(",", ";") + "\n;;;\n",
        "judge,Item 1,Item 2,choice\nu,A,B,1\nv,B,A,2\nu,C,B,2\nv,B,C,Draw\nu,A,C,1\n",
        "model_a,model_b,winner\nA,B,a\nB,A,b\nC,B,b\nB,C,tie\nA,C,a\n",
        "left,right,label\n A,B ,left\nB,A,Right\nC,B,right\nB,C,equal\nA,C,LEFT \n",
        "\n".join(map(json.dumps, pl.read_csv(ARENA.encode()).with_columns(turns=["hi"]).rows(named=True))),
    ],
)
def test_each_way_to_write_comparisons_gives_the_same_wins(tmp_path, text):
    results, record = run(tmp_path, text)
    assert wins(results) == {"A": (3, 3), "B": (1.5, 4), "C": (0.5, 3)}
    assert (record["type"], record["model"], record["claims"]) == ("pairwise", "noisy-bradley-terry", 5)


def test_winners_and_losers(tmp_path):
    assert wins(run(tmp_path, "winner,loser\na,b\na,c\n")[0]) == {"a": (2, 2), "b": (0, 1), "c": (0, 1)}


def test_whole_numbers_as_ids_beside_a_blank(tmp_path):
    claims = pd.DataFrame({"worker": 7, "left": [1, 2, 3], "right": [2, 3, 1], "label": [1, 2, None]})
    assert list(mr_tbp.BradleyTerry().fit_predict(claims).index) == [1, 2, 3]
    assert wins(run(tmp_path, claims.to_csv(index=False))[0]) == {"1": (1, 1), "2": (1, 2), "3": (0, 1)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "u,B,C,A\n", "line 7: the label 'A' is neither side: it should be 'B', 'C' or tie"),
        (ARENA + "4,B,C,model_c,u\n", "line 7: the label 'model_c' is neither side"),
        (PLAIN + "u,B,,B\n", "line 7: the right is blank"),
    ],
)
def test_a_bad_row_is_refused_by_its_line_or_left_out(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, text)
    assert run(tmp_path, text, skip_bad_rows=True)[1]["rows_left_out"] == {"bad row": 1}


def test_rows_that_compare_nothing_are_counted(tmp_path):
    _, record = run(tmp_path, PLAIN + "u,A,A,A\nu,A,B,\nu,B,C,NA\n")
    assert (record["claims"], record["rows_left_out"]) == (5, {"an item against itself": 1, "blank label": 2})


def test_labels_about_a_pair_are_still_categories(tmp_path):
    matching = "task,worker,left,right,label\n1,u,a,b,match\n1,v,a,b,match\n2,u,a,c,other\n"
    assert run(tmp_path, matching)[1]["type"] == "categorical"
    results, _ = run(tmp_path, ARENA, Plan(model="majority"))
    assert results.filter(task="3")["truth"].item() == "model_a"


@pytest.mark.parametrize(
    ("text", "plan", "message"),
    [
        (PLAIN, Plan(kind="categorical"), "only a fit with --type pairwise"),
        ("task,worker,label\nt,u,1\n", Plan(kind="pairwise"), "holds no comparisons"),
        ("task,worker,label\nt,u,1\n", Plan(model="bradley-terry"), "holds no comparisons"),
        ("left,right,label,property\na,b,a,tone\n", Plan(), "each property's rows apart"),
    ],
)
def test_a_mismatch_names_its_cause(tmp_path, text, plan, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, text, plan)


def test_a_clusters_node_parses_as_the_driver_does(tmp_path):
    (path := tmp_path / "claims.csv").write_text(ARENA)
    claims = ClaimSource([path], ReadOptions())
    layout = detect_layout(ARENA.encode(), claims.options)
    parsed = parse_chunk(ARENA.encode(), Layout.from_json(layout.to_json()), "pairwise")
    assert parsed.batch.equals(pl.concat(claims.batches("pairwise")))


def test_claims_and_results_may_be_on_s3(tmp_path, monkeypatch):
    contest(claims=300).claims.write_csv(claims := tmp_path / "claims.csv")
    with serving(monkeypatch) as cloud:
        cloud.put("claims.csv", claims.read_bytes())
        mr_tbp_command("fit", f"{BUCKET}/claims.csv", "-o", f"{BUCKET}/out")
        assert_same_table(cloud.fetch("out", tmp_path / "there"), embedded(claims, tmp_path / "here"))
