"""Turn Type 2 findings into a rehearsed plan, which `changes/` applies and undoes."""
