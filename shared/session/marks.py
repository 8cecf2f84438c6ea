"""What ties two audits together: a strategy's own file or series. A helper that strategies share ties nothing."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path

from holdwater.shared.schemas.evidence import Evidence, FileRef
from holdwater.shared.session.log import Log

# Identical tiny files, such as an empty __init__.py, say nothing about a shared history.
SMALLEST_TELLING_FILE = 64
SOURCE_SUFFIXES = (".py", ".ipynb", ".pine")
OF_RETURNS = "returns "
MOST_NEIGHBOURS, LONGEST_NEIGHBOUR = 200, 1 << 20

_IMPORT = re.compile(r"\b(?:from +([\w.]+) +)?import +\(?([\w., ]+)")


def marks_of(
    log: Log, files: Iterable[FileRef], series: Collection[str] = (), evidence: Evidence | None = None
) -> list[str]:
    """The same path, the same content in one folder, or the same subject and returns. `series` are digests."""
    folder = log.opened.project_dir
    own = [ref for ref in files if ref.role == "subject"]
    sources = [ref for ref in own if ref.path.endswith(SOURCE_SUFFIXES)]
    own = [ref for ref in own if not ref.path.endswith(SOURCE_SUFFIXES)] + _script_among(sources, evidence)
    contents = [*(ref.sha256 for ref in own if ref.size >= SMALLEST_TELLING_FILE), *series]
    marks = [*(f"path {ref.path}" for ref in own), *(f"content {digest} {folder}" for digest in contents)]
    # A subject that is the folder's own name changes with each copy.
    subject = "" if log.opened.subject == Path(folder).name else log.opened.subject.casefold()
    return marks + [f"{OF_RETURNS}{digest} {subject}" for digest in series]


def _script_among(sources: Sequence[FileRef], evidence: Evidence | None) -> list[FileRef]:
    """The file that was run; or else the only one that nothing imports. Of several scripts, none is known to be it."""
    if evidence is not None and evidence.probe is not None:
        return [ref for ref in sources if ref.path in evidence.about]
    paths = {Path(ref.path) for ref in sources}
    folders = {path.parent for path in paths}
    neighbours = {each for folder in folders for each in islice(folder.glob("*.py"), MOST_NEIGHBOURS)}
    imported = {name for path in paths | neighbours for name in _imports(path) - {path.stem}}
    scripts = [ref for ref in sources if Path(ref.path).stem not in {*imported, "__init__"}]
    return scripts if len(scripts) == 1 else []


def _imports(path: Path) -> set[str]:
    try:
        if path.is_symlink() or not path.is_file():
            return set()
        with path.open(encoding="utf-8", errors="replace") as stream:
            text = stream.read(LONGEST_NEIGHBOUR)
    except OSError:
        return set()
    return {name for match in _IMPORT.findall(text) for name in re.findall(r"\w+", " ".join(match))}
