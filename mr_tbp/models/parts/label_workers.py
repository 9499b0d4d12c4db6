"""The columns of `workers.csv` for labels: accuracy with its interval, and whose work to look at."""

from typing import NamedTuple

import numpy as np

from mr_tbp.core.contract import NORMAL_975, Columns, Tables
from mr_tbp.core.names import NameIndex
from mr_tbp.models.parts.flags import flag_columns
from mr_tbp.models.parts.intervals import wilson

_LEAST_CLAIMS = 10  # Nobody is flagged on fewer.
# Skill is the share of the way from guessing to always right.
_LOW_SKILL, _LOW_SHARE = 0.3, 0.6  # A guesser is surely under this, and under this share of the crowd's.
_CROWD_SKILL = 0.2  # In a weaker crowd the estimated truths cannot show who guesses.
_NO_SKILL = 0.05  # Within this of 0, even very many claims are as good as guesses.
_CONTRARY_SKILL = -0.1
_SAME = 0.95  # The share of a constant worker's claims that are one label.
_ENOUGH = 8, 30  # Claims outside the commonest class that it takes to judge; more where they are rare.
_RARE_VARIETY = 0.15


class _Record(NamedTuple):
    """Per worker."""

    claims: np.ndarray
    right: np.ndarray  # As a share.
    guessing: np.ndarray  # The share that would be right if the same labels were given blindly.
    variety: np.ndarray  # The chance that two of their tasks differ in truth.
    spread: np.ndarray  # And that two of their claims differ.


def describe_accuracy(workers: Tables, wrong_labels: float, labels: NameIndex) -> Columns:
    """`workers` has `accuracy`, `right` and `claims`, and may have `given`, `met` and the record on gold."""
    claims = np.maximum(workers["claims"], 1e-9)
    guessing = np.full(len(claims), 1 / (1 + wrong_labels))
    record = _Record(claims, workers["right"] / claims, guessing, 1 - guessing, 1 - guessing)
    constant, favourite = np.zeros(len(claims), bool), np.zeros(len(claims), np.int64)
    if "given" in workers:
        given, met = (workers[name] / claims[:, None] for name in ("given", "met"))
        variety, spread = (np.maximum(1 - (x * x).sum(axis=1), 1e-9) for x in (met, given))
        record = record._replace(guessing=(given * met).sum(axis=1), variety=variety, spread=spread)
        favourite = given.argmax(axis=1)
        constant = _constant(claims, *(1 - x[np.arange(len(claims)), favourite] for x in (given, met)))
    random, contrary = _unskilled(record)
    flagged = (constant | random | contrary) & (claims >= _LEAST_CLAIMS)

    low, high = wilson(workers["accuracy"], claims)
    columns: Columns = {"accuracy": workers["accuracy"], "accuracy_low": low, "accuracy_high": high}
    if "gold_claims" in workers and workers["gold_claims"].any():
        seen = np.where(workers["gold_claims"] > 0, workers["gold_claims"], np.nan)
        on_gold = workers["gold_right"] / seen
        columns |= {"gold_claims": np.rint(workers["gold_claims"]).astype(np.int64), "gold_accuracy": on_gold}
        # The estimated truths can be wrong, and the gold cannot.
        flagged &= constant | ~(wilson(on_gold, seen)[0] > record.guessing)

    def verdict(row: int) -> tuple[str, str]:
        count = f"{claims[row]:.0f} claims"
        if constant[row]:
            label = labels.names[int(favourite[row])]
            return "constant", f"nearly all of {count} are {label!r}, on tasks that others tell apart"
        reason = (
            f"{record.right[row]:.0%} of {count} are right, where guessing gives {record.guessing[row]:.0%}"
        )
        return "contrary" if contrary[row] else "random", reason

    return columns | flag_columns(flagged, verdict)


def _constant(claims: np.ndarray, other_labels: np.ndarray, other_tasks: np.ndarray) -> np.ndarray:
    """Hardly any of the tasks of other classes got another label, and they were not few."""
    return (other_labels <= np.minimum(1 - _SAME, other_tasks / 5)) & (other_tasks * claims >= _ENOUGH[0])


def _unskilled(record: _Record) -> tuple[np.ndarray, np.ndarray]:
    """Among those clearly worse than the crowd: who is no better than a guess, and who is worse."""
    claims, right, guessing, variety, spread = record
    # Informedness, which is 0 for any way of guessing however uneven the classes, and its 95% margin.
    skill = (right - guessing) / variety
    margin = NORMAL_975 * np.sqrt(
        np.maximum(spread, variety) / (claims * variety) * np.minimum(1 / variety - 1, 1)
    )
    informative = variety * claims >= np.where(variety > _RARE_VARIETY, *_ENOUGH)
    crowd = (claims * (right - guessing)).sum() / (claims * variety).sum() if len(claims) else 0.0
    poor = informative & (crowd > _CROWD_SKILL) & (skill + margin < min(_LOW_SKILL, _LOW_SHARE * crowd))
    return poor & (skill < np.maximum(_NO_SKILL, margin)), poor & (skill + margin < _CONTRARY_SKILL)
