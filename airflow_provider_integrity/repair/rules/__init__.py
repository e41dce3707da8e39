"""The `steps`, what they do to a member's `history` (`mending`), and which of them a plan may take (`scope`)."""
