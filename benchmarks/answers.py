"""Ratings, tags and text: errors on real sets, and the time beside crowd-kit's ROVER.

python -m benchmarks.answers DATA [--speed]

DATA holds the folders ordinal, multilabel and text, with a folder of claims.csv and truth.csv per set.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein

import mr_tbp
from benchmarks.measure import best_seconds, show
from benchmarks.real_numbers import RealSet, overall, real_sets


def rating_error(real: RealSet, table: pd.DataFrame) -> float:
    """The geometric mean of `mean`'s RMSE over the plain mean's, and `truth`'s MAE over the median's."""
    mean, grade, plain, median = (
        estimates.astype(float).reindex(real.truth.index) - real.truth
        for estimates in (table["mean"], table["truth"], real.rule("mean"), real.rule("median"))
    )
    rmse = np.sqrt((mean**2).mean() / (plain**2).mean())
    return float(np.sqrt(rmse * grade.abs().mean() / median.abs().mean()))


def ratings(folder: Path) -> None:
    rows = {}
    for real in real_sets(folder):
        table = mr_tbp.Ratings().fit(real.claims).truths_
        with_gold = [
            rating_error(rest, mr_tbp.Ratings().fit(real.claims, gold).truths_)
            for gold, rest in real.gold_draws(50)
        ]
        known = table.reindex(real.truth.index)
        rows[real.name] = {
            "error": rating_error(real, table),
            "with 50 gold": np.mean(with_gold) if with_gold else np.nan,
            "cover": real.truth.between(known["low"], known["high"]).mean(),
            "right grade": (known["truth"] == real.truth.round()).mean(),
            "confidence": known["confidence"].mean(),
        }
    scores = pd.DataFrame(rows).T
    print(scores.round(3).to_string())
    show("ordinal: error", overall(scores["error"]), at_most=0.96)
    show("ordinal: error on the worst set", scores["error"].max(), at_most=1.05)
    show("ordinal: error with 50 gold", overall(scores["with 50 gold"]), at_most=0.9)


def text_sets(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    for path in sorted(folder.iterdir()):
        claims, truth = (
            pd.read_csv(path / name, dtype=str, keep_default_na=False) for name in ("claims.csv", "truth.csv")
        )
        yield path.name, claims, truth.set_index("task")["truth"]


def tags(folder: Path) -> None:
    scores = []
    for name, claims, truth in text_sets(folder):
        given = mr_tbp.Tags().fit_predict(claims).dropna()
        found, right = (
            {pair for pair in side.items() if pair[1] and pair[0] in truth.index} for side in (given, truth)
        )
        scores.append(2 * len(found & right) / (len(found) + len(right)))
        show(f"multilabel: F1 on {name}", scores[-1])
    show("multilabel: F1", float(np.mean(scores)), at_least=0.72)


def words(text: str) -> list[str]:
    return re.sub(r"[^\w' ]", " ", text.lower()).split()


def word_error(answers: pd.Series, truth: pd.Series) -> float:
    pairs = ((words(answers[task]), words(right)) for task, right in truth.items())
    return float(np.mean([Levenshtein.distance(answer, right) / len(right) for answer, right in pairs]))


def texts(folder: Path) -> None:
    for name, claims, truth in text_sets(folder):
        show(f"text: word error on {name}", word_error(mr_tbp.Transcripts().fit_predict(claims), truth))


def beside_rover(name: str, claims: pd.DataFrame, truth: pd.Series) -> None:
    from crowdkit.aggregation import ROVER

    theirs, answers = claims.rename(columns={"label": "text"}), []
    rover = best_seconds(lambda: answers.append(ROVER(words, " ".join).fit_predict(theirs)), repeats=1)
    ours = best_seconds(lambda: mr_tbp.Transcripts().fit_predict(claims))
    show(f"text: ROVER's word error on {name}", word_error(answers[0], truth))
    show(f"text: seconds on {name}", ours)
    show(f"text: times as fast as ROVER on {name}", rover / ours, at_least=30)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--speed", action="store_true", help="Only time text. Needs crowd-kit.")
    options = parser.parse_args()
    if options.speed:
        for real_set in text_sets(options.data / "text"):
            beside_rover(*real_set)
    else:
        ratings(options.data / "ordinal")
        tags(options.data / "multilabel")
        texts(options.data / "text")
