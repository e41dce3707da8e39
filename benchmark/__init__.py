"""Measure the gates beside the plain methods and the peers. See docs/benchmarks.md."""
