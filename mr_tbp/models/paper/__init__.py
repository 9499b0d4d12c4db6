"""The TBP models as published."""
