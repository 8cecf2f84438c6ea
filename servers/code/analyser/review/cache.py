"""Reviews kept between checks of a large folder, each under the hashes of the files that it rests on."""

from __future__ import annotations

import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from holdwater.servers.code.analyser.domain.project import Project
from holdwater.servers.code.analyser.review.gather import Gathered
from holdwater.servers.code.analyser.review.records import FileReview
from holdwater.shared.schemas.prose import WITH_IDS
from holdwater.shared.session.database import store_path

SMALLEST_WORTH_KEEPING = 200_000  # characters
FOLDERS_KEPT = 20
_STORED = TypeAdapter(list[tuple[str, FileReview]])


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _analyser_version() -> str:
    """Changes with the analyser's own code, and with the Python whose syntax it reads."""
    own = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest(sys.version, [hashlib.sha256(path.read_bytes()).digest() for path in own])


class Cache:
    def __init__(self, sources: Gathered, project: Project) -> None:
        self._hashes = sources.hashes
        self._file: Path | None = None
        if sources.characters >= SMALLEST_WORTH_KEEPING:
            # Which files there are decides what an import means, so another list is another entry.
            entry = _digest(_analyser_version(), sorted(sources.texts), project.traits)
            self._file = store_path().parent / "reviews" / f"{entry}.json"

    def _key(self, review: FileReview) -> str:
        return _digest([self._hashes.get(path) for path in (review.path, *review.rests_on)])

    def still_good(self) -> dict[str, FileReview]:
        if self._file is None:
            return {}
        try:
            stored = _STORED.validate_json(self._file.read_bytes())
        except (OSError, ValidationError):
            return {}
        return {review.path: review for key, review in stored if key == self._key(review)}

    def keep(self, reviews: dict[str, FileReview]) -> None:
        """A cache that cannot be written only costs time."""
        if self._file is None:
            return
        folder = self._file.parent
        whole = [(self._key(review), review) for review in reviews.values() if review.failure is None]
        with suppress(OSError, ValueError):
            content = _STORED.dump_json(whole, context=WITH_IDS)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                draft.write(content)
            os.replace(draft.name, self._file)
            for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-FOLDERS_KEPT]:
                old.unlink()
