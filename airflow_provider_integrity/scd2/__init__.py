"""The Type 2 audit: checks, impact, incidents and inference."""
