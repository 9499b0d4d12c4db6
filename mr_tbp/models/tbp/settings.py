"""What the user may set of `tbp`. None of it is needed."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mr_tbp.core.contract import Model
from mr_tbp.errors import InputError
from mr_tbp.models.parts.levels import check_levels
from mr_tbp.models.tbp.constants import Constants
from mr_tbp.models.tbp.scale import SCALES


@dataclass(frozen=True)
class Settings(Model):
    levels: int | None = None
    scale: str | None = None
    lower: float | None = None
    upper: float | None = None
    evenness: float | None = None  # This and `shared_error` replace the constants of those names.
    robust: bool = True  # Else errors are normal, and no claim is junk.
    shared_error: float | None = None
    experts: tuple[str, ...] = ()

    chosen: ClassVar[Constants] = Constants()
    tol: ClassVar[float] = 0.08
    sample_claims: ClassVar[int] = 200_000
    calibrated: ClassVar[bool] = True
    judges_anew: ClassVar[bool] = True
    warm_start: ClassVar[bool] = True
    accelerated: ClassVar[bool] = True
    task_tables: ClassVar[tuple[str, ...]] = "bias", "precision", "bias_variance", "trust"

    def __post_init__(self) -> None:
        check_levels(self.levels)
        if self.scale not in (None, *SCALES):
            raise InputError(f"scale must be one of {', '.join(SCALES)}, not {self.scale!r}")
        if not self.bounds()[0] < self.bounds()[1]:
            raise InputError("the lower bound must be below the upper bound")
        if self.evenness is not None and not 1 <= self.evenness <= 1e9:
            raise InputError("evenness must be from 1 to 1e9")
        if self.shared_error is not None and not 0 <= self.shared_error <= 100:
            raise InputError("shared_error must be from 0 to 100")

    @property
    def constants(self) -> Constants:
        given = {"evenness": self.evenness, "shared_error": self.shared_error}
        return self.chosen._replace(**{name: float(x) for name, x in given.items() if x is not None})

    def bounds(self, lower: Any = -np.inf, upper: Any = np.inf) -> tuple[Any, Any]:
        """The user's, or else these."""
        return lower if self.lower is None else self.lower, upper if self.upper is None else self.upper
