"""Simulated crowds of raters, taggers and transcribers. Each gives its claims and the truths."""

import numpy as np
import pandas as pd


def claims_of(*rows):
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


def rating_crowd(tasks=400, per_task=5):
    """w0 is strict, w1 lenient, w2 avoids the ends, w3 clicks at random and w4 always gives 4."""
    random = np.random.default_rng(0)
    quality, rows = random.uniform(0.7, 5.3, tasks), []
    for task in range(tasks):
        for worker in random.choice(14, per_task, replace=False):
            seen = 3 + (quality[task] - 3) * (0.45 if worker == 2 else 1) + random.normal(0, 0.45)
            grade = {0: seen - 1, 1: seen + 1, 3: random.integers(1, 6), 4: 4}.get(worker, seen)
            rows.append((f"t{task}", f"w{worker}", int(np.clip(np.rint(grade), 1, 5))))
    return claims_of(*rows), pd.Series(np.rint(quality).astype(int), [f"t{n}" for n in range(tasks)])


def tag_crowd(tasks=400):
    """w0 to w3 tick too few, and w4 and w5 too many."""
    random, tags = np.random.default_rng(0), np.array(list("abcdef"))
    true, rows = random.random((tasks, 6)) < np.linspace(0.1, 0.4, 6), []
    rates = [(0.01, 0.4)] * 4 + [(0.35, 0.95)] * 2 + [(0.03, 0.85)] * 4
    for task in range(tasks):
        for worker in random.choice(10, 4, replace=False):
            ticked = random.random(6) < np.take(rates[worker], true[task] * 1)
            rows.append((f"t{task}", f"w{worker}", tags[ticked].tolist()))
    return claims_of(*rows), pd.Series({f"t{n}": tags[true[n]].tolist() for n in range(tasks)})


def text_crowd(tasks=150):
    """w0 to w3 get 5% of the words wrong, and the others 40%."""
    random, rows, truths = np.random.default_rng(0), [], {}
    for task in range(tasks):
        words = [f"v{n}" for n in random.integers(0, 300, 12)]
        truths[f"t{task}"] = " ".join(words)
        for worker in random.choice(8, 5, replace=False):
            slips = random.random(12) < (0.05 if worker < 4 else 0.4)
            heard = [
                random.choice(["", f"{word}x", f"{word} u{random.integers(9)}"]) if slip else word
                for word, slip in zip(words, slips, strict=True)
            ]
            rows.append((f"t{task}", f"w{worker}", " ".join(filter(None, heard))))
    return claims_of(*rows), pd.Series(truths)
