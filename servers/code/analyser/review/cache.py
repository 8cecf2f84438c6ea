"""Reviews kept between checks of a large folder, each until an edit could change it."""

from __future__ import annotations

import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from holdwater.servers.code.analyser.domain.project import Project, tally_of_calls
from holdwater.servers.code.analyser.review.gather import Gathered
from holdwater.servers.code.analyser.review.records import FileReview
from holdwater.shared.schemas.prose import WITH_IDS
from holdwater.shared.session.database import store_path

SMALLEST_WORTH_KEEPING = 200_000  # characters
FOLDERS_KEPT = 20
_STORED = TypeAdapter(tuple[dict[str, str], list[FileReview]])  # the hashes of the files as they were reviewed


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _analyser_version() -> str:
    """Changes with the analyser's own code, and with the Python whose syntax it reads."""
    own = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest(sys.version, [hashlib.sha256(path.read_bytes()).digest() for path in own])


class Cache:
    def __init__(self, sources: Gathered, project: Project) -> None:
        self._hashes, self._texts = sources.hashes, project.texts
        self._file: Path | None = None
        if sources.characters >= SMALLEST_WORTH_KEEPING:
            self._hashes = sources.hashes | {path: _digest(text) for path, text in sources.around.items()}
            # Which files there are decides what an import means, so another list is another entry.
            entry = _digest(_analyser_version(), sorted(sources.texts), sorted(sources.around), project.traits)
            self._file = store_path().parent / "reviews" / f"{entry}.json"

    def still_good(self) -> dict[str, FileReview]:
        if self._file is None:
            return {}
        try:
            hashes, stored = _STORED.validate_json(self._file.read_bytes())
        except (OSError, ValidationError):
            return {}
        edited = {path for path, now in self._hashes.items() if hashes.get(path) != now}
        before = {review.path: review.calls.split() for review in stored if review.path in edited}
        fresh = (each for path in edited for each in {*tally_of_calls(self._texts[path])} - {*before.get(path, ())})
        called = {each.partition(":")[0] for each in fresh}
        return {
            review.path: review
            for review in stored
            if edited.isdisjoint((review.path, *review.rests_on)) and called.isdisjoint(review.sought)
        }

    def keep(self, reviews: dict[str, FileReview]) -> None:
        """A cache that cannot be written only costs time."""
        if self._file is None:
            return
        folder = self._file.parent
        whole = [review for review in reviews.values() if review.failure is None]
        with suppress(OSError, ValueError):
            content = _STORED.dump_json((self._hashes, whole), context=WITH_IDS)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                draft.write(content)
            os.replace(draft.name, self._file)
            for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-FOLDERS_KEPT]:
                old.unlink()
