"""Counting the variants that were tried: stated, multiplied out of a grid, or read from a log of runs."""
