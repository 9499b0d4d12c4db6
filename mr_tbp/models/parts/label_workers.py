"""The columns of `workers.csv` for labels: accuracy with its interval, and who looks like a spammer."""

import numpy as np
import polars as pl

from mr_tbp.core.contract import NORMAL_975, Columns, Tables
from mr_tbp.core.names import Roster

_LEAST_CLAIMS = 10  # Nobody is flagged on fewer.
_LEAST_SKILL = 0.3  # Of the way from guessing to always right.
_SAME = 0.95  # The share of a constant worker's claims that are one label.


def describe_accuracy(workers: Tables, wrong_labels: float, labels: Roster) -> Columns:
    """From `accuracy`, `right` and `claims`, and from `given` and `met` by class where there are such."""
    accuracy, claims = workers["accuracy"], np.maximum(workers["claims"], 1e-9)
    low, high = _wilson(accuracy, claims)
    right = workers["right"] / claims
    # The chance that a guess is right, that two tasks' truths differ, and that two claims do.
    guessing = np.full(len(claims), 1 / (1 + wrong_labels))
    variety = spread = 1 - guessing
    constant, favourite = np.zeros(len(claims), bool), np.zeros(len(claims), np.int64)
    if "given" in workers:
        given, met = (workers[name] / claims[:, None] for name in ("given", "met"))
        guessing, favourite = (given * met).sum(axis=1), given.argmax(axis=1)
        variety, spread = (np.maximum(1 - (x * x).sum(axis=1), 1e-9) for x in (met, given))
        # Hardly any of the tasks of other classes got another label, and they were not few.
        other_labels, other_tasks = (
            1 - np.take_along_axis(x, favourite[:, None], 1)[:, 0] for x in (given, met)
        )
        constant = (other_labels <= np.minimum(1 - _SAME, other_tasks / 5)) & (other_tasks * claims >= 5)
    # Informedness, which is 0 for any way of guessing however uneven the classes, and its standard error.
    skill = (right - guessing) / variety
    doubt = np.sqrt(np.maximum(spread, variety) / (claims * variety) * np.minimum(1 / variety - 1, 1))
    # Only tasks outside the commonest class can show skill, and a very rare class is itself uncertain.
    telling = variety * claims >= np.where(variety > 0.15, 8, 30)
    random = telling & (skill + NORMAL_975 * doubt < _LEAST_SKILL)
    rows = np.flatnonzero((constant | random) & (claims >= _LEAST_CLAIMS))
    reasons = [
        f"nearly all of {claims[row]:.0f} claims are {labels.names[int(favourite[row])]!r}, "
        "on tasks that others tell apart"
        if constant[row]
        else f"{right[row]:.0%} of {claims[row]:.0f} claims are right, "
        f"where guessing gives {guessing[row]:.0%}"
        for row in rows
    ]
    empty = pl.Series([None], dtype=pl.String).new_from_index(0, len(claims))
    return {
        "accuracy": accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "flag": empty.clone().scatter(rows, ["constant" if same else "random" for same in constant[rows]]),
        "flag_reason": empty.clone().scatter(rows, reasons),
    }


def _wilson(share: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval."""
    centre = count * share + NORMAL_975**2 / 2
    reach = NORMAL_975 * np.sqrt(count * share * (1 - share) + NORMAL_975**2 / 4)
    return (centre - reach) / (count + NORMAL_975**2), (centre + reach) / (count + NORMAL_975**2)
