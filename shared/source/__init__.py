"""A user's Python as text, cells and imports. Standard library only, so that any interpreter can load it."""
