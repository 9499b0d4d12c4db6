"""The kinds of claim. Whatever differs between numbers, categories and the rest is asked of a `Kind`."""

from mr_tbp.kinds.categories import Categories, Mixed, SeveralTruths
from mr_tbp.kinds.kind import Kind
from mr_tbp.kinds.numbers import Numbers
from mr_tbp.kinds.pairwise import PAIRWISE

NUMBERS, CATEGORIES, MIXED, SEVERAL_TRUTHS = Numbers(), Categories(), Mixed(), SeveralTruths()
_KINDS = {kind.name: kind for kind in (NUMBERS, CATEGORIES, MIXED, SEVERAL_TRUTHS, PAIRWISE)}


def named(name: str) -> Kind:
    """Flags, stored files and jobs know a kind by its name."""
    return _KINDS[name]
