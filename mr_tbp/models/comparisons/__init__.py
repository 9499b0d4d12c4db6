"""Scores of items, from comparisons of two."""
