"""What each step does to one member's history, and when it is allowed."""
