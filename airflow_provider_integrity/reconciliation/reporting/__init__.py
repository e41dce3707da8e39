"""Step four: the verdict and its reasons, the patterns, and the differences for a baseline or a file."""
