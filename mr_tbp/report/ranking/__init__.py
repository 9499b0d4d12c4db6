"""`evaluate`, `next` and `report` for a ranking of items."""
