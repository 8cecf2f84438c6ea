"""The data files that the script reads: what is in them, when each value is known, and copies with another future."""
