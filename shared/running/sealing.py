"""Copies of data files without the rows from a date on. They are kept beside the store, to be made only once.

Run as a module, with the date and the project's Python, it answers each path on its input with that file's entry.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from holdwater.shared import files
from holdwater.shared.running.child.jobs import Policy, Rewrite, Subject
from holdwater.shared.running.child.mirror import JOURNALS
from holdwater.shared.running.child.record import Opened, Tables
from holdwater.shared.running.child.watch.stamps import may_hold_rows, sealed_folder
from holdwater.shared.running.runner import Runner, scratch_space
from holdwater.shared.session import journal

# The copies of a file's earlier contents go after this long.
KEPT_SECONDS = 7 * 86_400
HELPER_SECONDS = 86_400


@dataclass(frozen=True)
class Entry:
    """Without a `copy`, there is nothing to hide. `unknown` says why some of the file may be sealed rows all the same.

    `whole` is the file as it was, to put back should a script save its shortened rows over it.
    """

    copy: str | None = None
    whole: str | None = None
    unknown: str = ""
    sha256: str = ""
    size: int = 0


def cache() -> str:
    return os.path.realpath(journal.path().with_name("sealed"))


class Seal:
    def __init__(self, start: str, runner: Runner) -> None:
        self.start, self.runner = start, runner
        self.entries: dict[str, Entry] = {}

    @property
    def copies(self) -> dict[str, str]:
        return {path: each.copy for path, each in self.entries.items() if each.copy}

    def cover(self, paths: Iterable[str]) -> bool:
        """Whether any of these files holds sealed rows that had no copy so far."""
        new = [each for each in paths if each not in self.entries and os.path.isfile(each)]
        self.entries |= {each: self.entry(each) for each in new if not each.endswith(JOURNALS)}
        return any(each in self.entries and self.entries[each].copy for each in new)

    def is_exposed(self, path: str) -> bool:
        return path in self.entries and bool(self.entries[path].unknown)

    def name_the_originals(self, opened: dict[str, Opened]) -> None:
        """Evidence goes stale with the user's file, not with its copy."""
        for path in opened.keys() & self.copies.keys():
            opened[path] = replace(opened[path], sha256=self.entries[path].sha256, size=self.entries[path].size)

    def entry(self, path: str) -> Entry:
        if not may_hold_rows(path):
            return Entry()
        home = Path(sealed_folder(cache(), path, self.start))
        if not (home / "entry.json").exists():
            with scratch_space(), tempfile.TemporaryDirectory(dir=_cleared(home.parent)) as draft:
                (folder := Path(draft, "entry")).mkdir()
                entry = self._make(path, folder, home)
                if entry.unknown and not entry.copy:
                    return entry  # Another interpreter may be able to read it.
                (folder / "entry.json").write_text(json.dumps(asdict(entry)), encoding="utf-8")
                with suppress(OSError):  # Another run has just made it.
                    folder.rename(home)
        return Entry(**json.loads((home / "entry.json").read_bytes()))

    def _make(self, path: str, folder: Path, home: Path) -> Entry:
        import numpy as np

        from holdwater.shared.running.data.columns import Change
        from holdwater.shared.running.data.dataset import holds_figures
        from holdwater.shared.running.data.sources import open_source
        from holdwater.shared.running.data.tables import Table

        scratch, name = Path(self.runner.reserve().folder), os.path.basename(path)
        source, start = open_source(path, self._decode, scratch), np.datetime64(self.start, "ns").astype(np.int64)
        changes, unknown = {}, source.unknown
        for label, columns in source.tables.items():
            if not Table.is_dated(columns):
                unknown = unknown or ("it holds numbers without dates" if columns and holds_figures(columns) else "")
            elif not (kept := Table(source, label, columns).known < start).all():
                changes[label] = Change(kept)
        if not changes:
            return Entry(unknown=unknown)
        rewrites = source.write(scratch / name, changes)
        if rewrites and (failure := self._rewrite(rewrites)):
            return Entry(unknown=failure)
        (folder / "copy").mkdir()
        shutil.move(scratch / name, folder / "copy" / name)
        whole = Path(shutil.copy2(path, folder / "whole"))
        size = whole.stat().st_size
        return Entry(str(home / "copy" / name), str(home / "whole"), unknown, files.digest(whole, size), size)

    def _decode(self, path: str) -> Tables | str:
        self.runner.submit(job := replace(self.runner.reserve(), decodes=path))
        run = self.runner.wait(job.number)
        return run.tables or (run.failure.message if run.failure else "")

    def _rewrite(self, rewrites: list[Rewrite]) -> str:
        """Gives what went wrong."""
        self.runner.submit(job := replace(self.runner.reserve(), rewrites=tuple(rewrites), decodes=""))
        failure = self.runner.wait(job.number).failure
        return f"it could not be rewritten ({failure.message})" if failure else ""


def _cleared(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for each in folder.iterdir():
        with suppress(OSError):
            if time.time() - each.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(each)
    return folder


def _answer(start: str, python: str) -> None:
    with Runner(Subject(os.devnull, os.getcwd(), python, os.getcwd()), Policy(HELPER_SECONDS)) as runner:
        seal = Seal(start, runner)
        for line in sys.stdin:
            print(json.dumps(asdict(seal.entry(json.loads(line)))), flush=True)


if __name__ == "__main__":
    _answer(*sys.argv[1:])
