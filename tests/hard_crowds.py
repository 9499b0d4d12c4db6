"""Simulated crowds on which a model for categories can lose to the vote. The benchmarks use them too."""

from typing import NamedTuple

import numpy as np
import polars as pl


class Crowd(NamedTuple):
    task: np.ndarray
    worker: np.ndarray
    label: np.ndarray
    truth: np.ndarray
    dishonest: int = 0  # Workers numbered below this may be flagged.

    @property
    def claims(self):
        return pl.DataFrame({"task": self.task, "worker": self.worker, "label": self.label})

    def vote(self):
        """Ties fall at random."""
        votes = np.random.default_rng(0).random((len(self.truth), self.label.max() + 1)) / 2
        np.add.at(votes, (self.task, self.label), 1)
        return votes.argmax(axis=1)

    def gold(self, count):
        return dict(enumerate(self.truth[:count].tolist()))


def voters(r, truth, classes, accuracy, workers=30, each=5, tail=0.0):
    """Independent workers. With a `tail`, the n-th takes tasks in proportion to n to the minus that."""
    keys = r.exponential(size=(len(truth), workers)) * np.arange(1, workers + 1) ** tail
    task, worker = np.repeat(np.arange(len(truth)), each), np.argpartition(keys, each - 1)[:, :each].ravel()
    wrong = (truth[task] + r.integers(1, classes, len(task))) % classes
    right = r.random(len(task)) < np.broadcast_to(accuracy, workers)[worker]
    return Crowd(task, worker, np.where(right, truth[task], wrong), truth)


def even(r, tasks, classes, *more, **options):
    return voters(r, r.integers(classes, size=tasks), classes, *more, **options)


def teams(r, mixes, tasks, *more):
    """Each team labels its own batch, which has its own mix of classes."""
    parts = [voters(r, r.choice(len(mix), tasks, p=mix), len(mix), *more) for mix in mixes]
    moved = [(c.task + tasks * n, c.worker + 1000 * n, c.label, c.truth) for n, c in enumerate(parts)]
    return Crowd(*map(np.concatenate, zip(*moved, strict=True)))


def replaced(crowd, members, labels):
    return crowd._replace(label=np.where(crowd.worker < members, labels, crowd.label), dishonest=members)


def league(r, members, tasks, classes, *more):
    """Its members give one answer, which has nothing to do with the task."""
    crowd = even(r, tasks, classes, *more)
    return replaced(crowd, members, r.integers(classes, size=tasks)[crowd.task])


def league_beside_guessers(r):
    """Three busy workers in league, and a long tail of whom a third guess."""
    crowd = even(r, 600, 2, np.resize([0.93, 0.93, 0.5], 120), 120, 8)
    task, worker = np.repeat(np.arange(600), 3), np.tile(np.arange(3), 600)
    theirs = task, worker, r.integers(2, size=600)[task]
    honest = crowd.task, 3 + np.argsort(np.argsort(np.arange(120) % 3 < 2))[crowd.worker], crowd.label
    return Crowd(*map(np.concatenate, zip(theirs, honest, strict=True)), crowd.truth, 43)


def guessers(r, members, tasks, classes, *more):
    crowd = even(r, tasks, classes, *more)
    return replaced(crowd, members, r.integers(classes, size=len(crowd.task)))


def machines(r, models, people, tasks, classes, shared_right=0.7, follow=0.9, accuracy=0.85, each=None):
    """The models share most of their mistakes, and each person errs alone."""
    crowd = even(r, tasks, classes, accuracy, models + people, each or models + people)
    shared = np.where(r.random(tasks) < shared_right, crowd.truth, r.integers(classes, size=tasks))
    follows = (crowd.worker < models) & (r.random(len(crowd.task)) < follow)
    return crowd._replace(label=np.where(follows, shared[crowd.task], crowd.label))


def two_camps(r, tasks, people):
    """Six models share an often mistaken view, and pairs of them share more. A few people are better."""
    crowd = even(r, tasks, 4, 0.85, 6 + people, 6 + people)
    view = np.where(r.random(tasks) < 0.4, crowd.truth, r.integers(4, size=tasks))
    families = np.where(r.random((3, tasks)) < 0.8, view, r.integers(4, size=(3, tasks)))
    follows, noise = r.random(len(crowd.task)) < 0.7, r.integers(4, size=len(crowd.task))
    models = np.where(follows, families[crowd.worker % 3, crowd.task], noise)
    return crowd._replace(label=np.where(crowd.worker < 6, models, crowd.label))


def rare_positives(r, tasks, share, found, false_alarms, workers, each):
    crowd = voters(r, (r.random(tasks) < share).astype(int), 2, 1, workers, each)
    return crowd._replace(label=1 * (r.random(len(crowd.task)) < np.where(crowd.label, found, false_alarms)))


def two_plausible(r, tasks, classes, workers=5, each=5):
    """Each task has a wrong answer that tempts three workers in ten."""
    crowd = even(r, tasks, classes, 0.8, workers, each)
    tempting = (crowd.truth + r.integers(1, classes, tasks)) % classes
    return crowd._replace(label=np.where(r.random(len(crowd.task)) < 0.3, tempting[crowd.task], crowd.label))


