"""What Python users call without a model."""

import os
from collections.abc import Sequence
from typing import Any

from mr_tbp.api import comparing
from mr_tbp.api.estimators import ByTask, Claims, public
from mr_tbp.io.read.options import ReadOptions


@public
def compare(
    claims: Claims, gold: ByTask, *, type: str | None = None, models: Sequence[str] = (), **reading: Any
) -> dict[str, Any]:
    """Score the models that fit these claims, on gold that they did not see.

    Gives what `mr-tbp compare --json` prints.

    Parameters
    ----------
    claims
        As for `fit`.
    gold
        Known truths, as for `fit`.
    type
        What the labels are. None: as they show.
    models
        The only models to try, by their names on the command line, such as "dawid-skene".
    reading
        The shared arguments that say how to read the claims, such as `task` or `wide`.
    """
    source = [claims] if isinstance(claims, str | os.PathLike) else claims
    names = [models] if isinstance(models, str) else models
    return comparing.compare(source, ReadOptions(**reading), gold, type, names)
