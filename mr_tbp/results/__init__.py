"""From a fit and a block to the rows of the output files."""
