"""A person's choices: what each does, when it is refused, and its edits."""
