"""A whole database: pair the tables, give each its spec and key, and reconcile a few at a time."""
