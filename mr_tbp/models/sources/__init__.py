"""Models of sources that copy, or that give several truths."""
