"""Opens a file by what it holds, whatever its name ends in."""

import csv
import lzma
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from holdwater.shared.decoding import encoding_of
from holdwater.shared.i18n import say
from holdwater.shared.running.child.codec import COMPRESSORS, is_binary
from holdwater.shared.running.child.jobs import Edit, Rewrite
from holdwater.shared.running.child.record import Tables
from holdwater.shared.running.data.cells import column_of, with_dates
from holdwater.shared.running.data.columns import Change, Column, Source, UnreadableError
from holdwater.shared.running.data.delimited import DelimitedFile
from holdwater.shared.running.data.documents import Document, JsonFile, date_in_path

MAX_BYTES = 400_000_000
MOST_MEMBERS = 2000
SETTINGS = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".env", ".mplstyle", ".sql", ".j2", ".jinja", ".css")
# Prose or settings have fewer numbers than this.
MANY_NUMBERS = 300

# Has the user's interpreter read a binary file, or gives why it could not.
Decoder = Callable[[str], Tables | str]


class Settings:
    """A file that holds no table. It is hashed, and never altered."""

    def __init__(self, path: str, unknown: str = "") -> None:
        self.path, self.unknown = path, unknown
        self.tables: dict[str, list[Column]] = {}

    def write(self, copy: Path, changes: dict[str, Change]) -> list[Rewrite]:
        raise AssertionError("there is no table to change")


def open_source(path: str, decode: Decoder, scratch: Path) -> Source:
    if path.lower().endswith(SETTINGS):
        return Settings(path)
    try:
        with open(path, "rb") as stream:
            head = stream.read(16)
            if head.startswith(tuple(COMPRESSORS)) or (head.startswith(b"PK") and _is_plain_zip(path)):
                return Archive(path, decode, scratch)
            if not is_binary(head) and (encoding := encoding_of(content := head + _whole(stream))):
                return _text_source(path, content.decode(encoding), encoding)
        return BinaryFile(path, decode(path))
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        csv.Error,
        lzma.LZMAError,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        return Settings(path, str(error))
    except UnreadableError as error:
        return Settings(path, str(error))


def _whole(stream: Any) -> bytes:
    content: bytes = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UnreadableError(f"it is over {MAX_BYTES // 10**6} MB")
    return content


def _text_source(path: str, text: str, encoding: str) -> Source:
    source: Source
    try:
        is_json = text.lstrip()[:1] in ("{", "[")
        source = JsonFile(path, text, encoding) if is_json else DelimitedFile(path, text, encoding)
    except ValueError:
        source = DelimitedFile(path, text, encoding)
    columns = [each for table in source.tables.values() for each in table]
    if any(each.kind != "text" for each in columns):
        return source
    if (day := date_in_path(path)) and not is_json:
        return Document(path, text, encoding, day)
    numbers = len(re.findall(r"\d+(?:\.\d+)?", text[:1_000_000]))
    return Settings(path, say("it holds many numbers, in no layout that is known") if numbers >= MANY_NUMBERS else "")


def _is_plain_zip(path: str) -> bool:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    return "[Content_Types].xml" not in names and not all(name.endswith(".npy") for name in names)


class Archive:
    """A zip file, or one compressed file. A member's tables are named after it."""

    def __init__(self, path: str, decode: Decoder, scratch: Path) -> None:
        self.path, self._members = path, {}
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for number, (name, content) in enumerate(self._unpacked().items()):
            (folder / str(number)).mkdir()
            (inner := folder / str(number) / (os.path.basename(name) or Path(path).stem)).write_bytes(content)
            self._members[name] = open_source(str(inner), decode, scratch)
        self._names = {
            "#".join(filter(None, (name, own))): (name, own)
            for name, each in self._members.items()
            for own in each.tables
        }
        self.tables = {label: self._members[name].tables[own] for label, (name, own) in self._names.items()}
        self.unknown = next((each.unknown for each in self._members.values() if each.unknown), "")

    def _unpacked(self) -> dict[str, bytes]:
        with open(self.path, "rb") as stream:
            head = stream.read(16)
        for mark, compressor in COMPRESSORS.items():
            if head.startswith(mark):
                with compressor.open(self.path) as stream:
                    return {"": _whole(stream)}
        with zipfile.ZipFile(self.path) as archive:
            members = [each for each in archive.infolist() if not each.is_dir() and "__MACOSX" not in each.filename]
            if len(members) > MOST_MEMBERS or sum(each.file_size for each in members) > MAX_BYTES:
                raise UnreadableError(f"it holds over {MOST_MEMBERS} files or {MAX_BYTES // 10**6} MB")
            return {each.filename: archive.read(each) for each in members}

    def write(self, copy: Path, changes: dict[str, Change]) -> list[Rewrite]:
        by_member: dict[str, dict[str, Change]] = {}
        for label, change in changes.items():
            by_member.setdefault(self._names[label][0], {})[self._names[label][1]] = change
        places = {name: f"{copy}.{number}" for number, name in enumerate(by_member)}
        left = [each for name, own in by_member.items() for each in self._members[name].write(Path(places[name]), own)]
        return [*left, Rewrite(self.path, str(copy), members=places)]


class BinaryFile:
    """Any format that the project's own libraries read and rewrite."""

    def __init__(self, path: str, found: Tables | str) -> None:
        if isinstance(found, str):
            raise UnreadableError(f"it is in no format that can be altered ({found})")
        self.path = path
        self.unknown: str = found.opaque and say("it holds an object of type {kind}", kind=found.opaque)
        self.tables = {name: [_decoded(*each) for each in columns] for name, columns in found.tables.items()}

    def write(self, copy: Path, changes: dict[str, Change]) -> list[Rewrite]:
        edits = {
            name: Edit(change.kept.tobytes(), {at: each.tobytes() for at, each in change.numbers.items()}, change.texts)
            for name, change in changes.items()
        }
        return [Rewrite(self.path, str(copy), edits)]


def _decoded(name: str, kind: Any, raw: Any) -> Column:
    if kind == "text":
        return column_of(name, raw)
    return (
        Column(name, kind, np.frombuffer(raw, np.int64))
        if kind == "time"
        else with_dates(Column(name, kind, np.frombuffer(raw)))
    )
