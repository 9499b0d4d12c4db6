"""What the user asked of a run."""

from dataclasses import dataclass, field
from typing import Any

from mr_tbp.api.platforms import require_posix


@dataclass(frozen=True)
class Plan:
    """What the user asked for. None leaves the choice to the data or the model."""

    model: str | None = None
    kind: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    gold: Any = None
    task_text: Any = None
    prior: Any = None
    max_rounds: int | None = None
    tol: float | None = None
    round: bool | None = None
    runner: str = "embedded"
    runner_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.runner != "embedded":
            require_posix(f"--runner {self.runner}")

    @property
    def facts(self) -> tuple[Any, Any, Any]:
        """The inputs beside the claims. Each is a table, a path or None."""
        return self.gold, self.task_text, self.prior

    def rounds_truths(self, default: bool) -> bool:
        return default if self.round is None else self.round
