"""The first rows of a table show which column is which."""
