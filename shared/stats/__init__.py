"""Statistics that more than one axis needs."""
