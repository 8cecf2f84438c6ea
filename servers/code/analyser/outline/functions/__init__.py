"""Reading a function: its variables, its branches, its calls, and where a value goes."""
