"""Known truths that cannot be meant for these claims."""

import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.layouts.columns import listed
from mr_tbp.kinds.categories import NO_TAG

_FEW_CLASSES = 20


def check_shares_a_label(truths: pl.Series, claimed: pl.Series, tasks: int, what: str) -> None:
    """Refuse known classes of which none is among those `claimed` for so many `tasks`.

    That is plausible only for a single truth, or for open answers, where most tasks have labels of their own.
    """
    truths = truths.filter(truths != NO_TAG)
    if len(truths) < 2 or not 0 < len(claimed) <= max(_FEW_CLASSES, tasks / 2):
        return
    if not truths.is_in(claimed.implode()).any():
        raise InputError(
            f"no truth of {what} is a label of any claim: it has {listed(truths.unique().sort(), 5)}, "
            f"and the labels are {listed(claimed, 5)}"
        )
