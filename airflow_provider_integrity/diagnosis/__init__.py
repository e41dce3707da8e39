"""Prove an engine on the user's own server, over inline rows and against known answers."""
