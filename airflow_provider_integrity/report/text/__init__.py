"""The report for a terminal or a task log."""
