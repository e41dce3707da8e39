"""Compare two relations. `compare.py` reads straight through."""
