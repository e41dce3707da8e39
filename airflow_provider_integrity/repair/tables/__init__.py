"""The user's tables as a repair sees them: what may be changed there, their rows, and what edits make of those."""
