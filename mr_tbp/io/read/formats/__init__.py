"""Each file format gives a table of cells."""
