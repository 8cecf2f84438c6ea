"""The static check: an abstract interpreter that knows, for each value, the latest row that it read."""
