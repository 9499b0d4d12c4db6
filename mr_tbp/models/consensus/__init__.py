"""The default for categories. docs/consensus.md has the equations that the comments number."""

from mr_tbp.models.consensus.model import Consensus

__all__ = ["Consensus"]
