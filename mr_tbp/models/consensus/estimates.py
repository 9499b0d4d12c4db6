"""From expected counts to each worker's parameters, (5) and (6), and to the crowd's, (7)."""

import numpy as np

from mr_tbp.core.contract import Tables, Totals
from mr_tbp.models.consensus import constants

# The tables of a worker that are sums over their claims.
RECORD = "right", "claims", "given", "met"
SUMS = *RECORD, "own", "own_right", "own_claims", "gold_right", "gold_claims"

_SURE = 1 - 1e-6  # No probability goes higher, so that no one claim rules an answer out.
_UNLURED_CLAIMS = 10.0  # A prior count of claims that did not follow the lure.
_UNSEEN_MISTAKES = 0.1  # Prior claims per label that is given by mistake.


def first_crowd(classes: int) -> Tables:
    even = np.full(classes + 1, 1 / (classes + 1))
    return {
        "accuracy": np.array(constants.START_ACCURACY),
        "lure": np.array(constants.START_LURE),
        "crowd": _symmetric(classes, constants.START_ACCURACY),
        "shares": even,
        "mistakes": even,
        "tasks": np.array(0.0),
        "purity": np.array(1.0),
        "caution": np.array(1.0),
        "mix_claims": np.array(constants.MIX_CLAIMS),
        "correlation": np.array(constants.START_CORRELATION),
    }


def workers_from(sums: Tables, shared: Tables) -> Tables:
    """(5) and (6). A worker with no claims gets the crowd's parameters."""
    claims, own_claims, own_right = sums["claims"], sums["own_claims"], sums["own_right"]
    caution = float(shared["caution"])
    typical, followed = shared["accuracy"], np.maximum(claims - own_claims, 0)
    odds = typical / (1 - typical) * _ability(own_right, own_claims, typical * own_claims, caution)
    prior = constants.LURE_CLAIMS + constants.LURE_PULL * claims
    lure = (followed + prior * shared["lure"]) / (claims + prior)
    mix = (sums["met"] + shared["mix_claims"] * shared["shares"]) / (claims + shared["mix_claims"])[:, None]
    return {
        "confusion": matrices(sums["own"], shared["crowd"], caution),
        "accuracy": np.minimum(odds / (1 + odds), _SURE),
        "lure": lure.clip(1 - _SURE, _SURE),
        "mix": mix,
    }


def matrices(counts: np.ndarray, crowd: np.ndarray, caution: float) -> np.ndarray:
    """(5): the crowd's matrix times three factors, each of what the worker did over what was expected."""
    # Workers go last, as NumPy is fast only along a long last axis.
    counts = np.ascontiguousarray(np.moveaxis(counts, 0, -1))
    met, diagonal = counts.sum(axis=0), np.eye(len(crowd), dtype=bool)[..., None]
    ability = _ability(
        np.einsum("ccw->w", counts), met.sum(axis=0), np.einsum("cc,cw->w", crowd, met), caution
    )
    matrix = _normalised(crowd[..., None] * np.where(diagonal, ability, 1))
    habit = _ratio(counts.sum(axis=1), np.einsum("lcw,cw->lw", matrix, met), constants.HABIT_CLAIMS)
    matrix = _normalised(matrix * habit[:, None])
    matrix = _normalised(matrix * _ratio(counts, matrix * met, constants.QUIRK_CLAIMS))
    return np.ascontiguousarray(np.moveaxis(matrix, -1, 0))


def crowd_from(workers: Tables, totals: Totals) -> Tables:
    claims = workers["claims"]
    lure = (
        (claims - workers["own_claims"]).sum() / (claims.sum() + _UNLURED_CLAIMS) * (1 - constants.LURE_DECAY)
    )
    tasks = totals["classes"].sum()
    shares, purity = totals["classes"] / max(tasks, 1e-9), totals["purity"] / max(tasks, 1e-9)
    covariance = totals["covariance"] + constants.START_PAIRS * constants.START_CORRELATION
    return crowd_skill(workers) | {
        "lure": np.array(np.clip(lure, 1 - _SURE, constants.MOST_LURE)),
        "shares": class_shares(totals["classes"]),
        "mistakes": _normalised(np.maximum(totals["mistakes"], 0) + _UNSEEN_MISTAKES),
        "tasks": np.array(tasks),
        "purity": np.array(purity),
        "mix_claims": np.array(_mix_claims(workers["met"], claims, shares, purity)),
        "correlation": np.array(max(covariance / (totals["variance"] + constants.START_PAIRS), 0.0)),
    }


def crowd_skill(workers: Tables) -> Tables:
    # Each worker's weight is capped, so that a few busy ones do not set the prior for all.
    weight = 1 / (1 + workers["own_claims"] / constants.CROWD_CLAIMS)
    accuracy = _smoothed((weight * workers["own_right"]).sum(), (weight * workers["own_claims"]).sum())
    return {
        "accuracy": np.array(accuracy),
        "crowd": _crowd_matrix(np.einsum("w,wlc->lc", weight, workers["own"])),
    }


def class_shares(tasks: np.ndarray) -> np.ndarray:
    return _normalised(tasks + 1)


def _crowd_matrix(counts: np.ndarray) -> np.ndarray:
    """One accuracy for all classes, times a factor per cell."""
    classes = len(counts)
    if classes < 2:
        return np.eye(classes)
    even = _symmetric(classes, _smoothed(np.trace(counts), counts.sum()))
    met = counts.sum(axis=0)
    matrix = met * _normalised(even * _ratio(counts, even * met, constants.CROWD_CELL_CLAIMS))
    matrix += constants.START_CLAIMS * _symmetric(classes, constants.START_ACCURACY)
    rival = np.where(np.eye(classes), 0, matrix).max(axis=0)
    return _normalised(np.maximum(matrix, np.diag(constants.LEAD * rival)))


def _mix_claims(met: np.ndarray, claims: np.ndarray, shares: np.ndarray, purity: float) -> float:
    """(6): by the method of moments, from how much more the workers' mixes differ than by chance."""
    alike = (shares**2).sum()
    excess = ((met - claims[:, None] * shares) ** 2).sum() - claims.sum() * (purity - alike)
    correlation = excess / ((claims * np.maximum(claims - 1, 0)).sum() * (1 - alike) + 1)
    return constants.MIX_CLAIMS + constants.MIX_CAUTION * (1 / np.clip(correlation, 1 - _SURE, 1) - 1)


def _ability(right: np.ndarray, claims: np.ndarray, expected: np.ndarray, caution: float) -> np.ndarray:
    """The factor on the odds of being right."""
    prior = caution * constants.ABILITY_CLAIMS
    return _ratio(right, expected, prior) / _ratio(claims - right, claims - expected, prior)


def _ratio(seen: np.ndarray, expected: np.ndarray, prior: float) -> np.ndarray:
    """The posterior mean of a Poisson rate's factor, under a gamma prior around 1."""
    return (seen + prior) / (expected + prior)


def _smoothed(right: float, claims: float) -> float:
    """Laplace's rule, around the accuracy of an unknown crowd."""
    return (right + 2 * constants.START_ACCURACY) / (claims + 2)


def _symmetric(classes: int, accuracy: float) -> np.ndarray:
    return _normalised(np.where(np.eye(classes), accuracy, (1 - accuracy) / max(classes - 1, 1)))


def _normalised(table: np.ndarray) -> np.ndarray:
    return table / table.sum(axis=0)
