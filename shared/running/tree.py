"""The files of a project, leaving out its environments and hidden folders."""

import contextlib
import os
from collections.abc import Iterator

from holdwater.shared.running.child.mirror import COPIED_ENTRIES, is_the_projects


def project_files(root: str) -> Iterator[os.DirEntry[str]]:
    """Nearest first, as far as a private copy would go."""
    folders, left = [root], COPIED_ENTRIES
    for folder in folders:
        with (
            contextlib.suppress(OSError),
            os.scandir(folder) as entries,
        ):  # A folder that is closed to us holds no input.
            for entry in sorted(entries, key=lambda each: each.name):
                if (left := left - 1) < 0:
                    return
                if not entry.is_dir(follow_symlinks=False):
                    yield entry
                elif is_the_projects(entry.path):
                    folders.append(entry.path)
