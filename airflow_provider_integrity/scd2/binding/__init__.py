"""Open the tables that the conventions name, and bind each declared name to a column."""
