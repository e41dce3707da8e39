"""From a text file's untyped cells to typed columns."""
