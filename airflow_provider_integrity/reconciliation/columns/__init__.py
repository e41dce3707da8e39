"""Pair the two sides' columns, and give a file's columns their types."""
