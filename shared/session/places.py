"""Paths in stored JSON. Those inside the project are kept relative to it, so that the project may move."""

import json
import re
from pathlib import Path

from holdwater.shared.session.database import store_path

# Stands for the project's folder. Unicode sets this character aside for such use, so no user's text holds it.
PROJECT = "\ufdd0"
_RECORDED = re.compile(r"/recordings/[0-9a-f]{16}/(\w+/[^/]+)$")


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


def recorded_as(path: str) -> str | None:
    """For a recorded download, its random folder and its name, which are the same beside any store."""
    return match[1] if (match := _RECORDED.search(Path(path).as_posix())) else None


def on_this_machine(path: str) -> Path:
    """A download that was recorded beside another store is looked for beside this one."""
    if (name := recorded_as(path)) is None or Path(path).exists():
        return Path(path)
    copies = (folder / name for folder in (store_path().parent / "recordings").glob("*"))
    return next((each for each in copies if each.is_file()), Path(path))


def _in_json(folder: str) -> str:
    return json.dumps(folder, ensure_ascii=False)[1:-1]
