"""Edits that may repair a finding. Each is only a candidate until the code has been followed again with it."""
