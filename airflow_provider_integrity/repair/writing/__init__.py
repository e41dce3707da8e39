"""Change the user's tables: `applying` and `undoing`, each in one `transaction` that adds to the `logbook`."""
