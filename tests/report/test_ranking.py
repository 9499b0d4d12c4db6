"""`evaluate`, `next` and `report` on comparisons."""

import io
import json
import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

import mr_tbp
from mr_tbp.report.ranking.allocation import next_pairs
from tests.comparisons import contest, judged
from tests.support import mr_tbp_command

HOSTILE = "<b>=x</b>"


def test_every_command(tmp_path):
    claims, scores, _ = contest(side=0.8, odd=[-1])
    apart = pl.DataFrame({"worker": "w1", "left": [HOSTILE, "y"], "right": ["y", "q"], "label": ["y", None]})
    pl.concat([claims, apart]).write_csv(source := tmp_path / "claims.csv")
    pl.DataFrame({"item": list(scores), "truth": list(scores.values())}).write_csv(
        truth := tmp_path / "t.csv"
    )
    said = mr_tbp_command("fit", source, "-o", out := tmp_path / "out").stderr
    assert all(words in said for words in ("2 groups", "the left one wins", "w0 (contrary)"))

    truths = pl.read_csv(out / "truths.csv")
    assert truths.columns == ["item", "truth", "sd", "low", "high", "rank", "claims", "group"]
    ranked = truths.filter(group=1)
    evaluation = json.loads(mr_tbp_command("evaluate", out, truth, "--json").stdout)
    wanted = spearmanr(ranked["truth"], [scores[item] for item in ranked["item"]]).statistic
    assert evaluation["parts"][0]["scores"]["noisy-bradley-terry"]["spearman"] == pytest.approx(wanted)
    assert "30 items scored" in mr_tbp_command("evaluate", out, truth).stdout

    pairs = pl.read_csv(io.StringIO(mr_tbp_command("next", out, "--budget", 40).stdout))
    assert pairs["extra_claims"].sum() == 40
    joined = {*pairs["left"].head(3), *pairs["right"].head(3)}
    assert joined & {"y", HOSTILE}
    assert "q" in {*pairs["left"], *pairs["right"]}

    mr_tbp_command("report", out, "--truth", truth)
    html = (out / "report.html").read_text()
    assert all(words in html for words in ("Pairs to ask next", "Spearman", "&lt;b&gt;=x"))
    assert not re.search(r"\b(nan|inf|None)\b|<b>=x", html)

    mr_tbp_command("predict", source, "--from", out, "-o", tmp_path / "again")
    assert pl.read_csv(tmp_path / "again/truths.csv")["item"].equals(truths["item"])


def items_of(claims):
    truths = mr_tbp.BradleyTerry().fit(claims).truths_
    return pl.from_pandas(truths.reset_index().astype({"item": str})).with_columns(group=1)


@pytest.mark.parametrize("budget", [1, 7, 1000, 10**12])
def test_the_whole_budget_is_spent_and_sides_are_balanced(budget):
    pairs, _ = next_pairs(items_of(contest(items=5, claims=50).claims), budget, 1.0)
    assert pairs["extra_claims"].sum() == budget
    asked = {(left, right): claims for left, right, claims in pairs.rows()}
    assert all(a != b and abs(claims - asked.get((b, a), 0)) <= 1 for (a, b), claims in asked.items())


def test_the_advised_pairs_settle_the_order_better_than_random_ones():
    misses = np.zeros(2)
    for seed in range(15):
        claims, scores, _ = contest(seed, claims=1000, score_sd=2.0)
        first, random = claims.head(400), np.random.default_rng(seed)
        pairs, _ = next_pairs(items_of(first), 600, 2.0)
        pairs = pairs.select(pl.col("left", "right").repeat_by("extra_claims").explode())
        sides = (pairs[side].str.slice(1).cast(int).to_numpy() for side in ("left", "right"))
        more = pairs.with_columns(
            worker=pl.lit("w0"), label=judged(random, np.array([*scores.values()]), *sides)
        )
        for way, bought in enumerate([pl.concat([first, more], how="diagonal"), claims]):
            items = items_of(bought)
            misses[way] += 1 - spearmanr(items["truth"], [scores[item] for item in items["item"]]).statistic
    assert misses[0] < 0.9 * misses[1], misses
