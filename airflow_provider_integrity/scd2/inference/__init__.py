"""Find the Type 2 tables in a database or folder, and work out their conventions from names and aggregate probes."""
