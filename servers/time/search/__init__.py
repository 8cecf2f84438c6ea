"""A search as it happens: each try, the seal, and the opening of the holdout."""