def zipf(r, tasks, classes, power, *more):
    return voters(r, np.minimum(r.zipf(power, tasks) - 1, classes - 1), classes, *more)


CROWDS = {
    "plain": lambda r: even(r, 500, 4, r.uniform(0.6, 0.95, 30)),
    "long_tail": lambda r: even(r, 1000, 3, r.uniform(0.45, 0.95, 600), 600, 4, tail=1),
    "three_equals": lambda r: even(r, 300, 2, 0.7, 3, 3),
    "equals_with_few_claims": lambda r: even(r, 200, 2, 0.7, 100, 5),
    "tiny": lambda r: even(r, 40, 3, 0.75, 4, 3),
    "two_flawless": lambda r: even(r, 500, 3, np.r_[0.998, 0.998, np.full(6, 0.55)], 8, 8),
    "mostly_guessers": lambda r: guessers(r, 12, 600, 3, 0.85, 20, 7),
    "two_teams": lambda r: teams(r, [[0.1, 0.9], [0.9, 0.1]], 200, 0.9, 3, 3),
    "three_weak_teams": lambda r: teams(r, [[0.05, 0.95], [0.5, 0.5], [0.95, 0.05]], 100, 0.8, 5, 3),
    "large_teams": lambda r: teams(r, [[0.7, 0.1, 0.1, 0.1], [0.05, 0.05, 0.1, 0.8]], 400, 0.75, 40, 5),
    "a_class_to_each_team": lambda r: teams(r, np.eye(4), 200, 0.95, 3, 3),
    "a_class_to_each_weak_team": lambda r: teams(r, np.eye(2), 100, 0.8, 5, 5),
    "one_true_class": lambda r: voters(r, np.zeros(500, int), 2, 0.75),
    "one_true_class_of_five": lambda r: voters(r, np.zeros(300, int), 5, 0.7, 10, 3),
    "three_of_nine_in_league": lambda r: league(r, 3, 500, 2, 0.75, 9, 9),
    "four_of_nine_in_league": lambda r: league(r, 4, 100, 3, 0.8, 9, 9),
    "ten_of_thirty_in_league": lambda r: league(r, 10, 400, 2, 0.8, 30, 5),
    "sparse_league": lambda r: league(r, 30, 600, 3, 0.7, 100, 5),
    "league_beside_guessers": league_beside_guessers,
    "four_models_five_people": lambda r: machines(r, 4, 5, 500, 3),
    "six_models_three_people": lambda r: machines(r, 6, 3, 500, 2),
    "identical_models": lambda r: machines(r, 5, 4, 400, 3, 0.6, 1),
    "models_among_many": lambda r: machines(r, 8, 12, 1000, 3, 0.65, 0.85, 0.8, 7),
    "rare_positives": lambda r: rare_positives(r, 3000, 0.01, 0.9, 0.02, 30, 3),
    "rare_positives_long_tail": lambda r: rare_positives(r, 3000, 0.01, 0.9, 0.02, 3000, 3),
    "noisy_rare_positives": lambda r: rare_positives(r, 2000, 0.03, 0.8, 0.2, 100, 5),
    "thirty_uneven_classes": lambda r: zipf(r, 1000, 30, 1.8, 0.85, 30, 3),
    "hundreds_of_classes": lambda r: zipf(r, 1500, 300, 1.3, r.uniform(0.4, 0.9, 30), 30, 3),
    "two_plausible": lambda r: two_plausible(r, 300, 16),
}


def shortfalls(estimator, make, seeds=range(3)):
    """How the estimator fails this kind of crowd, on average over the seeds."""
    rows = []
    for crowd in (make(np.random.default_rng(seed)) for seed in seeds):
        fitted = estimator.fit(crowd.claims)
        truths, workers, vote = fitted.truths_.sort_index(), fitted.workers_, crowd.vote()
        ours = truths["truth"].to_numpy()
        rows.append(
            {
                "accuracy lost": np.mean(vote == crowd.truth) - np.mean(ours == crowd.truth),
                "rarest F1 lost": _rarest_f1(vote, crowd.truth) - _rarest_f1(ours, crowd.truth),
                "honest flagged": workers["flag"][workers.index >= crowd.dishonest].notna().mean(),
                "overconfidence": truths["confidence"].mean() - np.mean(ours == crowd.truth),
            }
        )
    limits = {"accuracy lost": 0.02, "rarest F1 lost": 0.05, "honest flagged": 0.05, "overconfidence": 0.08}
    means = {name: float(np.mean([row[name] for row in rows])) for name in limits}
    return {name: round(mean, 3) for name, mean in means.items() if mean > limits[name]}


def _rarest_f1(answers, truth):
    classes, counts = np.unique(truth, return_counts=True)
    found, right = answers == classes[counts.argmin()], truth == classes[counts.argmin()]
    rare = 10 <= counts.min() < counts.mean() / 2  # Else it is too small to judge by, or not rare.
    return 2 * (found & right).sum() / (found.sum() + right.sum()) if rare else 0.0
