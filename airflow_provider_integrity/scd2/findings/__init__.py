"""Rank what was found, and fetch what a report shows of it."""
