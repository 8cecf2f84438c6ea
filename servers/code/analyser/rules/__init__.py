"""One module for each rule: what it means, how it is checked, what it asks and how it is repaired."""
