"""The public functions. Each opens a session, calls one feature package and returns its result."""
