"""If the checksums differ: find the suspect rows by their hashes, then compare their values."""
