"""One truth per task from conflicting claims, with an error bar and whom to trust.

`TBP` is the model for numbers, and `Consensus` for categories. `Estimator` describes what all can do.
"""

# ruff: noqa: F403, F405

from importlib import import_module
from typing import TYPE_CHECKING

from mr_tbp.errors import InputError, NotFitted, RunError

__version__ = "0.1.0"
__all__ = [
    "CATD",
    "CRH",
    "GLAD",
    "LTM",
    "TBP",
    "AccuCopy",
    "AverageLog",
    "BradleyTerry",
    "Consensus",
    "Correlated",
    "DawidSkene",
    "Estimator",
    "FaitCrowd",
    "InputError",
    "Investment",
    "Majority",
    "Mean",
    "Median",
    "MinimaxEntropy",
    "NoisyBradleyTerry",
    "NotFitted",
    "Ratings",
    "RunError",
    "TBPOriginal",
    "TBPPaper",
    "Tags",
    "Transcripts",
    "TruthFinder",
    "compare",
    "load",
]

if TYPE_CHECKING:
    from mr_tbp.api.classes import *
    from mr_tbp.api.functions import compare
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that `mr-tbp --help` imports no numerical library.
        if name in __all__:
            return getattr(
                import_module(f"mr_tbp.api.{'functions' if name == 'compare' else 'classes'}"), name
            )
        raise AttributeError(f"module 'mr_tbp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
