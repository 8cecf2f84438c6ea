"""Guided prompts, one Markdown file each."""
