"""The one thing to do next: the worst cause, its repair, and the command that continues the audit."""
