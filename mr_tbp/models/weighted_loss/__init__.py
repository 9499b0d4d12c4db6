"""Models that minimise a weighted distance from the claims."""
