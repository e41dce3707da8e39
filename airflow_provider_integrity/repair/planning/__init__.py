"""Make a plan: `all_dimensions` audits, `one_dimension` plans, and `result` and `script` show it."""
