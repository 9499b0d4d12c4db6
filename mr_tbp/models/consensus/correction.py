"""What gold teaches of the answers themselves, (10) and (11): a Bayesian logistic regression.

It corrects the model's log odds by a map from the vote to the truth, and by a weight per worker.
Its inputs on a gold task come from parameters that never saw that task.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from mr_tbp.core.contract import Tables
from mr_tbp.core.logits import log_softmax, softmax
from mr_tbp.models.consensus import constants
from mr_tbp.models.consensus.evidence import Evidence

_GENERAL = 4  # Weights on the model's log odds, the classifier's, the vote's shares, and "none of these".
_LEAST_ODDS = -12.0  # As an input, so that one wild log odds does not decide its weight.
_NEWTON_STEPS, _NEWTON_GAIN = 30, 1e-9
_HEATS = np.exp(np.linspace(-1.5, 4, 221))


class Correction(NamedTuple):
    general: np.ndarray
    classes: np.ndarray  # Those of the map.
    map: np.ndarray  # By the label voted for and the truth. The last row is added whatever the vote.
    workers: np.ndarray  # Per worker of the block.


class Examples(NamedTuple):
    """By known task and column."""

    scores: np.ndarray  # The model's log probabilities.
    features: np.ndarray  # With a last axis of coefficients.
    truth: np.ndarray  # Per task, its column.


def none(classes: int) -> Tables:
    """The shared tables of a fit without gold."""
    return {
        "gold_general": np.zeros(_GENERAL),
        "gold_classes": np.empty(0, np.int64),
        "gold_map": np.zeros((1, 0)),
        "gold_heat": np.array(1.0),
        "gold_supported": np.zeros(classes, bool),
        "held_out_tasks": np.empty(0, np.uint64),
        "held_out_labels": np.empty(0, str),
    }


def probabilities(evidence: Evidence) -> np.ndarray:
    """The final ones, by task and column."""
    workers, shared = evidence.parameters.workers, evidence.parameters.shared
    scores = evidence.log_probabilities
    if shared["gold_general"].any():
        learned = Correction(
            shared["gold_general"], shared["gold_classes"], shared["gold_map"], workers["gold_weight"]
        )
        scores = (scores + change(evidence, scores, learned)) / shared["gold_heat"]
    return softmax(evidence.restrained(scores, shared["gold_supported"]))


def change(evidence: Evidence, scores: np.ndarray, by: Correction) -> np.ndarray:
    """(10): what is added to these log odds. It is linear in the coefficients."""
    block, options, shares = evidence.block, evidence.options, evidence.shares
    on_model, on_classifier, on_vote, on_none = by.general
    added = on_model * np.maximum(scores, _LEAST_ODDS) + on_vote * shares
    if evidence.lift is not None:
        added += on_classifier * evidence.lift
    added[:, len(options.classes) : len(options.classes) + 1] += on_none
    added[:, by.classes] += np.einsum("jl,lc->jc", shares[:, by.classes], by.map[:-1]) + by.map[-1]
    if by.workers.any():
        weighted = options.votes(block.weight * by.workers[block.worker])
        added += weighted / np.sqrt(block.sum_by_task(block.weight))[:, None]
    return added


def unpacked(coefficients: np.ndarray, classes: np.ndarray, weighted: np.ndarray, workers: int) -> Correction:
    general, cells, weights = np.split(coefficients, [_GENERAL, len(coefficients) - len(weighted)])
    per_worker = np.zeros(workers)
    per_worker[weighted] = weights
    return Correction(general, classes, cells.reshape(len(classes) + 1, len(classes)), per_worker)


def features(evidence: Evidence, scores: np.ndarray, classes: np.ndarray, weighted: np.ndarray) -> np.ndarray:
    """The `change` that each coefficient makes alone."""
    units = np.eye(_GENERAL + (len(classes) + 1) * len(classes) + len(weighted))
    workers = len(evidence.block.workers)
    return np.stack(
        [change(evidence, scores, unpacked(unit, classes, weighted, workers)) for unit in units], axis=-1
    )


def learn(examples: Examples, classes: int, weighted: int) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and each example's log odds from coefficients that were fitted without it."""
    general = [constants.GOLD_SCORE_SD] * 2 + [constants.GOLD_VOTE_SD] * 2
    priors = [
        np.concatenate([general, np.full((classes + 1) * classes, map_sd), np.full(weighted, worker_sd)])
        for map_sd, worker_sd in product(constants.GOLD_SDS, repeat=2)
    ]
    fits = [_regress(examples, sds) for sds in priors]
    belief = softmax(np.array([[fit.log_evidence for fit in fits]]))[0]
    coefficients = np.average([fit.coefficients for fit in fits], axis=0, weights=belief)
    changes = np.average([fit.held_out for fit in fits], axis=0, weights=belief)
    return coefficients, examples.scores + changes


def heat(scores: np.ndarray, chosen: np.ndarray, truth: np.ndarray) -> float:
    """(11): the temperature at which the mean confidence best explains the held-out accuracy."""
    tasks, right = np.arange(len(truth)), (chosen == truth).sum()
    confidence = np.array([softmax(scores / one)[tasks, chosen].mean() for one in _HEATS]).clip(
        1e-9, 1 - 1e-9
    )
    fit = right * np.log(confidence) + (len(truth) - right) * np.log1p(-confidence)
    return float(_HEATS[np.argmax(fit - (np.log(_HEATS) / constants.GOLD_HEAT_SD) ** 2 / 2)])


class _Fit(NamedTuple):
    coefficients: np.ndarray
    log_evidence: float
    held_out: np.ndarray  # Each example's `change` if it had been left out.


def _regress(examples: Examples, sds: np.ndarray) -> _Fit:
    """Newton's method to the mode, and Laplace's approximation there."""
    inputs, tasks = examples.features * sds, np.arange(len(examples.truth))

    def log_posterior(at: np.ndarray) -> float:
        return log_softmax(examples.scores + inputs @ at)[tasks, examples.truth].sum() - at @ at / 2

    mode, gain = np.zeros(len(sds)), np.inf
    for _ in range(_NEWTON_STEPS):
        chance = softmax(examples.scores + inputs @ mode)
        centred = inputs - np.einsum("jc,jcf->jf", chance, inputs)[:, None]
        slopes, roots = centred[tasks, examples.truth], centred * np.sqrt(chance)[..., None]
        precision = np.tensordot(roots, roots, ((0, 1), (0, 1))) + np.eye(len(sds))
        if gain < _NEWTON_GAIN:
            break
        step, before = np.linalg.solve(precision, slopes.sum(axis=0) - mode), log_posterior(mode)
        while (gain := log_posterior(mode + step) - before) < -_NEWTON_GAIN:
            step /= 2
        mode += step

    # One Newton step without each example, by Woodbury's identity.
    covariance = np.linalg.inv(precision)
    spread, moves = roots @ covariance, slopes @ covariance
    leverage = np.eye(roots.shape[1]) - spread @ roots.transpose(0, 2, 1)
    moves += (np.linalg.solve(leverage, roots @ moves[..., None]) * spread).sum(axis=1)
    held_out = np.einsum("jcf,jf->jc", inputs, mode - moves)
    return _Fit(mode * sds, log_posterior(mode) - np.linalg.slogdet(precision)[1] / 2, held_out)
