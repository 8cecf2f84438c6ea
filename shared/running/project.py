"""Runs a project again and again: first as it is, which shows what it reads, and then on other data."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from holdwater.shared import files
from holdwater.shared.running.child.jobs import LAST_VALUES, Disk, Job, Stage
from holdwater.shared.running.child.record import Opened, Tables
from holdwater.shared.running.run import Run
from holdwater.shared.running.runner import Runner, scratch_space
from holdwater.shared.running.sealing import Seal
from holdwater.shared.running.tree import project_files

if TYPE_CHECKING:
    from holdwater.shared.running.data.dataset import Changes, Dataset
    from holdwater.shared.running.recordings import Recording

MOST_REPEATS = 3


class Project:
    def __init__(self, runner: Runner, recording: Recording | None = None) -> None:
        self.runner, self.recording = runner, recording
        # Every file that any first run read, as it was then.
        self.read: dict[str, Opened] = {}
        self.runs = 0
        self._made: tuple[str, ...] = ()
        self.seal = Seal(runner.policy.seal, runner) if runner.policy.seal else None
        self._template = Job()
        self._preload: tuple[str, ...] = ()
        self._tree = self._stamps()
        self._is_confined = True

    def first_run(self, stages: Iterable[Stage] = (), hidden: Iterable[str] = (), spare: float = 0.0) -> Run:
        """With everything recorded, in a copy of the whole project. `stages` run before it; `hidden` files are gone."""
        disk, stored = Disk(is_whole=True, hidden=tuple(hidden)), self.recording.stored if self.recording else {}
        repeats = 0
        while True:
            disk = replace(disk, copies=self._sealed_copies, made=self._made)
            job = replace(self.runner.reserve(), disk=disk, stages=tuple(stages), downloads=stored, detail=LAST_VALUES)
            self.runs += 1
            self.runner.submit(job)
            import holdwater.shared.running.data.dataset  # noqa: F401  While the script runs, this costs no time.

            run = self.runner.wait(job.number, spare)
            repeats += 1
            # A run that was given sealed rows is never handed on.
            if self.seal and self.seal.cover(run.opened):
                continue
            if (folder := self._lacking_folder(run)) and len(self._made) < MOST_REPEATS:
                self._made += (folder,)
                continue
            if repeats >= MOST_REPEATS or not set(run.wanted) - set(disk.files):
                break
            disk = replace(disk, files=(*disk.files, *run.wanted))
        if self.seal:
            self.seal.name_the_originals(run.opened)
        self.read = run.code | run.opened | self.read
        self._is_confined &= run.was_confined
        return run

    def settle_on(self, base: Run, stages: Iterable[Stage] = (), hidden: Iterable[str] = ()) -> Dataset:
        """Later runs are to be like this one. Gives the data that it read."""
        from holdwater.shared.running.data.dataset import Dataset

        folders = tuple({os.path.dirname(each) for each in base.written})
        disk = Disk(files=tuple(base.opened), folders=folders, hidden=tuple(hidden), made=self._made)
        downloads = (self.recording.stored if self.recording else {}) | {
            each.name: each.path for each in base.downloads
        }
        self._template = Job(seconds=10 + 8 * base.seconds, disk=disk, downloads=downloads, stages=tuple(stages))
        self._preload = tuple(base.imported)
        with scratch_space():
            self.dataset = Dataset.load(base, self._decode, Path(self.runner.reserve().folder), self._sealed_copies)
        return self.dataset

    def submit(self, changes: Changes, job: Job) -> int:
        """Start a run on changed data, recorded as `job` says. Gives the number to wait for."""
        reserved, template = self.runner.reserve(), self._template
        with scratch_space():
            copies, rewrites = self.dataset.write(changes, Path(reserved.folder))
        downloads = {name: copies.pop(path, path) for name, path in template.downloads.items()}
        self.runner.submit(
            replace(
                job,
                number=reserved.number,
                folder=reserved.folder,
                seconds=template.seconds,
                disk=replace(template.disk, copies=self._sealed_copies | copies),
                rewrites=tuple(rewrites),
                downloads=downloads,
                stages=template.stages,
                preload=self._preload,
            )
        )
        self._preload, self.runs = (), self.runs + 1
        return reserved.number

    def changed_files(self) -> list[str]:
        """What is no longer as it was read. Where the kernel does not stop writes, any data file of the project."""
        changed = [path for path, opened in self.read.items() if not _is_as_read(opened)]
        if not self._is_confined:
            changed += [path for path, _ in self._stamps().items() ^ self._tree.items()]
        return list(dict.fromkeys(changed))

    @property
    def _sealed_copies(self) -> dict[str, str]:
        return self.seal.copies if self.seal else {}

    def _lacking_folder(self, run: Run) -> str | None:
        """git keeps no empty folder, so a clone often fails where it first saves a result."""
        if run.failure is None or not (named := re.search(r"'([^']+)'$", run.failure.message)):
            return None
        path = os.path.normpath(os.path.join(self.runner.subject.cwd, named[1]))
        folder = path if "non-existent directory" in run.failure.message else os.path.dirname(path)
        is_a_write = folder == path or (run.failure.type == "FileNotFoundError" and path in run.tried_to_write)
        return folder if is_a_write and not os.path.exists(folder) and folder not in self._made else None

    def _stamps(self) -> dict[str, tuple[int, int]]:
        found = {}
        for entry in project_files(self.runner.subject.root):
            if not entry.name.endswith((".py", ".ipynb", ".md", ".log")) and not entry.name.startswith("."):
                facts = entry.stat(follow_symlinks=False)
                found[entry.path] = facts.st_size, facts.st_mtime_ns
        return found

    def _decode(self, path: str) -> Tables | str:
        """Have the project's own libraries read a binary file. Otherwise gives why they could not."""
        job = replace(self.runner.reserve(), decodes=path, preload=self._preload)
        self.runner.submit(job)
        run = self.runner.wait(job.number)
        return run.tables or (f"{run.failure.type}: {run.failure.message}".lstrip(": ") if run.failure else "")


def _is_as_read(opened: Opened) -> bool:
    try:
        return (
            os.path.getsize(opened.path) == opened.size
            and files.digest(Path(opened.path), opened.size) == opened.sha256
        )
    except OSError:
        return False
