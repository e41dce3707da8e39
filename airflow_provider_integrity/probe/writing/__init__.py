"""Edits as data, and the `Writer` that each engine subclasses to print and run them."""
