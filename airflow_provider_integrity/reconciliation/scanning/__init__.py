"""Step two: one query a side for the count, the checksum and the aggregates. A clean run reads no more."""
