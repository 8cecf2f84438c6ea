"""Sees the tries of a search as they happen, and keeps sealed rows from them."""
