"""Choose the constants of `tbp` with each real set left out: `python -m benchmarks.constants FOLDER`.

Every constant is tried at other values, one constant at a time. For each set in turn, each constant
takes the value that does best on the other sets, if that leads by a margin and no simulated crowd
then loses to the median. The set is scored with those constants, which it had no part in choosing.
"""

import logging
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import show
from benchmarks.real_numbers import RealSet, overall, real_sets
from mr_tbp.models.tbp.constants import Constants
from mr_tbp.models.tbp.settings import Settings
from tests.number_crowds import CROWDS, make

# The search starts from the first value of each.
VALUES = {
    "evenness": (15.0, 6.0, 40.0),
    "junk_width": (3.0, 10.0),
    "junk_span": (2.5, 5.0),
    "junk_weight": (0.25, 0.1, 0.6),
    "odd_odds": (1e-3, 1e-4, 1e-2),
    "centre_freedom": (8.0, 2.0, 50.0),
    "retransformation": (0.0, 0.5, 1.0),
    "one_kind": (0.5, 0.0, 1.0),
    "ramp": (0.2, 0.1, 0.4),
    "shared_error": (0.0, 0.5, 0.75, 1.0, 1.5),
    "task_share": (0.7, 1.0, 0.4),
    "gold_weight": (0.5, 0.25, 1.0),
}
# What decides a constant, if not the error without gold; and by how much a value must lead, in logs.
MEASURES = {"shared_error": "interval", "task_share": "interval", "gold_weight": "gold"}
MARGINS = {"error": 0.005, "gold": 0.005, "interval": 0.02}
LEAST_COVER, MOST_LOSS = 0.9, 1.25


def main(sets: list[RealSet]) -> None:
    @cache
    def scores(constants: Constants, place: int, with_gold: bool) -> dict[str, float]:
        Settings.chosen, real = constants, sets[place]
        if not with_gold:
            return real.scores(real.fit())
        errors = [rest.error(real.fit(gold)["truth"]) for gold, rest in real.gold_draws(50)]
        return {"gold": np.mean(errors) if errors else np.nan}

    @cache
    def holds(constants: Constants) -> bool:
        Settings.chosen = constants
        return all(make(name).errors().max() <= MOST_LOSS for name in CROWDS)

    def loss(constants: Constants, measure: str, places: list[int]) -> float:
        table = pd.DataFrame([scores(constants, place, measure == "gold") for place in places])
        if measure == "interval":
            return np.log(table[measure]).mean() + 10 * max(LEAST_COVER - table["cover"].mean(), 0)
        return np.log(overall(table[measure]))

    def choose(places: list[int]) -> Constants:
        chosen = Constants(**{name: values[0] for name, values in VALUES.items()})
        for name, values in VALUES.items():
            measure, options = MEASURES.get(name, "error"), [chosen._replace(**{name: x}) for x in values[1:]]
            to_beat = loss(chosen, measure, places) - MARGINS[measure]
            better = [
                option for option in options if loss(option, measure, places) < to_beat and holds(option)
            ]
            chosen = min(better, key=lambda option: loss(option, measure, places), default=chosen)
        return chosen

    every, rows = list(range(len(sets))), {}
    for place, real in enumerate(sets):
        chosen = choose([other for other in every if other != place])
        unlike = {name: x for name, x in chosen._asdict().items() if x != getattr(Constants(), name)}
        rows[real.name] = scores(chosen, place, False) | scores(chosen, place, True)
        rows[real.name] |= {"mean": real.error(real.rule("mean")), "unlike the shipped": unlike or ""}
    table = pd.DataFrame(rows).T.infer_objects()
    print(table.to_string(float_format="{:.3g}".format, na_rep=""))
    show("Left out: error over the median's", overall(table["error"]))
    show("  the plain mean's", overall(table["mean"]))
    show("  with 50 gold tasks", overall(table["gold"]))
    show("  cover", table["cover"].mean())
    show("  interval score", np.exp(np.log(table["interval"]).mean()))
    print(
        "On all the sets:",
        chosen := choose(every),
        "as shipped" if chosen == Constants() else "NOT as shipped",
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(real_sets(Path(sys.argv[1])))
