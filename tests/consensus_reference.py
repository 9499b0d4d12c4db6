"""The equations of docs/consensus-equations.md in plain NumPy, one task and one worker at a time.

A task is a list of (worker, label). Labels are numbered: first the classes, then the rare ones.
"""

import numpy as np

from mr_tbp.models.consensus import constants


def weights(task, slot, likeness):
    """(2)"""
    return np.array([1 / max(sum(likeness[slot[w], slot[v]] for v, _ in task), 1) for w, _ in task])


def by_label(by_kind, rare):
    """Rare labels share the last entry evenly."""
    return np.append(by_kind[:-1], np.full(rare, by_kind[-1] / max(rare, 1)))


def own_answers(confusion, accuracy, mistakes, rare):
    """One worker's θ, by label and truth, over all labels."""
    classes, wrong = len(confusion), by_label(mistakes, rare)
    theta = (1 - accuracy) * wrong[:, None] / (1 - np.append(mistakes[:-1], np.zeros(rare)))
    theta[np.diag_indices(len(theta))] = accuracy
    theta[:classes, :classes] = confusion * (1 - (1 - accuracy) * mistakes[-1] / (1 - mistakes[:-1]))
    return theta


def solve(task, workers, shared):
    """(3) and (4): the prior, the likelihood, the posterior, and per claim and truth the chance that it is
    the worker's own answer."""
    rare, weight = int(shared["rare"]), weights(task, workers["slot"], shared["likeness"])
    prior = by_label(np.average([workers["mix"][w] for w, _ in task], axis=0, weights=weight), rare)
    lures = by_label(shared["shares"], rare)
    lures = np.append(lures, max(1 - lures.sum(), 0))  # The last tempts towards no label.
    joint, own = np.tile(lures, (len(prior), 1)), []  # By truth and lure.
    for (w, label), omega in zip(task, weight, strict=True):
        theta = own_answers(workers["confusion"][w], workers["accuracy"][w], shared["mistakes"], rare)
        unlured = (1 - workers["lure"][w]) * theta[label][:, None]
        chance = unlured + workers["lure"][w] * (np.arange(len(lures)) == label)
        joint *= chance**omega
        own.append(unlured / chance)
    likelihood = joint.sum(axis=1)
    posterior = prior * likelihood / (prior @ likelihood)
    return prior, likelihood, posterior, [(joint * part).sum(axis=1) / likelihood for part in own]


def counts(tasks, workers, shared):
    """By worker, label and truth: all expected claims and the workers' own. Then the log evidence."""
    labels = len(shared["classes"]) + int(shared["rare"])
    every, own = np.zeros((2, len(workers["lure"]), labels, labels))
    evidence = 0.0
    for task in tasks:
        prior, likelihood, posterior, own_parts = solve(task, workers, shared)
        evidence += np.log(prior @ likelihood)
        for (w, label), part in zip(task, own_parts, strict=True):
            every[w, label] += posterior
            own[w, label] += posterior * part
    return every, own, evidence


def matrix(own, crowd, caution):
    """(5), for one worker."""

    def times(theta, cells, prior):
        """A factor for each set of cells."""
        expected, factor = theta * own.sum(axis=0), np.ones_like(theta)
        for chosen in cells:
            factor[chosen] = (own[chosen].sum() + prior) / (expected[chosen].sum() + prior)
        return theta * factor / (theta * factor).sum(axis=0)

    right = np.eye(len(crowd), dtype=bool)
    theta = times(crowd, [right, ~right], caution * constants.ABILITY_CLAIMS)
    theta = times(theta, range(len(crowd)), constants.HABIT_CLAIMS)
    return times(theta, np.ndindex(crowd.shape), constants.QUIRK_CLAIMS)


def probabilities(task, workers, shared):
    """(8) and (9), where no label is rare."""
    prior, likelihood, _, _ = solve(task, workers, shared)
    weight, rho, classes = (
        weights(task, workers["slot"], shared["likeness"]),
        shared["correlation"],
        len(prior),
    )
    votes = np.bincount([label for _, label in task], weight, classes)
    hidden = max(rho - constants.CHANCE_CORRELATION, 0) + constants.MISFIT * shared["misfit"]
    plain = weights(
        task, workers["slot"], shared["likeness"] * (shared["likeness"] >= constants.COPY_LIKENESS)
    )
    trust = 1 / (1 + constants.DISTRUST * hidden * (plain.sum() / weight.sum() - 1))
    trust *= trust >= constants.LEAST_TRUST
    blend = trust * votes + (1 - trust) * np.bincount([label for _, label in task], plain, classes)
    lure, accuracy = (workers[name][[w for w, _ in task]] for name in ("lure", "accuracy"))
    right = (1 - lure) * accuracy + lure / classes
    influence = np.abs(np.log(right * (classes - 1) / (1 - right))) + 1e-9
    effective = (weight @ influence) ** 2 / (weight @ influence**2)
    heat = np.sqrt(constants.BASE_HEAT + constants.SHARED_HEAT * trust * rho * max(effective - 1, 0))
    model = (prior + constants.RARE_FLOOR / (classes + 1)) * likelihood
    odds, given = (model**trust * (1 + blend) ** constants.VOTE_POWER) ** (1 / heat), votes > 0
    second, first = np.sort(votes)[-2:]
    doubt = (constants.SPLIT_DOUBT + constants.THIN_DOUBT * classes / shared["tasks"]) * second / first
    doubt = min(doubt, constants.MOST_DOUBT)
    mixed = (1 - doubt) * odds / odds.sum() + doubt * given / given.sum()
    mixed[~given] = np.minimum(mixed[~given], mixed[given].max() * np.exp(-constants.UNCLAIMED_MARGIN))
    return mixed / mixed.sum()
