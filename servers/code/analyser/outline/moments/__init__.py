"""The clock: code that answers for a past moment, and the data that reaches it."""
