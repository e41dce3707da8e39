"""Step 1: open the tables and check every declared name. `tables.open_dimensions` leads."""
