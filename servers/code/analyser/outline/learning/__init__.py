"""Figures, fits and choices, and the rows that they may learn from."""
