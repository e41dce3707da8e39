"""Step one, before any scan: pair the columns, give them types and check the spec."""
