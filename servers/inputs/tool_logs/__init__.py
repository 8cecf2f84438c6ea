"""What a trading model was shown by its tools, against the date of each decision."""
