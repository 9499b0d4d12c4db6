"""Ordinary crowds of numbers with known truths. The benchmark of the constants uses them too."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import mr_tbp


class Crowd(NamedTuple):
    task: np.ndarray
    worker: np.ndarray
    label: np.ndarray
    truth: np.ndarray
    dishonest: int = 0  # Workers numbered below this.

    @property
    def claims(self):
        return pd.DataFrame({"task": self.task, "worker": self.worker, "label": self.label})

    @property
    def median(self):
        return self.claims.groupby("task")["label"].median().to_numpy()

    def fit(self, gold=None, **settings):
        return mr_tbp.TBP(type="numeric", **settings).fit(self.claims, gold=gold)

    def errors(self, gold=None, **settings):
        """The default's mean absolute and root mean square errors, over the median's, off the gold."""
        rest = np.setdiff1d(np.arange(len(self.truth)), list(gold or ()))
        found = self.fit(gold, **settings).truths_["truth"].sort_index().to_numpy()
        ours, theirs = (np.abs(x - self.truth)[rest] + 1e-12 for x in (found, self.median))
        return np.array([ours.mean() / theirs.mean(), np.sqrt((ours**2).mean() / (theirs**2).mean())])

    def changed(self, where, change, dishonest=0):
        return self._replace(label=np.where(where, change(self.label), self.label), dishonest=dishonest)


def assign(r, tasks, each, workers=30):
    return np.repeat(np.arange(tasks), each), r.random((tasks, workers)).argsort(1)[:, :each].ravel()


def noisy(r, truth, sd, each=5, workers=30):
    """Each worker has a bias and a noise of their own."""
    task, worker = assign(r, len(truth), each, workers)
    error = r.normal(0, 0.5, workers)[worker] + r.lognormal(0, 0.4, workers)[worker] * r.normal(
        size=len(task)
    )
    return Crowd(task, worker, truth[task] + np.broadcast_to(sd, truth.shape)[task] * error, truth)


def slips(r, truth, right, slip, each=5):
    """Claims are exactly right, but for slips."""
    task, worker = assign(r, len(truth), each)
    exact = Crowd(task, worker, truth[task].astype(float), truth.astype(float))
    return exact.changed(r.random(len(task)) > right, slip)


def off_by(r, most):
    return lambda x: x + r.choice([-1, 1], len(x)) * r.integers(1, most + 1, len(x))


def mostly_empty(r, empty, each):
    truth = np.where(r.random(1500) < empty, 0.0, r.integers(1, 60, 1500))
    task, worker = assign(r, len(truth), each)
    counted = (truth[task] * r.lognormal(0, 0.15, len(task))).round()
    return Crowd(task, worker, np.where(truth[task] > 0, counted, r.random(len(task)) < 0.03), truth)


def ratings(r, sd, each=5):
    crowd = noisy(r, r.uniform(1, 5, 600), sd, each)
    return crowd._replace(label=crowd.label.round().clip(1, 5))


def by_factors(r, sd, each):
    truth, (task, worker) = r.lognormal(4, 1.5, 400), assign(r, 400, each)
    return Crowd(task, worker, truth[task] * r.lognormal(0, sd, len(task)), truth)


def guesses(r, each=30):
    """Round numbers that are right on average, and so too low in the middle."""
    crowd = by_factors(r, 0.7, each)
    label = crowd.label * np.exp(-(0.7**2) / 2)
    grid = 10 ** np.floor(np.log10(label)) / 2
    return crowd._replace(label=(label / grid).round() * grid)


def spoiled(r, share, slip, each):
    crowd = noisy(r, r.uniform(50, 300, 400), 4, each)
    return crowd.changed(r.random(len(crowd.task)) < share, slip)


def some_workers(r, count, habit, each=5):
    crowd = noisy(r, r.uniform(100, 300, 500), 4, each)
    return crowd.changed(crowd.worker < count, habit, count)


def league(r):
    answers = np.repeat(r.uniform(100, 300, 500).round(), 7)
    return some_workers(r, 9, lambda x: answers, each=7)


def of_all_sizes(r):
    truth = 10 ** r.uniform(-2, 8, 600) * r.choice([-1, 1], 600)
    return noisy(r, truth, 0.05 * abs(truth))


def a_few_tiny(r):
    """Where nearly all tasks share one noise, and the rest are a hundred times quieter."""
    truth = np.r_[r.uniform(-150, 150, 490), r.uniform(1, 2, 10)]
    return noisy(r, truth, np.r_[np.full(490, 5), np.full(10, 0.05)])


CROWDS = {
    "plain noise": lambda r: noisy(r, r.uniform(20, 300, 500), 8),
    "two claims a task": lambda r: noisy(r, r.uniform(20, 300, 500), 8, each=2),
    "five tasks": lambda r: noisy(r, r.uniform(20, 90, 5), 4, 3, 4),
    "nearly all alike": lambda r: noisy(r, np.r_[55.0, 60, 80, np.full(297, 42)], 3, each=3),
    "counts off by one": lambda r: slips(r, r.integers(3, 60, 500), 0.85, off_by(r, 1)),
    "counts off by a few": lambda r: slips(r, r.integers(3, 60, 500), 0.7, off_by(r, 3)),
    "a third off by one": lambda r: slips(r, r.integers(3, 60, 150), 0.7, off_by(r, 1), 3),
    "three claims off by one": lambda r: slips(r, r.integers(0, 9, 500), 0.9, off_by(r, 1), 3),
    "lost points": lambda r: slips(r, r.lognormal(3, 1, 500).round(2), 0.95, lambda x: x * 100, 3),
    "lost digits": lambda r: slips(r, r.integers(100, 9999, 500), 0.85, lambda x: x // 10, 4),
    "lost signs": lambda r: slips(r, r.normal(0, 20, 500).round(1), 0.9, np.negative, 3),
    "two-digit years": lambda r: slips(r, r.integers(1950, 1999, 500), 0.9, lambda x: x - 1900, 2),
    "half empty": lambda r: mostly_empty(r, 0.5, 3),
    "nearly all empty": lambda r: mostly_empty(r, 0.99, 3),
    "fine ratings": lambda r: ratings(r, 0.4),
    "coarse ratings": lambda r: ratings(r, 0.8, 3),
    "errors that multiply": lambda r: by_factors(r, 0.7, 15),
    "guesses": guesses,
    "noise and tenfold slips": lambda r: spoiled(r, 0.1, lambda x: x * 10, 3),
    "a fifth too low": lambda r: spoiled(r, 0.2, lambda x: x * 0.7, 7),
    "workers in inches": lambda r: some_workers(r, 3, lambda x: x / 2.54, 3),
    "a third in league": league,
    "a third constant": lambda r: some_workers(r, 10, lambda x: 0 * x + 200),
    "of all sizes": of_all_sizes,
    "a few tiny": a_few_tiny,
}


def make(name, seed=0):
    return CROWDS[name](np.random.default_rng(seed))


def with_spammers(claims, share, seed=0):
    """Replace a share of the workers, by turns, with ones who answer at `random` or a `constant`."""
    random = np.random.default_rng(seed)
    names, worker = np.unique(claims["worker"].to_numpy().astype(str), return_inverse=True)
    chosen = random.permutation(len(names))[: round(share * len(names))]
    habit = np.zeros(len(names), int)
    habit[chosen] = 1 + np.arange(len(chosen)) % 2
    answers = (
        claims["label"].to_numpy(),
        random.integers(0, 101, len(worker)),
        random.integers(0, 101, len(names))[worker],
    )
    spammers = {str(names[i]): "random" if habit[i] == 1 else "constant" for i in chosen}
    return claims.with_columns(label=np.choose(habit[worker], answers)), spammers
