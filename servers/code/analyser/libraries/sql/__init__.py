"""SQL, followed with the operations that follow frames. The parser is slow to load, so this is imported on demand."""
