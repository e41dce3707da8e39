"""The Type 2 audit, and the inference of the conventions that it needs."""
