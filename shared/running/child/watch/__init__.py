"""Watches a process that the user started, and changes nothing in it but the rows behind a seal."""
