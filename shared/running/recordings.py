"""Keeps what a project really downloaded, to replay it: one CSV file a series, and the clock. Never a request."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from holdwater.shared.errors import StoreError
from holdwater.shared.session.database import store_path

Span = tuple[float, float]


class _Entry(BaseModel):
    file: str
    asked: list[Span]


class _Index(BaseModel):
    now: float
    series: dict[str, _Entry]


@dataclass(frozen=True)
class Recording:
    now: float
    stored: dict[str, str]
    asked: dict[str, list[Span]]

    def lacks(self, served: Mapping[str, Any]) -> list[Span]:
        """Of a series as `Downloads.finish` describes it, the stretches without rows that were never downloaded.

        The rest of its gaps are the source's own, such as the years before a listing.
        """
        recorded = self.asked.get(served["name"], [])
        return [
            (start, end)
            for start, end in served["uncovered"]
            if not any(since <= start and end <= until for since, until in recorded)
        ]


def folder(project_root: str | Path) -> Path:
    root = Path(project_root).resolve()
    return store_path().parent / "recordings" / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


def load(project_root: str | Path) -> Recording | None:
    home = folder(project_root)
    try:
        index = _Index.model_validate_json((home / "index.json").read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise _damaged(home) from error
    stored = {name: str(home / entry.file) for name, entry in index.series.items()}
    if not all(map(os.path.isfile, stored.values())):
        raise _damaged(home)
    return Recording(index.now, stored, {name: entry.asked for name, entry in index.series.items()})


def save(project_root: str | Path, now: float, served: Iterable[Mapping[str, Any]]) -> Recording | None:
    """Add the series that a run really downloaded. One that came back empty, as failures do, replaces nothing."""
    home, before = folder(project_root), load(project_root)
    fresh = [each for each in served if each["origin"] == "live" and each["rows"]]
    if not fresh:
        return before
    home.mkdir(parents=True, exist_ok=True)
    batch = Path(tempfile.mkdtemp(dir=home, prefix=""))
    kept = before or Recording(now, {}, {})
    series = {
        name: _Entry(file=os.path.relpath(path, home), asked=kept.asked[name]) for name, path in kept.stored.items()
    }
    for each in fresh:
        copy = shutil.copyfile(each["path"], batch / Path(each["path"]).name)
        series[each["name"]] = _Entry(file=os.path.relpath(copy, home), asked=each["asked"])
    (batch / "index.json").write_text(_Index(now=now, series=series).model_dump_json(), encoding="utf-8")
    os.replace(batch / "index.json", home / "index.json")  # Until here, the earlier recording is whole.
    for each in fresh:
        if each["name"] in kept.stored:
            os.remove(kept.stored[each["name"]])
    return load(project_root)


def adopt(project_root: str | Path, now: float, name: str, file: str, asked: list[Span], content: bytes) -> None:
    """Add a series that was recorded elsewhere, under the same `file`. One that was recorded here stays."""
    home = folder(project_root)
    index = (
        _Index.model_validate_json((home / "index.json").read_bytes())
        if load(project_root)
        else _Index(now=now, series={})
    )
    if name in index.series or (path := home / file).exists():
        return
    index.series[name] = _Entry(file=file, asked=asked)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    (path.parent / "index.json").write_text(index.model_dump_json(), encoding="utf-8")
    os.replace(path.parent / "index.json", home / "index.json")


def _damaged(home: Path) -> StoreError:
    return StoreError(f"The recorded downloads in {home} are damaged. Delete that folder, and record them again.")
