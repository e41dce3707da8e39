"""The spec's filters and aggregates, with one meaning on every engine."""
