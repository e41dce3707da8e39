"""What speaks against a step, weighed for each member before any is rehearsed."""
