"""What is written to disk or sent between machines: its formats and their versions."""
