"""The audit session: an append-only log, and the state and verdict derived from it."""
