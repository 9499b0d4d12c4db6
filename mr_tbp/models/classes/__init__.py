"""The published models for categories."""
