"""Whole files, local or on an object store: atomic writes, the overwrite guard, and baselines."""
