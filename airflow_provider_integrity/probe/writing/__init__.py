"""What every engine's writer shares: edits as data, their statements, and the `Writer` that an engine subclasses."""
