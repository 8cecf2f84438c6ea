"""Paths in stored JSON. Those inside the project are kept relative to it, so that the project may move."""

import json
import re
from pathlib import Path

# Stands for the project's folder. Unicode sets this character aside for such use, so no user's text holds it.
PROJECT = "\ufdd0"


def relative(text: str, folder: str) -> str:
    """Labels and sentences hold paths too, so every string is searched."""
    if Path(folder).parent == Path(folder):
        return text
    return re.sub(rf"""(?<![\w./\\~-]){re.escape(_in_json(folder))}(?=[/\\"'#])""", PROJECT, text)


def absolute(text: str, folder: str, written_in: str | None = None) -> str:
    """Format 1 kept absolute paths, and the hash chain fixes them. `written_in` is the folder that they are under."""
    if written_in not in (None, folder):
        text = relative(text, str(written_in))
    return text.replace(PROJECT, _in_json(folder))


def _in_json(folder: str) -> str:
    return json.dumps(folder, ensure_ascii=False)[1:-1]
