"""Prices and a signal, row by row: what the signal and gate tests share."""
