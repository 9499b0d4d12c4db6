"""Models in which trust in workers and belief in answers feed each other."""
