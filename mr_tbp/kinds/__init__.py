"""The kinds of claim. Whatever differs between numbers, categories and the rest is asked of a `Kind`."""

from mr_tbp.kinds.categories import CATEGORIES, MIXED, SEVERAL_TRUTHS
from mr_tbp.kinds.kind import Kind
from mr_tbp.kinds.multilabel import Multilabel
from mr_tbp.kinds.numbers import NUMBERS
from mr_tbp.kinds.ordinal import ORDINAL
from mr_tbp.kinds.pairwise import PAIRWISE
from mr_tbp.kinds.text import Text

_KINDS = {
    kind.name: kind
    for kind in (NUMBERS, CATEGORIES, MIXED, SEVERAL_TRUTHS, ORDINAL, Multilabel(), PAIRWISE, Text())
}


def named(name: str) -> Kind:
    """Flags, stored files and jobs know a kind by its name."""
    return _KINDS[name]
