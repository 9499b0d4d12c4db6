"""Numbers and ids as people read them."""

import math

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
    "spearman": "Spearman",
}


def number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return ""
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def brief(value: float, digits: int = 3) -> str:
    """For where there is little room."""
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
