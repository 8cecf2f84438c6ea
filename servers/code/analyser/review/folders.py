"""Which files and folders hold a project's own code."""

from __future__ import annotations

import os
from pathlib import Path

SUFFIXES = (".py", ".pyw", ".ipynb")
SKIPPED_FOLDERS = frozenset(("__pycache__", "node_modules", "site-packages", "dist-packages", "build", "dist"))
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def is_foreign(folder: Path) -> bool:
    name = folder.name
    if name in ("build", "dist") and any(path.suffix in SUFFIXES for path in folder.glob("*")):
        return False  # Build tools put code only in folders below these.
    named = name.startswith(".") or name in SKIPPED_FOLDERS or name.endswith(".egg-info")
    return named or any(os.path.exists(folder / mark) for mark in ENVIRONMENT_MARKS)
