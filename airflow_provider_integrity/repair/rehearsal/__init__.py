"""Try the steps on a local copy, and leave out those that do harm."""
