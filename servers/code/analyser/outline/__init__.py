"""Each function read alone, for what the interpreter cannot follow: queries, providers, clocks and unknown data."""
