"""From findings to a rehearsed plan, and from an approved plan to changed rows and back."""
