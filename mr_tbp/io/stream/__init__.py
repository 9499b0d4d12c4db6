"""A stream's input, output and folder."""
