"""Step 2: run the checks on one dimension, and keep what they find in SQL. `examination.examine` leads."""
