"""A user's project in a child process: what it may do, the data that it reads, and the record of a run."""
