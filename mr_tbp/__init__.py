"""One truth per task from conflicting claims."""

from importlib import import_module
from typing import Any

from mr_tbp.errors import InputError as InputError

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `mr-tbp --help` imports no numerical library.
    if name[0].isupper() or name == "load":
        return getattr(import_module("mr_tbp.api.estimators"), name)
    raise AttributeError(f"module 'mr_tbp' has no attribute {name!r}")


def __dir__() -> list[str]:
    from mr_tbp.catalog import MODELS

    return sorted({*globals(), "load", *(entry.class_name for entry in MODELS.values())})
