"""Step three, if the checksums differ: find the suspect rows, and judge them by their values."""
