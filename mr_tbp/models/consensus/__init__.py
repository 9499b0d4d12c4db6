"""The default for categories. Numbers in brackets are those of docs/consensus-equations.md."""

from mr_tbp.models.consensus.model import Consensus

__all__ = ["Consensus"]
