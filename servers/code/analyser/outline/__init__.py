"""Functions read by their outlines, for what the interpreter cannot follow: queries, providers and unseen callers."""
