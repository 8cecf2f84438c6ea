"""The abstract interpreter. It reads syntax trees, and never imports or runs the code."""
