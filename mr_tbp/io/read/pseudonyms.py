"""Names for workers known only by an address. A secret key keeps a list of addresses from undoing them."""

import hashlib
import hmac
import logging
import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import polars as pl

KEY_VARIABLE = "MR_TBP_PSEUDONYM_KEY"
_PSEUDONYM = re.compile(r"^(annotator|not-logged-in)-[0-9a-f]{12}$")
_log = logging.getLogger("mr_tbp")


class Pseudonyms:
    def __init__(self) -> None:
        self._known: set[str] = set()
        self._given: dict[tuple[str, str], str] = {}

    def recognise(self, workers: pl.Series) -> None:
        """Note the workers of an earlier fit, so that they keep their names."""
        self._known = set(workers.filter(workers.str.contains(_PSEUDONYM.pattern)))

    def of(self, prefix: str, private: str) -> str:
        if (prefix, private) not in self._given:
            # Fits from before there was a key know a worker by the plain hash.
            name = f"{prefix}-{hashlib.sha256(private.encode()).hexdigest()[:12]}"
            if name not in self._known:
                name = f"{prefix}-{hmac.new(self._key, private.encode(), 'sha256').hexdigest()[:12]}"
            self._given[prefix, private] = name
        return self._given[prefix, private]

    def check_recognised(self) -> None:
        annotators = {name for name in self._given.values() if name.startswith("annotator")}
        if self._known and annotators and self._known.isdisjoint(annotators):
            _log.warning(
                "None of the workers with a pseudonym is known to the fit. If another user or machine "
                f"made it, set {KEY_VARIABLE} to the content of ~/.config/mr_tbp/pseudonym-key there"
            )

    @cached_property
    def _key(self) -> bytes:
        """The user's secret key, which is made at its first use and never enters an output folder."""
        if given := os.environ.get(KEY_VARIABLE, "").strip():
            return given.encode()
        key = secrets.token_hex(32).encode()
        try:
            path = Path(
                os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "mr_tbp", "pseudonym-key"
            )
            if not path.exists():
                _keep(key, path)
            return path.read_bytes().strip() or key
        except (OSError, RuntimeError) as error:
            _log.warning(
                f"Pseudonyms hold for this run only, "
                f"as their key cannot be kept ({error}). Set {KEY_VARIABLE}"
            )
            return key


def _keep(key: bytes, path: Path) -> None:
    """Store the key. If two runs start together, the first one's key is kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(key + b"\n")
        draft.flush()
        path.hardlink_to(draft.name)
