"""What all of the audit's SQL is made of and run by. Nothing here knows a dimension or a check."""
