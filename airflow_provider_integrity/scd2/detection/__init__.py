"""Run the checks on one dimension, and keep what they find in SQL."""
