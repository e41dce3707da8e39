"""Compare two relations: counts, checksums and aggregates in one scan, then the rows that differ."""

from .comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
