"""Many subjects scored by the same sources: how independent they are, how they differ, and what they catch."""
