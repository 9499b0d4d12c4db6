"""The mean, the median and the vote."""
