"""The constants of `tbp` that only real crowds can decide. `benchmarks/constants.py` chooses among them.

Sizes are in units: a unit is the usual distance of a claim from its task's median.
"""

from typing import NamedTuple


class Constants(NamedTuple):
    # The degrees of freedom of a task's own noise about its level's, unless the claims show it to be even.
    evenness: float = 15.0
    # Junk is flat this far from the median, and then thins out over about this many factors of e.
    junk_width: float = 3.0
    junk_span: float = 2.5
    # Junk still counts this much against its worker, or one who is always far off would seem average.
    junk_weight: float = 0.25
    # The prior odds that a task is at no level: far noisier or far quieter than the rest of the file.
    odd_odds: float = 1e-3
    # Workers' biases are centred on something between their median (near 0) and their mean (large).
    centre_freedom: float = 8.0
    # People who guess an amount guess low, so on the log scale their mean is nearer than their middle.
    retransformation: float = 1.0
    # How strongly a file's tasks are taken to be all exact or all not, where the claims leave that open.
    one_kind: float = 0.5
    # A truth moves to a claimed value as its probability goes from this far below a half to as far above.
    ramp: float = 0.2
    # The error that a task's claims share, over the noise of one. Only gold can measure it.
    shared_error: float = 1.0
    # The part of that error which grows with the task's own noise. Even claims that all agree can be wrong.
    task_share: float = 0.7
    # Per gold task, the weight of its evidence for a correction. Below 1, as real errors have long tails.
    gold_weight: float = 0.5
