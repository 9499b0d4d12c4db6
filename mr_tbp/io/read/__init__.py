"""Files and tables become claims."""
