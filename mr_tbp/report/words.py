"""Numbers and ids as people read them."""

import math
import re
import zlib
from collections.abc import Sequence

from mr_tbp.core.names import PROPERTY_SEPARATOR

TITLES = {
    "rmse": "RMSE",
    "ratio": "RMSE/median's",
    "mae": "MAE",
    "bias": "bias",
    "coverage": "in 95% interval",
    "accuracy": "accuracy",
    "confidence": "mean confidence",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "wer": "word error",
    "spearman": "Spearman",
}
MEANINGS = {
    "wer": "Word error counts the words to insert, delete or replace, over those of the truth.",
    "rmse": "RMSE is the root of the mean squared error, which large misses dominate. MAE is the mean miss.",
    "bias": "Bias is how far the answers run high.",
    "confidence": "The mean confidence should be near the accuracy.",
    "f1": "Precision is the share of the labels that are true, and recall that of the truths found.",
}
_LONGEST = 1000
# Control codes, line breaks, and the marks that would turn the text around an id backwards.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def whole(text: str) -> str:
    """A user's id or label on one line, to be copied. Only a huge one is cut, and it stays distinct."""
    line = _CONTROLS.sub(" ", text.replace(PROPERTY_SEPARATOR, " / "))
    return line if len(line) <= _LONGEST else f"{line[:200]}… ({zlib.crc32(text.encode()):08x})"


def named(text: str) -> str:
    """An id for use in a sentence. Right-to-left text is isolated, so that it keeps the words in order."""
    return f"\u2068{whole(text)}\u2069" if _RIGHT_TO_LEFT.search(text) else whole(text)


def listed(names: Sequence[str], total: int) -> str:
    """The first three of `total`, or one if they are long."""
    names = names[: 3 if sum(map(len, names[:3])) < 120 else 1]
    return ", ".join(names) + (f" and {total - len(names):,} more" if total > len(names) else "")


def number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return ""
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def digits_for(value: float, step: float | None) -> int:
    """The significant digits that show a difference of `step`."""
    if not (step and value and math.isfinite(value / step)):
        return 10
    return min(max(math.floor(math.log10(abs(value))) - math.floor(math.log10(abs(step))) + 2, 3), 15)


def near(value: float | None, step: float | None) -> str:
    return "" if value is None else number(value, digits_for(value, step))


def between(low: float, high: float) -> str:
    return f"{near(low, high - low)} to {near(high, high - low)}"


def brief(value: float, digits: int = 3) -> str:
    """A number in few characters, such as 250k."""
    for size, letter in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if max(size, 1e5) <= abs(value) < 1e12:
            return number(value / size, digits) + letter
    return number(value, digits) if abs(value) < 1e12 else f"{value:.{digits}g}"


def percent(share: float | None) -> str:
    """Never 0% or 100% unless it is."""
    if share is None:
        return ""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def figure(measure: str, value: float | None) -> str:
    if value is None or measure in ("rmse", "mae", "bias"):
        return number(value, 4)
    return f"{value:.1%}" if measure == "coverage" else f"{value:.3f}" if value < 1000 else f"{value:.3g}"
