"""One audit as a file, for another machine."""
