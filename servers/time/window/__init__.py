"""Is there enough unseen time? Knowledge windows and track records."""
