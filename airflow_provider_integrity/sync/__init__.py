"""The differences that a reconcile finds become a plan that mends the target."""
