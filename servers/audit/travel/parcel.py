"""The export file: one audit's events as they are stored, what they refer to, and a digest of it all."""

import base64
import binascii
import hashlib
import json
import re
import zlib
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Model
from holdwater.shared.session import store
from holdwater.shared.session.events import Entry, Opened, Tried
from holdwater.shared.session.log import Log

OPENING = b'{"holdwater_export"'
VERSION = 1
LONGEST_FILE, LONGEST_BLOB = 1 << 30, 1 << 28
AGAIN = "Nothing was imported. Ask for a new export."


class Download(Model):
    """One recorded series, for the scripts under `root`."""

    root: str
    name: str
    file: str = Field(pattern=r"^\w+/[^/\\:\x00]*\.csv$")
    sha256: str
    now: float
    asked: list[tuple[float, float]]


class Parcel(Model):
    holdwater_export: Literal[1] = 1
    audit_id: str = Field(pattern=r"^a[0-9a-f]{12}$")
    folder_name: str
    verdict: str
    trials: int | None
    head: str
    events: list[tuple[str, str]] = Field(description="Each body, and its link of the chain.")
    blobs: dict[str, str] = Field(description="By SHA-256: zlib, then base64.")
    marks: list[str]
    downloads: list[Download] = Field(default_factory=list)
    sha256: str = ""

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(exclude={"sha256"}), sort_keys=True).encode()).hexdigest()

    def to_bytes(self) -> bytes:
        document = json.dumps(self.model_dump() | {"sha256": self.digest()}, indent=0)
        return (OPENING.decode() + document.partition('"holdwater_export"')[2] + "\n").encode()


def digests_in(log: Log) -> set[str]:
    held = [each for entry in log.of(Entry) for each in (entry.result, *entry.series.values())]
    return {each for each in (*held, *(tried.returns for tried in log.of(Tried))) if each}


def packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content)).decode()


def opened(raw: bytes, folder: str) -> tuple[Parcel, Log, dict[str, bytes]]:
    """Verified in full, without the store. The log's paths are those of `folder`."""
    if (version := re.search(rb'"holdwater_export": *(\d{1,9})', raw[:200])) is None:
        raise InputError("path", "it is no holdwater export", "Give a file written by `holdwater export`.")
    if int(version[1]) > VERSION:
        raise InputError("path", "a newer holdwater wrote it", "Upgrade holdwater.")
    try:
        parcel = Parcel.model_validate(json.loads(raw))
    except (ValidationError, ValueError, RecursionError):
        raise InputError("path", "the export is cut short or damaged", AGAIN) from None
    if parcel.digest() != parcel.sha256:
        raise InputError("path", "the export was edited: it does not match its digest", AGAIN)
    log = Log(parcel.audit_id, folder)
    try:
        rows = [(seq, body, link) for seq, (body, link) in enumerate(parcel.events, 1)]
        store.absorb(log, rows, len(rows), parcel.head)
    except store.TamperedError as error:
        raise InputError("path", f"the export fails verification: {error.fault}", AGAIN) from None
    if not isinstance(log.events[0], Opened) or any(each.seq != seq for seq, each in enumerate(log.events, 1)):
        raise InputError("path", "the export fails verification: its events are out of order", AGAIN)
    if not all(Path(folder, each.root).resolve().is_relative_to(folder) for each in parcel.downloads):
        raise InputError("path", "the export holds a download for a folder outside the project", AGAIN)
    digests = {*digests_in(log), *(each.sha256 for each in parcel.downloads)}
    return parcel, log, {digest: _blob(parcel, digest) for digest in digests}


def _blob(parcel: Parcel, digest: str) -> bytes:
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(parcel.blobs[digest]), LONGEST_BLOB)
    except (KeyError, binascii.Error, ValueError, zlib.error):
        content = b""
    if store.blob_digest(content) != digest:
        raise InputError("path", "the export fails verification: a result or series is missing or edited", AGAIN)
    return content
