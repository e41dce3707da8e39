"""From a text file's bytes to rows of untyped cells."""
