"""From the findings that a plan leaves to a person's choices, and from those to edits."""
