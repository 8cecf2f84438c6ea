"""The abstract domain: when a value is known, which rows it covers, and what it is."""
