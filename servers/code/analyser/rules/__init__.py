"""The questions asked at sinks."""
